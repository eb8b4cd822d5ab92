"""Runs the trading desk once, and checks its story against the store that it leaves."""

import re
import subprocess
import sys
import tomllib
from decimal import Decimal
from types import SimpleNamespace

import psutil
import pytest

import ooctx
from ooctx.examples.trading_desk.agents import AGENTS, LIMIT, PLANNER_BUDGET
from ooctx.examples.trading_desk.app import schema

COMMAND = [sys.executable, "-m", "ooctx.examples.trading_desk"]
DECISION = "decision:buy-ACME"


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("desk") / "a new folder"
    done = subprocess.run([*COMMAND, folder], capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, "")
    config = tomllib.loads((folder / "server.toml").read_text())
    with ooctx.open(folder / "desk.db", schema) as store:
        notes = sorted(store.find("ctx.note"), key=lambda note: note.ctx.revision)
        messages = sorted(store.find("ctx.message"), key=lambda message: message.revision)

        def as_agent(name):
            return store.as_role(ooctx.Role(name, **config["roles"][name]))

        yield SimpleNamespace(
            folder=folder,
            output=done.stdout,
            config=config,
            store=store,
            notes=notes,
            messages=messages,
            as_agent=as_agent,
        )


def test_each_agent_is_a_process_that_ends_with_the_desk(desk):
    pids = dict(re.findall(r"(\w+)  process (\d+)", desk.output))
    assert (list(pids), len(set(pids.values()))) == (list(AGENTS), len(AGENTS))
    assert not any(psutil.pid_exists(int(pid)) for pid in pids.values())


def test_analysts_come_first_then_a_debate_then_risk_then_a_plan(desk):
    authors = " ".join(desk.store.history(note.ctx.token)[0].actor for note in desk.notes)
    assert re.fullmatch(
        r"((trend|liquidity) ){5}bull bear bull bear (risk planner ?){2}", authors
    ), authors


def test_hooks_run_on_entering_and_leaving_states(desk):
    assert "A debate needs findings from two analysts." in desk.output  # leaving RESEARCH
    _, debated, _, planned, approved_again, _ = desk.store.history(DECISION)
    last_close = desk.store.get("stock:ACME").closes[-1]
    assert debated.fields["price"].new == Decimal(str(last_close))  # entering DEBATE
    withdrawn = ooctx.FieldChange(planned.fields["daily_orders"].new, [])
    assert approved_again.fields["daily_orders"] == withdrawn  # leaving PLANNED
    with pytest.raises(ooctx.Refused, match="200,000"):  # entering APPROVED
        desk.as_agent("risk").transition(DECISION, "approve", {"shares": 10_000})


def test_agents_pass_only_tokens_under_one_correlation_id(desk):
    assert {message.receiver for message in desk.messages} == {"head", *AGENTS}
    for message in desk.messages:
        assert (message.text, message.kind, message.correlation_id) == ("", "", "buy-ACME")
        assert desk.store.get_many(message.tokens)
    with desk.store.watch(desk.store.history(DECISION)[0].revision - 1) as watch:
        assert {commit.correlation_id for commit in iter(watch.poll, None)} == {"buy-ACME"}


def test_each_agent_has_its_own_key_and_role(desk):
    keys, names = desk.config["keys"].values(), ["head", *AGENTS]
    assert {key["actor"]: key["role"] for key in keys} == {name: name for name in names}
    for message in desk.messages:  # no client names its actor, so this came from its key
        assert desk.store.history(message.ctx.token)[0].actor == message.sender

    seen = {name: desk.as_agent(name).get("stock:ACME") for name in ("trend", "liquidity")}
    assert (seen["trend"].volumes, seen["liquidity"].closes) == ([], [])
    planner = desk.as_agent("planner")
    assert all("planner" in (m.sender, m.receiver) for m in planner.find("ctx.message"))
    with pytest.raises(ooctx.PermissionDenied):
        planner.transition(DECISION, "approve", {"shares": 1})
    with pytest.raises(ooctx.PermissionDenied):
        desk.as_agent("risk").facts[LIMIT] = 10**9


def test_the_warning_reaches_the_planner_word_for_word_in_a_tight_pack(desk):
    (warning,) = [note for note in desk.notes if note.importance == 1]
    assert warning.author == "liquidity"
    assert all(warning.ctx.token not in message.tokens for message in desk.messages)
    packs = re.findall(
        r"pack of (\d+) bytes leaves out (\d+) notes.*\n +planner  (.*)", desk.output
    )
    assert len(packs) == 2
    for size, left_out, text in packs:
        assert text == warning.text
        assert int(size) <= PLANNER_BUDGET
        assert int(left_out) > len(desk.notes) / 2
    decision = desk.store.get(DECISION)
    assert f"at most {max(decision.daily_orders)} a day" in warning.text
    assert sum(decision.daily_orders) == decision.shares


def test_a_changed_limit_reaches_risk_with_no_message(desk):
    cut = desk.store.history(desk.store.facts.token(LIMIT))[-1]
    first, second = [v for v in desk.store.history(DECISION) if "shares" in v.fields]
    assert first.revision < cut.revision < second.revision
    assert second.actor == "risk"
    assert all(m.ctx.revision < cut.revision for m in desk.messages if m.receiver == "risk")
    shares, limit = second.fields["shares"], cut.fields["value"]
    assert shares.new == pytest.approx(shares.old * limit.new / limit.old, abs=1)


def test_why_prints_the_chain_from_the_plan_to_the_prices(desk):
    chain = desk.store.why(desk.notes[-1])
    assert desk.output.endswith(f"{chain}\n")
    cited = [step.entity for step in chain]
    assert {each.author for each in cited if hasattr(each, "author")} == set(AGENTS)
    assert "stock:ACME" in {each.ctx.token for each in cited}
    assert [step.fields["value"].old for step in chain.changed] == [500_000]


def test_a_folder_that_exists_is_left_alone(desk):
    again = subprocess.run([*COMMAND, desk.folder], capture_output=True, text=True, timeout=300)
    assert (again.returncode, again.stdout) == (1, "")
    assert "exists" in again.stderr
    assert "Traceback" not in again.stderr
