"""Ranks entities by BM25 over their `search` fields.

The index alone gives every match a rough score. Only the best of those are read, and scored
with their exact lengths. Every statistic comes from the snapshot, so that what it hides can't
move a score.
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from ooctx.context.search.hits import (
    Hit,
    best_first,
    check_request,
    chosen_types,
    shown_indexes,
    snippet,
)
from ooctx.graph.record import Record
from ooctx.graph.snapshot import Snapshot
from ooctx.schema.text import (
    CENSUS_KEY,
    CENSUS_RATE,
    LENGTH_CLASSES,
    SearchIndex,
    fold,
    term_key,
    terms,
)

_K1, _B = 1.2, 0.75
_VERBATIM_BONUS = 1.5
_SAMPLE = 256  # a type up to this size is measured whole
_SHORTLIST = 100


@dataclass(frozen=True)
class _Postings:
    """How often one term occurs in one field, among the texts of one class of length."""

    term: str
    index: SearchIndex
    length_class: int
    counts: Counter[str]


class _Census(NamedTuple):
    entities: int
    mean_length: float


def search(snapshot: Snapshot, text: str, types: Sequence[str] = (), limit: int = 10) -> list[Hit]:
    check_request(text, limit)
    indexes = shown_indexes(snapshot, chosen_types(snapshot, types), SearchIndex)
    postings = _read_postings(snapshot, indexes, list(dict.fromkeys(terms(text))))
    if not postings:
        return []
    census = {index: _take_census(snapshot, index) for index in indexes}
    sizes = {index.source: counted.entities for index, counted in census.items()}
    rarity = _rarity(postings, sum(sizes.values()))

    def weight(found: _Postings, count: int, length: float) -> float:
        relative = length / (census[found.index].mean_length or length)
        return rarity[found.term] * count * (_K1 + 1) / (count + _K1 * (1 - _B + _B * relative))

    rough: dict[str, float] = defaultdict(float)
    for found in postings:
        typical = 0.75 * 2**found.length_class
        weights = {count: weight(found, count, typical) for count in set(found.counts.values())}
        for token, count in found.counts.items():
            rough[token] += weights[count]

    phrase = " ".join(fold(text).split())

    def hit(record: Record) -> Hit:
        own = [found for found in postings if record.token in found.counts]
        texts = {index: index.text(record.values) for index in {found.index for found in own}}
        parts = [weight(f, f.counts[record.token], len(texts[f.index])) for f in own]
        best = own[parts.index(max(parts))]
        verbatim = any(phrase in " ".join(fold(held).split()) for held in texts.values())
        passage = texts[best.index]
        score = sum(parts) * (_VERBATIM_BONUS if verbatim else 1)
        return Hit(record.token, score, snippet(passage, fold(passage).find(best.term)))

    shortlist = heapq.nlargest(limit + _SHORTLIST, rough, key=rough.__getitem__)
    return best_first(map(hit, snapshot.existing(shortlist)))[:limit]


def _read_postings(
    snapshot: Snapshot, indexes: Sequence[SearchIndex], wanted: Sequence[str]
) -> list[_Postings]:
    places = [(term, length_class) for term in wanted for length_class in LENGTH_CLASSES]
    keys = [term_key(*place) for place in places]
    return [
        _Postings(term, index, length_class, Counter(tokens))
        for index in indexes
        for (term, length_class), tokens in zip(places, snapshot.lookup(index, keys), strict=True)
        if tokens
    ]


def _take_census(snapshot: Snapshot, index: SearchIndex) -> _Census:
    """Exact for a small type. For a large one, estimated from the index's own sample."""
    (sample,) = snapshot.lookup(index, [CENSUS_KEY])
    entities = len(sample) * CENSUS_RATE
    if entities <= _SAMPLE:
        sample = snapshot.tokens(index.source)
        entities = len(sample)
    lengths = [len(index.text(record.values)) for record in snapshot.existing(sample[:_SAMPLE])]
    return _Census(entities, fmean(filter(None, lengths)) if any(lengths) else 0)


def _rarity(postings: Sequence[_Postings], entities: int) -> Mapping[str, float]:
    """Each term's inverse document frequency, in the form that is never negative."""
    holders: dict[str, set[str]] = defaultdict(set)
    for found in postings:
        holders[found.term].update(found.counts)
    entities = max(entities, *map(len, holders.values()))
    return {
        term: math.log(1 + (entities - len(tokens) + 0.5) / (len(tokens) + 0.5))
        for term, tokens in holders.items()
    }
