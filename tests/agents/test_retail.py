"""Real work through the generated tools, against the outcomes of tau-bench's own code."""

import json
import re

import pytest

import ooctx
from tests.agents import retail
from tests.datasets import import_dataset

ADDRESS = ("address1", "address2", "city", "state", "country", "zip")


@pytest.fixture(scope="module")
def shop(datasets):
    with ooctx.open(":memory:", retail.load(datasets / "retail")) as store:
        import_dataset(store, datasets / "retail")
        yield store


@pytest.fixture(scope="module")
def tasks(datasets):
    with (datasets / "retail/outcomes.jsonl").open() as lines:
        return list(map(json.loads, lines))


def as_call(action):
    arguments = dict(action["kwargs"])
    prefix = "order" if "order_id" in arguments else "user"
    arguments["token"] = f"{prefix}:{arguments.pop(f'{prefix}_id')}"
    if "zip" in arguments:
        arguments["address"] = {name: arguments.pop(name) for name in ADDRESS}
    return f"{prefix}_{action['name']}", arguments


def as_upstream(value):
    """Upstream leaves out what is unset, and spells a state in lower case."""
    if isinstance(value, list):
        return list(map(as_upstream, value))
    if not isinstance(value, dict):
        return value
    kept = {name: as_upstream(v) for name, v in value.items() if v is not None and v != []}
    if "status" in kept:
        kept["status"] = re.findall("[a-z]+", kept["status"].lower())
    return kept


def put_back(shop, start):
    """Gives the records that differed from those at the start."""
    with shop.watch(since=start) as commits:
        touched = {
            c.token for commit in iter(lambda: commits.poll(0), None) for c in commit.changes
        }
    now = {token: shop.get(token).ctx.values for token in touched}
    return {token: now[token] for token in (shop.rollback(start, scope=touched) if touched else ())}


def test_every_task_has_the_outcome_that_it_has_upstream(shop, tasks):
    tools = ooctx.agents.tools(shop)
    assert len(tasks) == 175
    for task in tasks:
        start = shop.revision
        for step, action in enumerate(task["actions"]):
            name, arguments = as_call(action)
            result = tools.call(name, json.dumps(arguments), f"{task['task_id']}/{step}")
            assert result.is_error != action["accepted"], (task["task_id"], step, result.text)
            assert not result.text.startswith("INTERNAL"), (task["task_id"], step)
        expected = {
            f"{prefix}:{key}": {f"{prefix}_id": key, **record}
            for prefix in ("order", "user")
            for key, record in task[f"{prefix}s"].items()
        }
        assert as_upstream(put_back(shop, start)) == as_upstream(expected), task["task_id"]


def test_a_role_tied_to_one_user_touches_nobody_elses_order(shop, tasks):
    names = {name for task in tasks for name, _ in map(as_call, task["actions"])}
    role = ooctx.Role(
        "customer",
        read=["user", "order", "product"],
        call=[name.replace("_", ".", 1) for name in names],
        where={"order": "this.user_id = $me", "user": "this.user_id = $me"},
    )
    single = (t for t in tasks if len(t["actions"]) == 1 and (t["orders"] or t["users"]))
    working = dict(as_call(task["actions"][0]) for task in single)
    assert len(names) == 7
    assert working.keys() == names

    for name, arguments in working.items():
        token, start = arguments["token"], shop.revision
        owner = shop.get(token).user_id
        other = next(user.user_id for user in shop.find("user") if user.user_id != owner)
        stranger = ooctx.agents.tools(shop.as_role(role, {"me": other}))
        for result in (
            stranger.call(name, arguments),
            stranger.call("get", {"token": token}),
            stranger.call("history", {"token": token}),
        ):
            assert isinstance(result.error, ooctx.NotFound), result.text
        rows = stranger.call("query", {"query": "MATCH (o:Order) RETURN DISTINCT o.user_id"})
        assert set(rows.text.splitlines()[2:]) <= {other}
        assert shop.revision == start

        result = ooctx.agents.tools(shop.as_role(role, {"me": owner})).call(name, arguments)
        assert token in result.touched, result.text
        assert token in put_back(shop, start)
