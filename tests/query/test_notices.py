"""Valid queries whose rows are not what was meant say so."""

import pytest

import ooctx


def noticed(store, query, params=None, **options):
    result = store.query(query, params, **options)
    return result.rows, " ".join(result.notices)


@pytest.mark.parametrize("form", ["{}", "shortestPath({})"])
def test_labels_further_apart_than_the_bound(shop, form):
    def products(edge):
        pattern = form.format(f"(:Parcel)-[:PART_OF|CONTAINS{edge}]->(p:Product)")
        return noticed(shop, f"MATCH {pattern} RETURN max(p.id)", limits=ooctx.Limits(hops=1))

    assert products("*..2") == ([[2]], "")
    for edge, words in (("*", "stopped at 1 hops"), ("*..1", "at least 2 hops apart")):
        rows, notice = products(edge)
        assert rows == [[None]]
        assert words in notice


@pytest.mark.parametrize(
    ("condition", "value", "words"),
    [
        ("o.status = $p", "paid", "Did you mean PAID"),
        ("o.status IN $p", ["SHIPPED", "paid"], "Did you mean PAID"),
        ("o.priority = $p", "1", "never matches the string"),
        ("o.placed_at STARTS WITH '2026'", None, "toString"),
        ("o.items CONTAINS 'x'", None, "IN list"),
        ("o.address = null", None, "IS NULL"),
        ("o < o", None, "token()"),
    ],
)
def test_a_condition_that_can_never_hold(shop, condition, value, words):
    rows, notice = noticed(shop, f"MATCH (o:Order) WHERE {condition} RETURN o", {"p": value})
    assert rows == []
    assert words in notice


def test_fitting_parameters_give_no_notice(shop):
    query = "MATCH (o:Order {placed_at: $at, total: $total}) WHERE o.status IN $any RETURN o.id"
    params = {"at": "2026-03-02", "total": 0.2, "any": ["PAID", None]}
    assert noticed(shop, query, params) == ([["o2"]], "")


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("MATCH (Customer) RETURN count(*)", "(:Customer)"),
        ("MATCH ()-[PLACED_BY]->() RETURN count(*)", "[:PLACED_BY]"),
        ("UNWIND {a: 1} AS x RETURN x", "keys(map)"),
    ],
)
def test_a_slip_that_is_still_a_query(shop, query, words):
    assert words in noticed(shop, query)[1]
