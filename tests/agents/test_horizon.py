"""A short run of the long-horizon benchmark."""

import pytest

from benchmarks import horizon
from benchmarks.horizon import Entry, Score, share
from tests.agents.replay import count


@pytest.fixture(scope="module")
def scores():
    return horizon.simulate(count, steps=60, budgets=[150, 2000])


def test_ooctx_holds_the_needed_values_and_no_outdated_one(scores):
    ours = scores["ooctx", 2000]
    assert (share(ours, "current"), share(ours, "outdated")) == (1, 0)
    assert 0 < share(scores["ooctx", 150], "current") < 1  # what is left out is not credited


def test_the_rivals_keep_to_the_budget_and_are_scored_by_what_they_hold(scores):
    for (_, budget), steps in scores.items():
        assert budget is None or max(step.tokens for step in steps) <= budget
    full = scores["Full transcript", None]
    assert (share(full, "current"), share(full, "misleading")) == (1, 0)
    assert share(full, "outdated") > 0
    held = [share(scores[name, 2000], "current") for name in ("trim_messages", "BM25")]
    assert 0 < held[0] < held[1] <= share(scores["BM25, two passes", 2000], "current")


def test_an_outdated_value_misleads_only_as_the_last_word():
    old, new = (Entry("", 5, {("customer:1", "city"): city}) for city in ("Oslo", "Lima"))
    assert horizon.score([old, new], new.values) == Score(10, 1, 1, 1, 0)
    assert horizon.score([old], new.values) == Score(5, 1, 0, 1, 1)


def test_a_store_that_misses_writes_is_caught(monkeypatch):
    monkeypatch.setattr("ooctx.ContextStore.transition", lambda *_: None)
    assert share(horizon.simulate(count, 40, [2000])["ooctx", 2000], "misleading") > 0
