"""Reads the tables of someone's own SQL database. It never writes there."""

import re
import sqlite3
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from sqlalchemy import exc

from ooctx.errors import InvalidEntity, NotFound, Unavailable, quote
from ooctx.lifecycle.importing.cells import JSON
from ooctx.lifecycle.importing.tables import Source
from ooctx.schema.fields import Kind
from ooctx.storage import addresses
from ooctx.transfer.inputs import Declared, DeclaredColumn, ForeignKey, Input, Objects

_ROWS_AT_ONCE = 1000
_CONNECT_SECONDS = 10
_KINDS = {  # subclasses first
    sql.Boolean: Kind.BOOL,
    sql.Integer: Kind.INT,
    sql.Float: Kind.FLOAT,
    sql.Numeric: Kind.DECIMAL,
    sql.Enum: Kind.ENUM,
    sql.String: Kind.STRING,
    sql.Uuid: Kind.STRING,
    sql.DateTime: Kind.TIME,
    sql.Date: Kind.DATE,
    sql.LargeBinary: Kind.BYTES,
    sql.JSON: Kind.JSON,
}


class Database:
    """One transaction, so that the tables agree with each other."""

    def __init__(self, location: str) -> None:
        """A SQLAlchemy URL, or the path of a SQLite file."""
        url = _url(location)
        on_file = url.get_backend_name() == "sqlite"
        if not on_file and location.count("@") > 1:  # the rest would be taken for the host
            raise InvalidEntity("The database's URL is ambiguous. In a password, write @ as %40.")
        self.label = url.database or "" if on_file else addresses.label_of(location)
        self._secrets = [url.password, *url.normalized_query.get("password", ())]
        if on_file and not Path(self.label).is_file():
            raise NotFound(f"There is no SQLite file at {quote(self.label)}.")
        with self.failures():
            self.connection = _sqlite(Path(self.label)) if on_file else _server(url)
            self.inspector = sql.inspect(self.connection)

    def tables(self, *, views: bool) -> dict[str, "DatabaseTable"]:
        with self.failures():
            names = self.inspector.get_table_names()
            names = sorted(names + (self.inspector.get_view_names() if views else []))
        return {name: DatabaseTable(self, name) for name in names}

    def close(self) -> None:
        self.connection.close()

    @contextmanager
    def failures(self) -> Iterator[None]:
        try:
            yield
        except exc.NoSuchModuleError:
            raise Unavailable(f"SQLAlchemy has no dialect for {self.label}.") from None
        except ImportError as error:
            hint = "'ooctx[postgres]'" if error.name == "psycopg" else error.name
            raise Unavailable(f"{self.label} needs a driver. Run: pip install {hint}") from None
        except exc.SQLAlchemyError as error:
            cause = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
            for secret in filter(None, self._secrets):
                cause = cause.replace(secret, "***")
            raise Unavailable(f"Can't read {self.label}: {cause.rstrip('.')}.") from None


