"""A program that was written against a release works in every later one."""

import json

import pytest

from tests.surface.record import RECORD, breaks, surface


def test_nothing_public_has_broken_and_nothing_is_public_by_accident():
    recorded, now = json.loads(RECORD.read_text()), surface()
    assert list(breaks(recorded, now)) == []
    assert now == recorded, "If this is meant to stay, run: python -m tests.surface.record"


@pytest.mark.parametrize(
    ("now", "found"),
    [
        ({"pack": ["0:tokens", "1:budget=4000", "focus="]}, []),
        ({}, ["pack is gone"]),
        ({"pack": ["0:tokens", "budget=4000"]}, ["pack lost 1:budget=4000"]),
        ({"pack": ["0:tokens", "1:budget=2000"]}, ["pack lost 1:budget=4000"]),
        ({"pack": ["0:tokens", "1:budget=4000", "focus"]}, ["pack now needs focus"]),
    ],
)
def test_what_counts_as_a_break(now, found):
    assert list(breaks({"pack": ["0:tokens", "1:budget=4000"]}, now)) == found
