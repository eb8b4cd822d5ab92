"""The verbs that are built on a watch: named subscriptions and live views."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ooctx import tokens as spelling
from ooctx.context.pack import Format, PackRequest, Tokenizer
from ooctx.errors import AlreadyExists, Compacted, NotFound, PermissionDenied
from ooctx.store.composing import check_name
from ooctx.store.live import LiveView
from ooctx.store.packing import Packing, Roots, _relations
from ooctx.store.reading import listed
from ooctx.store.subscription import Subscription
from ooctx.tokens import SUBSCRIPTION

if TYPE_CHECKING:
    from ooctx.store.facade import Transaction


class Following(Packing):
    def subscribe(
        self,
        name: str,
        since: int | None = None,
        *,
        types: Iterable[str] = (),
        tokens: Iterable[str] = (),
        facts: Iterable[str] = (),
    ) -> Subscription:
        """A watch that goes on from the last commit that was acknowledged under this name.

        A new name starts after revision `since`, or from now on.
        """
        check_name("A subscription's name", name)
        token = spelling.join(SUBSCRIPTION, [name])
        filters = {"types": listed(types), "tokens": listed(tokens), "facts": listed(facts)}

        def claim(store: Transaction) -> Any:
            if not store.exists(token):
                with self.watch(since, **filters) as trial:  # so that bad filters leave nothing
                    store.save(self._built_in("Subscription", name=name, revision=trial.revision))
            position = store.get(token).revision
            # This changes nothing, but a role that can't acknowledge finds out before any work.
            store.update(token, {"revision": position})
            return position

        try:
            position = self._atomically(claim, {})
        except (AlreadyExists, NotFound) as error:
            if isinstance(error, NotFound) and error.details.get("token") != token:
                raise  # it is about the filters, or `since`
            raise PermissionDenied(f"To subscribe, a role must read and write {token}.") from None
        try:
            return Subscription(self, token, self.watch(position, **filters))
        except Compacted as error:
            advice = f"Read what you need again, and delete {token} to start afresh."
            raise Compacted(f"{error} {advice}", **error.details) from None

    def live(
        self,
        tokens: Roots,
        budget: int = 4000,
        depth: int | None = None,
        via: str | Iterable[str] | None = None,
        focus: str | None = None,
        *,
        format: Format = "text",
        tokenizer: Tokenizer | None = None,
    ) -> LiveView:
        """Pack a view as `pack` does, and follow it. Each delta keeps to the same budget."""
        roots, matches = self._roots(tokens)
        request = PackRequest(
            roots, budget, depth, _relations(via), focus, None, format, tokenizer, matches
        )
        return LiveView(self, request)
