"""The agents, each of which runs in its own process. Arithmetic stands where a model would."""

import json
import re
from itertools import accumulate
from statistics import mean
from typing import Any

from ooctx.examples.trading_desk.seat import Seat

LIMIT = "/limits/position"
PLANNER_BUDGET = 700  # in bytes, which need no vocabulary


def trend(me: Seat) -> None:
    """An analyst who can see prices, but not volumes."""
    for (decision,) in me.mail():
        stock = me.store.get(decision).stock
        closes, peaks = stock.closes, accumulate(stock.closes, max)
        gain, lead = closes[-1] / closes[0] - 1, closes[-1] / mean(closes[-20:]) - 1
        fall = min(close / peak - 1 for close, peak in zip(closes, peaks, strict=True))
        _find(me, decision, stock, gain, f"The price moved {gain:+.1%} in {len(closes)} days.")
        _find(me, decision, stock, lead, f"It stands {lead:+.1%} from its 20-day mean.")
        _find(me, decision, stock, fall, f"Its worst fall from a peak was {fall:.1%}.")
        me.send("head", decision)


def liquidity(me: Seat) -> None:
    """An analyst who can see volumes, but not prices."""
    for (decision,) in me.mail():
        stock = me.store.get(decision).stock
        lately, before = mean(stock.volumes[-10:]), mean(stock.volumes[:-10])
        change = lately / before - 1
        _find(me, decision, stock, change, f"Volume moved {change:+.1%} in the last 10 days.")
        warning = f"WARNING: only {lately:,.0f} shares trade daily. "
        warning += f"Buy at most {lately / 20:.0f} a day, or we move the price."
        me.note(warning, decision, [stock.ctx.token], importance=1)  # so no pack may drop it
        me.send("head", decision)


def _find(me: Seat, decision: str, stock: Any, signal: float, text: str) -> None:
    side, strength = "bull" if signal > 0 else "bear", round(min(abs(signal) * 4, 1), 2)
    me.note(text, decision, [stock.ctx.token], key_points=[side], confidence=strength)


def debater(me: Seat) -> None:
    """Answers with its side's strongest unused finding. The first to run out ends the debate."""
    opponent = "bear" if me.name == "bull" else "bull"
    for decision, *last_word in me.mail():
        notes = me.store.find("ctx.note", {"about": decision})
        used = {token.partition("@")[0] for note in notes for token in note.evidence}
        unused = [n for n in notes if me.name in n.key_points and n.ctx.token not in used]
        if not unused:
            me.say("I have nothing more.")
            me.send("risk", decision, *last_word)
            continue
        best = max(unused, key=lambda finding: finding.confidence)
        text = f"{'Buy' if me.name == 'bull' else 'Wait'}: {best.text}"
        argument = me.note(text, decision, [best.ctx.token, *last_word], confidence=best.confidence)
        me.send(opponent, decision, argument)


def risk(me: Seat) -> None:
    """Sizes the position by how the debate went, and again whenever the limit changes."""
    with me.store.watch(facts=[LIMIT]) as changes:
        decision, last_word = me.receive()
        ruling = _approve(me, decision, me.store.facts[LIMIT], last_word)
        for commit in changes:
            limit = commit.changes[0].fields["value"].new
            me.say(f"My watch says that {commit.actor} moved the limit to {limit:,.0f}.")
            ruling = _approve(me, decision, limit, ruling)


def _approve(me: Seat, decision: str, limit: float, basis: str) -> str:
    notes = me.store.find("ctx.note", {"about": decision})
    pro, con = (sum(n.confidence for n in notes if n.author == side) for side in ("bull", "bear"))
    conviction = pro / (pro + con)
    shares = int(conviction * limit / float(me.store.get(decision).price))
    me.move(decision, "approve", shares=shares)
    text = f"Approved {shares:,} shares: {conviction:.0%} of a limit of {limit:,.0f}."
    ruling = me.note(text, decision, [me.store.facts.token(LIMIT), basis])
    me.send("planner", decision, ruling)
    return ruling


def planner(me: Seat) -> None:
    """Knows only what fits in one small pack, as a model at the end of a long job would."""
    for decision, ruling in me.mail():
        pack = me.store.pack(decision, PLANNER_BUDGET, format="json", tokenizer="bytes")
        seen = {each["token"]: each["fields"] for each in json.loads(pack.text)["entities"]}
        token, warning = next(
            (token, fields["text"])
            for token, fields in seen.items()
            if fields.get("text", "").startswith("WARNING")
        )
        me.say(
            f"My pack of {pack.tokens} bytes leaves out {pack.omitted['ctx.note']} notes, but has:"
        )
        me.say(warning)

        shares, most = seen[decision]["shares"], int(re.findall(r"at most (\d+)", warning)[0])
        orders = [min(most, left) for left in range(shares, 0, -most)]
        me.move(decision, "plan", daily_orders=orders)
        text = f"Buy {shares:,} shares over {len(orders)} days: {' + '.join(map(str, orders))}."
        me.send("head", me.note(text, decision, [token, ruling]))


AGENTS = {
    "trend": trend,
    "liquidity": liquidity,
    "bull": debater,
    "bear": debater,
    "risk": risk,
    "planner": planner,
}