class DatabaseTable(Input):
    def __init__(self, database: Database, name: str) -> None:
        self.name, self.source = name, Source(f"{database.label}, table {name}")
        self._database = database

    def declared(self) -> Declared:
        inspector, name = self._database.inspector, self.name
        with self._database.failures(), warnings.catch_warnings():
            warnings.simplefilter("ignore", exc.SAWarning)  # of types and indexes that it skips
            table = sql.Table(name, sql.MetaData())
            inspector.reflect_table(table, None, resolve_fks=False)
            references = inspector.get_foreign_keys(name)
            actions = self._sqlite_actions()
        indexes = [each for each in table.indexes if not any(map(_partial, each.kwargs.items()))]
        unique = [each for each in table.constraints if isinstance(each, sql.UniqueConstraint)]
        uniques = [each.columns.keys() for each in unique]
        uniques += [each.columns.keys() for each in indexes if each.unique]
        indexed = [each.columns.keys() for each in indexes]
        columns = {
            column.name: DeclaredColumn(
                next((kind for cls, kind in _KINDS.items() if isinstance(column.type, cls)), None),
                bool(column.nullable) and not column.primary_key,
                getattr(column.type, "scale", None),
                getattr(column.type, "enums", ()),
                [column.name] in uniques,
                [column.name] in indexed,
                column.comment or "",
            )
            for column in table.columns
        }
        foreign_keys = [
            ForeignKey(
                ".".join(filter(None, [each["referred_schema"], each["referred_table"]])),
                dict(zip(each["constrained_columns"], each["referred_columns"], strict=False)),
                actions.get(",".join(each["constrained_columns"]))
                or each.get("options", {}).get("ondelete", "").upper(),
            )
            for each in references
        ]
        return Declared(columns, table.primary_key.columns.keys(), foreign_keys)

    def _sqlite_actions(self) -> dict[str, str]:
        """SQLAlchemy misses an ON DELETE that stands beside its column."""
        connection = self._database.connection
        if connection.dialect.name != "sqlite":
            return {}
        query = """SELECT "from", on_delete FROM pragma_foreign_key_list(?)
                   GROUP BY id HAVING count(*) = 1"""
        return {row[0]: row[1] for row in connection.exec_driver_sql(query, (self.name,))}

    def objects(self) -> Objects:
        declared = self.declared()
        # Without types, values come as the driver gives them: SQLite holds anything anywhere.
        columns: dict[str, Any] = {name: sql.column(name) for name in declared.columns}
        documents = [name for name, each in declared.columns.items() if each.kind is Kind.JSON]
        wanted = (sql.cast(c, sql.Text) if name in documents else c for name, c in columns.items())
        query = sql.select(*wanted).select_from(sql.table(self.name))
        query = query.order_by(*(columns[name] for name in declared.key))
        with (
            self._database.failures(),
            self._database.connection.execute(
                query, execution_options={"yield_per": _ROWS_AT_ONCE}
            ) as rows,
        ):
            for position, values in enumerate(rows, 1):
                row = dict(zip(columns, map(_plain, values), strict=True))
                for name in documents:
                    try:
                        row[name] = row[name] and JSON.decode(row[name])
                    except (ValueError, RecursionError):
                        error = InvalidEntity("This isn't valid JSON.")
                        raise self.source.blame(error, position, name) from None
                yield position, None, row


def _url(location: str) -> sql.URL:
    if "://" not in location:
        return sql.URL.create("sqlite", database=location)
    try:
        return sql.make_url(re.sub("^postgres://", "postgresql://", location))
    except (exc.ArgumentError, ValueError):
        raise InvalidEntity(
            "A database's URL is like postgresql://user:password@host:5432/name or "
            "sqlite:///file.db, and this one isn't."
        ) from None


def _sqlite(path: Path) -> sql.Connection:
    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)
        connection.execute("BEGIN")
        return connection

    connection = sql.create_engine("sqlite://", creator=connect, poolclass=sql.NullPool).connect()
    if not connection.connection.in_transaction:  # SQLAlchemy's first look ends with a rollback
        connection.exec_driver_sql("BEGIN")
    return connection


def _server(url: sql.URL) -> sql.Connection:
    if url.get_backend_name() != "postgresql":
        return sql.create_engine(url, poolclass=sql.NullPool).connect()
    url = url.set(query={"connect_timeout": str(_CONNECT_SECONDS), **url.query})
    connection = sql.create_engine(url, poolclass=sql.NullPool).connect()
    return connection.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)


def _partial(option: tuple[str, Any]) -> bool:
    return option[0].endswith("_where") and option[1] is not None


def _plain(value: Any) -> Any:
    """As a JSON file would hold it, but for bytes and durations."""
    if value is None or isinstance(value, str | int | float | Decimal | bytes | timedelta | dict):
        return value
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, memoryview):
        return bytes(value)
    return value.isoformat() if isinstance(value, date) else str(value)
