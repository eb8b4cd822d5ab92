"""A morning at the desk, as its head lives it."""

import random
from itertools import accumulate

import ooctx
from ooctx.examples.trading_desk.agents import LIMIT
from ooctx.examples.trading_desk.seat import Seat

ANALYSTS = ["trend", "liquidity"]


def head(me: Seat) -> None:
    store, me.case = me.store, "buy-ACME"
    store.facts[LIMIT] = 500_000
    stock = store.save(store.schema.Stock(id="ACME", **_market(days=60)))
    opened = store.schema.Decision(id=me.case, stock_id=stock.id)
    decision = store.save(opened, correlation_id=me.case).ctx.token

    heading("Research: each analyst is sent one token, and sees only its own columns")
    try:
        me.move(decision, "debate")
    except ooctx.Refused as refusal:
        me.say(f"The hook on leaving RESEARCH refuses: {refusal}")
    for analyst in ANALYSTS:
        me.send(analyst, decision)
    for _ in ANALYSTS:
        me.receive()

    heading("The debate, then risk, then a plan")
    me.say(f"The hook on entering DEBATE fixed the price at {me.move(decision, 'debate').price}.")
    me.send("bull", decision)
    me.receive()

    heading("The limit changes, and nobody is told")
    me.say("The desk had a bad week. I am cutting the limit.")
    store.facts.set(LIMIT, 200_000, reason="A bad week", correlation_id=me.case)
    (plan,) = me.receive()

    heading("Why this plan?")
    print(store.why(plan))


def heading(text: str) -> None:
    print(f"\n{text}\n", flush=True)


def _market(days: int) -> dict[str, list[float]]:
    """A made-up stock whose price drifts up."""
    chance = random.Random(4)
    moves = (1 + chance.gauss(0.004, 0.015) for _ in range(days - 1))
    closes = accumulate(moves, lambda close, move: round(close * move, 2), initial=80.0)
    volumes = (int(chance.gauss(15_000 - 25 * day, 900)) for day in range(days))
    return {"closes": list(closes), "volumes": list(volumes)}
