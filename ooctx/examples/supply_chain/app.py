"""The supply chain's schema with its behaviour. Commands that write take it as `--app`."""

from pathlib import Path
from typing import Self

import ooctx

schema = ooctx.load(Path(__file__).with_name("supply_chain.proto"))


@schema.extend
class Shipment(schema.Shipment):
    @property
    def days_late(self) -> int:
        return int((self.eta - self.due).days)

    def on_transition(self, name: str, previous: Self) -> None:
        store, supplier = self.ctx.store, self.supplier
        if name == "delay" and self.days_late > supplier.sla_days:
            text = f"{supplier.name} is {self.days_late} days late."
            text += f" The SLA allows {supplier.sla_days}."
            store.save(schema.Alert(shipment_id=self.id, text=text))
        if name == "receive":
            stock = self.inventory
            stock.on_hand += self.units
            store.save(stock)


@schema.extend
class Inventory(schema.Inventory):
    @ooctx.action
    def restock_from(self, source: "Inventory") -> int:
        """Cover this site's shortage with another site's spare units. Returns how many moved."""
        if source.material_id != self.material_id:
            raise ooctx.Refused(f"{source.ctx.token} holds another material.", code="material")
        units: int = min(self.promised - self.on_hand, source.on_hand - source.promised)
        if units <= 0:
            raise ooctx.Refused("This site isn't short, or that one has none spare.", code="none")
        source.on_hand -= units
        self.on_hand += units
        self.ctx.store.save(source)
        return units
