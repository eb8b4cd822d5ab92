"""The planner and a matcher that tries everything must agree, on random graphs and patterns."""

import random
from collections import Counter

import pytest

import ooctx

PROTO = """
message A {
  option (ooctx.entity) = {};
  message Line {
    int32 b_id = 1 [(ooctx.field).link = {to: "B", relation: "S", name: "bs", weak: true}];
  }
  int32 id = 1;
  optional int32 x = 2 [(ooctx.field).index = true];
  repeated int32 peer_ids = 3 [(ooctx.field).link = {to: "A", relation: "R", weak: true}];
  repeated Line lines = 4;
}
message B {
  option (ooctx.entity) = {};
  int32 id = 1;
  optional int32 x = 2;
  int32 a_id = 3 [(ooctx.field).link = {to: "A", relation: "R", weak: true}];
  string thing_id = 4 [(ooctx.field).link = {relation: "T", weak: true}];
}
"""
IDS = [1, 2, 3, 4]
ARROWS = {"right": "-{}->", "left": "<-{}-", "either": "-{}-"}
TESTS = {
    "{}.x = 1": lambda node: node["x"] == 1,
    "{}.x > 0": lambda node: (node["x"] or 0) > 0,
    "{}.x IS NULL": lambda node: node["x"] is None,
    "{}.id = 2": lambda node: node["id"] == 2,
    "{}.id IN [1, 3, 3]": lambda node: node["id"] in (1, 3),
}


def rewrite(store, chance, nodes):
    """Change some entities, in the store and in `nodes`."""
    types = store.schema
    for token in chance.sample([f"{kind}:{key}" for kind in "ab" for key in IDS], 6):
        if nodes.pop(token, None):
            store.delete(token)
        if chance.random() < 0.15:
            continue
        fields = {"id": int(token[2:]), "x": chance.choice([None, 0, 1, 2])}
        one, other = (chance.choices(IDS, k=chance.randint(0, 2)) for _ in range(2))
        if token[0] == "a":
            store.save(types.A(**fields, peer_ids=one, lines=[types.Line(b_id=b) for b in other]))
            edges = [("R", f"a:{a}") for a in one] + [("S", f"b:{b}") for b in other]
        else:
            thing = f"{chance.choice('ab')}:{other[0]}" if other else ""
            store.save(types.B(**fields, a_id=one[0] if one else 0, thing_id=thing))
            edges = [("R", f"a:{a}") for a in one[:1]] + [("T", thing)]
        nodes[token] = fields | {"edges": edges}


def trails(nodes, at, step, used):
    """Each end that a step can reach, with the edges that it took."""
    relations, direction, (low, high) = step
    if low <= 0:
        yield at, ()
    for source, node in nodes.items() if high else ():
        for nth, (relation, target) in enumerate(node["edges"]):
            edge = source, nth
            if target in nodes and edge not in used and relation in (relations or "RST"):
                ends = {target} if source == at and direction != "left" else set()
                ends |= {source} if target == at and direction != "right" else set()
                shorter = relations, direction, (low - 1, high - 1)
                for end in ends:
                    for last, edges in trails(nodes, end, shorter, {*used, edge}):
                        yield last, (edge, *edges)


def matches(nodes, row, places, steps, used=()):
    """Extend a row. A step of None starts another pattern of the same MATCH."""
    if not places:
        yield row
        return
    (name, label), step = places[0], steps[0]
    reached = trails(nodes, row["at"], step, used) if step else [(each, ()) for each in nodes]
    for token, edges in reached:
        if token.startswith(label.lower()) and row.get(name, token) == token:
            longer = row | {name: token, "at": token}
            yield from matches(nodes, longer, places[1:], steps[1:], (*used, *edges))


def random_step(chance):
    hops = chance.choice([(1, 1)] * 5 + [(0, 2), (1, 2), (1, 3), (2, 3)])
    step = chance.choice(["", "R", "R", "S", "T", "RS"]), chance.choice(list(ARROWS)), hops
    relations = f":{'|'.join(step[0])}" if step[0] else ""
    length = "" if hops == (1, 1) else "*{}..{}".format(*hops)
    return step, ARROWS[step[1]].format(f"[{relations}{length}]")


