"""Commands that read entities."""

from __future__ import annotations

import sys
from typing import Any

import click

import ooctx
from ooctx.cli.answers import change_rows, entities_answer, entity_answer
from ooctx.cli.options import Assignments, assignments, at_option, chosen_format, on_store
from ooctx.cli.output import Answer, Table, counted


@on_store()
@click.argument("token")
@at_option
def get(store: ooctx.ContextStore, token: str, at: Any) -> Answer:
    """Show an entity.

    \b
    ooctx get shop.db order:10248
    """
    return entity_answer((store if at is None else store.at(at)).get(token))


@on_store()
@click.argument("type_name", metavar="TYPE")
@click.argument("where", nargs=-1, callback=assignments, metavar="[FIELD=VALUE]...")
@at_option
def find(store: ooctx.ContextStore, type_name: str, where: Assignments, at: Any) -> Answer:
    """List the entities of a type whose fields have these values.

    \b
    ooctx find shop.db order status=PAID address.city=Oslo
    """
    from ooctx.cli.values import field_values

    entity_type = store.schema.type_named(type_name)
    values = field_values(store.schema, entity_type, where, items=True)
    found = (store if at is None else store.at(at)).find(type_name, values)
    return entities_answer(found, list(entity_type.fields))


@on_store(formats=("table", "json", "tree"))
@click.argument("text", metavar="QUERY")
@click.option(
    "--param",
    "params",
    multiple=True,
    callback=assignments,
    metavar="NAME=VALUE",
    help="Typed as the field that it is compared with. NAME:=JSON gives the type outright.",
)
@at_option
def query(store: ooctx.ContextStore, text: str, params: Assignments, at: Any) -> Answer:
    """Run a read-only Cypher query. A QUERY of - is read from stdin.

    \b
    ooctx query shop.db 'MATCH (o:Order {id: $id})-->(c:Customer) RETURN c.name' --param id=O-1
    """
    from ooctx.cli.values import parameters

    text = sys.stdin.read() if text == "-" else text
    result = store.query(text, parameters(store.schema, text, params), at=at)
    value = {"columns": result.columns, "rows": result.rows, "revision": result.revision}
    count = f"{counted(len(result.rows), 'row')} at revision {result.revision}"
    shown = result.tree() if chosen_format() == "tree" else Table(result.columns, result.rows)
    return Answer(value, [shown, count], result.notices)


@on_store(formats=("text", "json"))
def describe(store: ooctx.ContextStore) -> Answer:
    """Print the schema, short enough for a prompt."""
    text = store.describe()
    return Answer({"text": text}, [text])


@on_store()
@click.argument("token")
def history(store: ooctx.ContextStore, token: str) -> Answer:
    """Show every version of an entity: who changed which fields, when and why.

    \b
    ooctx history shop.db order:10248
    """
    versions = store.history(token)
    rows = [
        row
        for each in versions
        for row in change_rows(
            [
                each.version,
                each.revision,
                each.time.replace(microsecond=0),
                each.actor,
                each.reason,
            ],
            each,
        )
    ]
    columns = ["version", "revision", "time", "actor", "reason", "change", "fields"]
    return Answer(versions, [Table(columns, rows)])


COMMANDS = [get, find, query, describe, history]
