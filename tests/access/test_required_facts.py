"""Facts that a role must be shown, or may only write."""

import pytest

import ooctx


def test_a_required_glob_is_never_left_out(store, schema):
    store.save(schema.Order(id="O-1"))
    store.facts["/global/policy"] = "Refund within the month. " * 40
    agent = store.as_role(ooctx.Role("agent", read=["order"], require=["/global/*"]))
    with pytest.raises(ooctx.BudgetTooSmall) as refusal:
        agent.pack("order:O-1", budget=150)
    assert "within the month" in agent.pack("order:O-1", budget=refusal.value.needed).text


def test_a_fact_can_be_overwritten_without_being_read(store):
    reporter = store.as_role(ooctx.Role("reporter", write=["/out/**"]))
    for value in (1, 2):
        reporter.facts["/out/count"] = value
    assert (store.facts["/out/count"], dict(reporter.facts)) == (2, {})
