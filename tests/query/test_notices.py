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
