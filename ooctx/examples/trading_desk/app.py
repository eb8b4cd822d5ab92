"""The decision's hooks. They run in the server, with full rights, whichever agent sets them off."""

from pathlib import Path
from typing import Self

import ooctx

schema = ooctx.load(Path(__file__).with_name("desk.proto"))


@schema.extend
class Decision(schema.Decision):
    def on_transition(self, name: str, previous: Self) -> None:
        for hook in (f"leave_{previous.phase.name}", f"enter_{self.phase.name}"):
            getattr(self, hook.lower(), lambda: None)()

    def leave_research(self) -> None:
        notes = self.ctx.store.find("ctx.note", {"about": self.ctx.token})
        if len({note.author for note in notes}) < 2:
            raise ooctx.Refused("A debate needs findings from two analysts.", code="too_early")

    def enter_debate(self) -> None:
        self.price = f"{self.stock.closes[-1]:.2f}"

    def enter_approved(self) -> None:
        limit = self.ctx.store.facts["/limits/position"]
        if self.shares * self.price > limit:
            raise ooctx.Refused(f"No position may cost over {limit:,}.", code="over_limit")

    def leave_planned(self) -> None:
        self.daily_orders: list[int] = []
