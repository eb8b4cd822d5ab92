"""The tool by which an agent hands work to another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ooctx.agents.harness.functions import definition
from ooctx.agents.toolset.arguments import checked, parse
from ooctx.agents.toolset.shapes import TEXT, Shape, listing, record
from ooctx.store.composing import check_name

if TYPE_CHECKING:
    from ooctx.agents.harness.agent import Agent

NAME = "delegate"


def tool_for(agents: Sequence[Agent]) -> dict[str, Any]:
    roster = " ".join(f"{agent.name}: {agent.description}" for agent in agents if agent.description)
    text = f"Hand a task to another agent, and get its summary. {roster}"
    return definition(NAME, text, _shape([agent.name for agent in agents]).schema)


def read(arguments: str, names: list[str]) -> tuple[str, str, list[str]]:
    """The agent's name, the task and the tokens."""
    given = checked(_shape(names), parse(arguments), NAME)
    check_name("The task", given["task"])
    return given["agent"], given["task"], given.get("tokens", [])


def _shape(names: list[str]) -> Shape:
    members = {
        "agent": TEXT.but(enum=names),
        "task": TEXT.described("It sees nothing of this conversation, so say all that it needs."),
        "tokens": listing(TEXT).described("The entities and fact globs that the task is about."),
    }
    return record(members, ["agent", "task"])
