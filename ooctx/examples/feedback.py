"""Customer feedback with a four-state machine. Run it: python -m ooctx.examples.feedback"""

from pathlib import Path

import ooctx

schema = ooctx.load(Path(__file__).with_name("feedback.proto"))


@schema.extend
class Feedback(schema.Feedback):
    def on_create(self) -> None:  # runs inside the commit
        self.urgent = "charged twice" in self.text


with ooctx.open(":memory:", schema) as store:
    store.save(schema.Customer(id="ada", name="Ada"))
    feedback = store.save(Feedback(customer_id="ada", text="I was charged twice."))
    try:
        store.transition("feedback:1", "close")
    except ooctx.InvalidTransition as refusal:
        print(refusal)
    store.transition("feedback:1", "triage")
    store.transition("feedback:1", "resolve", {"fix": "Refunded the second charge."})

    print(store.query("MATCH (f:Feedback)-->(c) WHERE f.urgent RETURN c.name, f.status").rows)
    print(store.pack([feedback.customer.ctx.token], budget=300).text)  # ready for a prompt