def random_pattern(chance, most):
    places, steps, text = [], [], ""
    for at in range(chance.randint(1, most)):
        step, arrow = (
            random_step(chance) if at and chance.random() < 0.85 else (None, ", " * bool(at))
        )
        name, label = chance.choice("mnpq"), chance.choice(["", "", "A", "B"])
        places.append((name, label))
        steps.append(step)
        text += f"{arrow}({name}{label and ':'}{label})"
    name, test = chance.choice(places)[0], chance.choice([None, None, *TESTS])

    def extend(nodes, row):
        found = matches(nodes, row, places, steps)
        return [each for each in found if not test or TESTS[test](nodes[each[name]])]

    return text + (f" WHERE {test.format(name)}" if test else ""), {n for n, _ in places}, extend


def random_query(chance, nodes):
    """A query, and the rows that it must give."""
    text, names, extend = random_pattern(chance, 4)
    query, rows = f"MATCH {text}", extend(nodes, {})
    text, more, extend = random_pattern(chance, 2)
    match chance.randrange(6):
        case 0:
            query, names = f"{query} MATCH {text}", names | more
            rows = [each for row in rows for each in extend(nodes, row)]
        case 1:
            query, names = f"{query} OPTIONAL MATCH {text}", names | more
            rows = [each for row in rows for each in extend(nodes, row) or [row]]
        case 2:
            query = f"{query} WITH * WHERE EXISTS {{ {text} }}"
            rows = [row for row in rows if extend(nodes, row)]
        case 3:
            query = f"{query} WITH * WHERE COUNT {{ {text} }} % 2 = 0"
            rows = [row for row in rows if len(extend(nodes, row)) % 2 == 0]
    shown = chance.sample(sorted(names), chance.randint(1, len(names)))
    items = ", ".join(f"token({name})" for name in shown)
    found = Counter(tuple(map(row.get, shown)) for row in rows)
    match chance.randrange(4):
        case 0:
            return f"{query} RETURN DISTINCT {items}", Counter(set(found))
        case 1:
            return f"{query} RETURN {items}, count(*)", Counter((*k, n) for k, n in found.items())
    return f"{query} RETURN {items}", found


def answer(store, query, expected, **options):
    try:
        return Counter(map(tuple, store.query(query, **options).rows))
    except ooctx.QueryError as error:
        refusal = str(error)
    assert "Nothing can match" in refusal or "one label" in refusal, query
    assert not expected or "OPTIONAL" in query or "COUNT" in query, query
    return expected


@pytest.mark.parametrize("seed", range(6))
def test_matches(load_text, tmp_path, seed):
    chance, nodes, past, path = random.Random(seed), {}, [], tmp_path / "store.db"
    schema = load_text(PROTO)
    with ooctx.open(path, schema) as warm, ooctx.open(path, schema, cache_bytes=2000) as tiny:
        for _ in range(5):
            rewrite(warm, chance, nodes)
            for _ in range(25):
                query, expected = random_query(chance, nodes)
                past.append((query, expected, warm.revision))
                assert answer(warm, query, expected) == expected, query
                assert answer(tiny, query, expected) == expected, query
                most = chance.randint(1, 20)
                some = answer(warm, f"{query} LIMIT {most}", expected)
                assert some is expected or some.total() == min(most, expected.total()), query
                assert some <= expected, query
        for query, expected, revision in chance.sample(past, 20):
            assert answer(warm, query, expected, at=revision) == expected, query
            with ooctx.open(path, schema) as cold:
                assert answer(cold, query, expected, at=revision) == expected, query
    assert sum(bool(expected) for _, expected, _ in past) > 20


@pytest.mark.parametrize("seed", range(3))
def test_shortest_paths(load_text, seed):
    chance, nodes = random.Random(seed), {}
    with ooctx.open(":memory:", load_text(PROTO)) as store:
        for _ in range(30):
            rewrite(store, chance, nodes)
            direction, least = chance.choice(list(ARROWS)), chance.choice([0, 0, 2, 3])
            found = {}
            for start in nodes:
                for end, edges in trails(nodes, start, ("", direction, (1, 4)), ()):
                    if end != start and len(edges) >= least:
                        found.setdefault((start, end), []).append(len(edges))
            expected = Counter({(*k, min(n)): n.count(min(n)) for k, n in found.items()})
            query = (
                f"MATCH p = {{}}((m){ARROWS[direction].format('[*..4]')}(n)) "
                f"{f'WHERE length(p) >= {least}' if least else ''} RETURN id(m), id(n), length(p)"
            )
            every, one = (
                store.query(query.format(f)) for f in ("allShortestPaths", "shortestPath")
            )
            assert Counter(map(tuple, every)) == expected
            assert Counter(map(tuple, one)) == Counter(set(expected))
