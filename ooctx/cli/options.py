"""What commands share: opening the store, loading an app, the output format, and writes."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import wraps
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import ooctx
from ooctx.cli.output import Answer, show

if TYPE_CHECKING:
    from ooctx.store.reading import Moment

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

_app_numbers = count(1)


@dataclass(frozen=True)
class Location:
    """The store that a command was given."""

    url: str
    app: Path | None
    namespace: str
    actor: str

    def open(self, schema: ooctx.Schema | None = None, *, create: bool = False) -> Any:
        schema = load_app(self.app) if self.app else schema
        if schema and not create and self.url != ":memory:":
            # A schema would make a store at a mistyped path, so first see that there is one.
            ooctx.open(self.url, namespace=self.namespace).close()
        return ooctx.open(self.url, schema, namespace=self.namespace, actor=self.actor)


def load_app(file: Path) -> ooctx.Schema:
    """Run a module as Python would run a script, short of its `__main__` block."""
    from importlib.machinery import SourceFileLoader
    from types import ModuleType

    path = file.resolve()
    name = f"ooctx_app_{next(_app_numbers)}"  # a server may load one for each namespace
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    sys.path.insert(0, str(path.parent))
    try:
        with redirect_stdout(sys.stderr):
            SourceFileLoader(module.__name__, str(path)).exec_module(module)
    except SystemExit:
        raise click.ClickException(f"{file} exited while it was being loaded.") from None
    schema = getattr(module, "schema", None)
    if not isinstance(schema, ooctx.Schema):
        raise click.ClickException(f'{file} must define `schema = ooctx.load("shop.proto")`.')
    return schema


def located(function: Callable[..., Any]) -> Callable[..., Any]:
    """Adds STORE and the options that go with it. The function takes a `Location` first."""

    @wraps(function)
    def run(store: str, app: Path | None, namespace: str, actor: str, **rest: Any) -> Any:
        return function(Location(store, app, namespace, actor), **rest)

    _add_last(
        run,
        click.option("--app", type=FILE, help="A Python file whose `schema` has hooks or actions."),
        click.option("--namespace", default="default", show_default=True, help="Within the store."),
        click.option("--actor", default="", help="The name that commits record."),
    )
    return click.argument("store")(run)


def answering(*formats: str) -> Decorator:
    """Adds --format, and prints the `Answer`. What hooks print meanwhile goes to stderr."""
    formats = formats or ("table", "json")

    def decorate(function: Callable[..., Answer]) -> Callable[..., Any]:
        @wraps(function)
        def run(format: str, **rest: Any) -> None:
            with redirect_stdout(sys.stderr):
                answer = function(**rest)
            show(answer, format)

        choice = click.Choice(formats)
        _add_last(run, click.option("--format", type=choice, default=formats[0], show_default=True))
        return run

    return decorate


def chosen_format() -> Any:
    return click.get_current_context().params["format"]


def on_store(
    name: str | None = None, *, formats: Sequence[str] = ()
) -> Callable[..., click.Command]:
    """Makes a command of a function that takes an open store and returns an `Answer`."""

    def decorate(function: Callable[..., Answer]) -> click.Command:
        @wraps(function)
        def run(location: Location, **rest: Any) -> Answer:
            with location.open() as store:
                return function(store, **rest)

        return click.command(name)(answering(*formats)(located(run)))

    return decorate


def writing(function: Callable[..., Answer]) -> Callable[..., Answer]:
    """Adds what every write takes, as `options`."""

    @wraps(function)
    def run(store: Any, **rest: Any) -> Answer:
        given = {name: rest.pop(name) for name in _WRITE_OPTIONS}
        return function(store, options={k: v for k, v in given.items() if v}, **rest)

    _add_last(run, *_WRITE_OPTIONS.values())
    return run


_WRITE_OPTIONS = {
    "reason": click.option("--reason", help="Why, for the history."),
    "correlation_id": click.option("--correlation-id", help="Ties related commits together."),
    "request_id": click.option("--request-id", help="A repeat with this id writes nothing new."),
    "dry_run": click.option("--dry-run", is_flag=True, help="Only show what would change."),
}


def _add_last(function: Any, *options: Decorator) -> None:
    """Shared options come after a command's own in its help."""
    own = vars(function).pop("__click_params__", [])
    for option in reversed(options):
        option(function)
    function.__click_params__ += own


def _moment(ctx: click.Context, option: click.Parameter, text: str | None) -> Moment | None:
    if text is None or (text.isascii() and text.isdigit()):
        return None if text is None else int(text)
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        return text
    return time if time.tzinfo else time.replace(tzinfo=UTC)


at_option = click.option(
    "--at", callback=_moment, metavar="WHEN", help="A past revision, time or checkpoint."
)
version_option = click.option(
    "--version", type=int, help="Refuse unless the entity is at this version."
)


@dataclass(frozen=True)
class Assignments:
    """NAME=TEXT, whose type the command works out, and NAME:=JSON, whose type is as written."""

    texts: dict[str, str]
    exact: dict[str, Any]


def assignments(ctx: click.Context, option: click.Parameter, given: Sequence[str]) -> Assignments:
    found = Assignments({}, {})
    for each in given:
        name, equals, text = each.partition("=")
        if not (name and equals):
            raise click.BadParameter(f"{each!r} is not NAME=VALUE.")
        if name.removesuffix(":") in found.texts | found.exact:
            raise click.BadParameter(f"{name!r} is given twice.")
        if name.endswith(":"):
            found.exact[name[:-1]] = from_json(text)
        else:
            found.texts[name] = text
    return found


def from_json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise click.BadParameter(f"{text[:80]!r} is not JSON. Text needs double quotes.") from None


def json_or_text(text: str) -> Any:
    """`7`, `true` and `[1]` are JSON. `007`, `1e5`, `NaN` and `Ann` are text."""
    try:
        value = json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return text
    return text if isinstance(value, float) and "e" in text.lower() else value
