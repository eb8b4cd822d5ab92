"""Orders a view by distance, importance, age and relevance, giving every group its turn."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from operator import attrgetter

from ooctx.context.pack.view import Node
from ooctx.graph.record import Record

_HOP = 0.25  # the share of a score that passes over one link
_HALF_LIFE = 7 * 24 * 3600 * 10**6
_LASTING = 0.25  # the share of importance that age never takes, so that distance still counts
_FOCUS = 1000.0  # what a full match of the focus multiplies a score by
_MOST_TERMS = 64

_UNSPACED = r"\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_TERM = re.compile(rf"(?=([{_UNSPACED}]{{2}}))|([^\W_{_UNSPACED}]+|\b[{_UNSPACED}]\b)")
_ACCENT = re.compile(r"[\u0300-\u036f]")

_score = attrgetter("score")


def rank(
    nodes: Iterable[Node], time: int, focus: str, text_of: Callable[[Record], str]
) -> list[Node]:
    """Scores the nodes and returns them best first. `text_of` gives what the reader may see."""
    ranked = list(nodes)
    boosts = _boosts(ranked, focus, text_of)
    rings: defaultdict[int, list[Node]] = defaultdict(list)
    for node in ranked:
        decay = 0.5 ** (max(0, time - node.record.time) / _HALF_LIFE)
        weight = _importance(node.record) * (_LASTING + (1 - _LASTING) * decay)
        node.score = weight * boosts.get(node, 1.0) / (1 + node.place)
        rings[node.distance].append(node)

    # Each further sibling counts for less, as does each further entity of a type, and a node
    # inherits its parent's standing. So neither a hub nor a large type can take every place.
    standing = {node.token: 1 / (1 + node.place) for node in rings.pop(0, ())}
    for distance in sorted(rings):
        ring = sorted(rings[distance], key=_score, reverse=True)
        turns: defaultdict[object, int] = defaultdict(int)
        for node in ring:
            branch = node.branch
            turns[branch] = turn = turns[branch] + 1
            inherited = standing[branch.parent.token] if branch else 1.0
            standing[node.token] = share = inherited * _HOP * (2 / (1 + turn)) ** 0.5
            node.score *= share
        for node in sorted(ring, key=_score, reverse=True):
            turns[node.record.type] = turn = turns[node.record.type] + 1
            node.score *= (2 / (1 + turn)) ** 0.5
    ranked.sort(key=_score, reverse=True)
    ranked.sort(key=lambda node: node.distance > 0)
    return ranked


def _importance(record: Record) -> float:
    own = record.values.get("importance") if record.type.built_in else None
    return float(own if own is not None and own >= 0 else record.type.importance)


def _boosts(nodes: list[Node], focus: str, text_of: Callable[[Record], str]) -> dict[Node, float]:
    """A word of the focus counts for more the fewer candidates hold it."""
    terms = list(dict.fromkeys(pair or word for pair, word in _TERM.findall(_fold(focus))))
    if not terms:
        return {}
    patterns = {term: _pattern(term) for term in terms[:_MOST_TERMS]}
    hits = {}
    for node in nodes:
        text = _fold(text_of(node.record))
        hits[node] = [t for t, pattern in patterns.items() if t in text and pattern.search(text)]
    holders = Counter(term for held in hits.values() for term in held)
    rarity = {term: math.log((len(nodes) + 1) / count) for term, count in holders.items()}
    sums = {node: sum(map(rarity.__getitem__, held)) for node, held in hits.items() if held}
    best = max(sums.values(), default=1.0)
    return {node: _FOCUS ** (total / best) for node, total in sums.items()}


def _pattern(term: str) -> re.Pattern[str]:
    """A long word matches its longer forms too. Scripts without spaces match anywhere."""
    if not term.isascii():
        return re.compile(re.escape(term))
    end = "" if len(term) > 3 and not term.isdigit() else "(?![a-z0-9])"
    return re.compile(f"(?<![a-z0-9]){term}{end}")


def _fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare)
