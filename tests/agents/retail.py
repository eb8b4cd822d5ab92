"""The seven writing actions of tau-bench's retail domain, with its oddities kept."""

from collections import Counter
from typing import Literal

import ooctx


def require(condition, why):
    if not condition:
        raise ooctx.Refused(why)


def load(folder):
    schema = ooctx.load(folder / "retail.proto")
    Address, Status = schema.Address, schema.OrderStatus

    @schema.extend
    class User(schema.User):
        @ooctx.action
        def modify_user_address(self, address: Address) -> None:
            """Change the user's own address. Orders keep theirs."""
            self.address = address

    @schema.extend
    class Order(schema.Order):
        @ooctx.action
        def cancel_pending_order(
            self, reason: Literal["no longer needed", "ordered by mistake"]
        ) -> None:
            """Cancel a pending order, and refund it."""
            for entry in list(self.payment_history):
                self._book("refund", entry.amount, entry.payment_method_id)
            self.cancel_reason = reason
            self.transition_to("CANCELLED")

        @ooctx.action
        def modify_pending_order_address(self, address: Address) -> None:
            """Send a pending order elsewhere."""
            require(self.status is Status.PENDING, "Only a pending order can be sent elsewhere.")
            self.address = address

        @ooctx.action
        def modify_pending_order_payment(self, payment_method_id: str) -> None:
            """Pay for a pending order in another way."""
            require(self.status is Status.PENDING, "Only a pending order can be paid anew.")
            first, *later = self.payment_history
            require(not later and first.transaction_type == "payment", "It was changed before.")
            require(payment_method_id != first.payment_method_id, "It is paid that way already.")
            self._check_covers(payment_method_id, first.amount)
            self._book("payment", first.amount, payment_method_id)
            self._book("refund", first.amount, first.payment_method_id)

        @ooctx.action
        def modify_pending_order_items(
            self, item_ids: list[str], new_item_ids: list[str], payment_method_id: str
        ) -> None:
            """Swap a pending order's items for other variants, once."""
            variants, difference = self._swap(item_ids, new_item_ids)
            self._check_covers(payment_method_id, difference)
            self._book(
                "payment" if difference > 0 else "refund", abs(difference), payment_method_id
            )
            for old, variant in zip(item_ids, variants, strict=True):
                line = self._line(old)
                line.item_id, line.price = variant.item_id, variant.price
                line.options = dict(variant.options)
            self.transition_to("PENDING_ITEM_MODIFIED")

        @ooctx.action
        def return_delivered_order_items(self, item_ids: list[str], payment_method_id: str) -> None:
            """Ask to return delivered items."""
            original = payment_method_id == self.payment_history[0].payment_method_id
            gift_card = self._gift_card(payment_method_id)
            require(original or gift_card, "Refunds go to the original method or a gift card.")
            self._check_held(item_ids)
            self.return_items, self.return_payment_method_id = sorted(item_ids), payment_method_id
            self.transition_to("RETURN_REQUESTED")

        @ooctx.action
        def exchange_delivered_order_items(
            self, item_ids: list[str], new_item_ids: list[str], payment_method_id: str
        ) -> None:
            """Ask to exchange delivered items for other variants."""
            difference = round(self._swap(item_ids, new_item_ids)[1], 2)
            self._check_covers(payment_method_id, difference)
            self.exchange_items, self.exchange_new_items = sorted(item_ids), sorted(new_item_ids)
            self.exchange_payment_method_id = payment_method_id
            self.exchange_price_difference = difference
            self.transition_to("EXCHANGE_REQUESTED")

        def _gift_card(self, method_id):
            methods = self.user.payment_methods
            require(method_id in methods, f"Choose a payment method from {', '.join(methods)}.")
            return methods[method_id] if methods[method_id].source == "gift_card" else None

        def _check_covers(self, method_id, amount):
            card = self._gift_card(method_id)
            require(not card or card.balance >= amount, "That gift card holds too little.")

        def _book(self, kind, amount, method_id):
            self.payment_history.append(Order.Payment(kind, amount, method_id))
            if card := self._gift_card(method_id):
                card.balance = round(card.balance + (amount if kind == "refund" else -amount), 2)
                self.ctx.store.save(self.user)

        def _check_held(self, item_ids):
            held = Counter(line.item_id for line in self.items)
            require(Counter(item_ids) <= held, "The order doesn't hold all of those items.")

        def _line(self, item_id):
            return next(line for line in self.items if line.item_id == item_id)

        def _swap(self, item_ids, new_item_ids):
            self._check_held(item_ids)
            require(len(item_ids) == len(new_item_ids), "Give one new item for each old one.")
            variants, difference = [], 0
            for line, new in zip(map(self._line, item_ids), new_item_ids, strict=True):
                variant = self.ctx.store.get(f"product:{line.product_id}").variants.get(new)
                require(variant and variant.available, f"{line.name} has no {new} available.")
                variants.append(variant)
                difference += variant.price - line.price
            return variants, difference

    return schema
