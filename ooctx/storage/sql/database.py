"""Connections to a SQL database, and the set-up of its tables."""

import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from sqlalchemy import Connection, Engine, insert, inspect, select
from sqlalchemy.exc import SQLAlchemyError

from ooctx.errors import SchemaError, Unavailable
from ooctx.storage.backend import FORMAT_VERSION
from ooctx.storage.sql import tables
from ooctx.storage.sql.statements import Statements


class Database(ABC):
    """Lends out the driver's own connections, which are in autocommit mode."""

    statements: Statements
    begin: str  # starts a transaction that will write

    def __init__(self, engine: Engine, label: str) -> None:
        self.label = label  # its name in errors
        self._engine = engine
        self._driver_error = engine.dialect.loaded_dbapi.Error
        self._spare: list[Any] = []  # one connection skips the pool, which costs more than a read
        self._closed = False

    @abstractmethod
    def pack(self, values: Sequence[str] | Sequence[int]) -> Any:
        """A list as one parameter, for `Flavour.each`."""

    @abstractmethod
    def wait(self, after: int, timeout: float) -> None:
        """As `Backend.wait`."""

    @abstractmethod
    def announce(self, revision: int) -> None:
        """Wake those that wait, after a commit."""

    def fetch(self, sql: str, parameters: Sequence[Any]) -> list[Any]:
        pooled, broken = self._take(), True
        try:
            rows: list[Any] = pooled.dbapi_connection.execute(sql, parameters).fetchall()
            broken = False
        except self._driver_error as error:
            raise self.failure(error) from error
        finally:
            self._give_back(pooled, broken=broken)
        return rows

    @contextmanager
    def writing(self) -> Iterator[Any]:
        """A cursor in a transaction, which commits when the block ends without an error."""
        pooled, broken = self._take(), True
        try:
            cursor = pooled.dbapi_connection.cursor()
            cursor.execute(self.begin)
            yield cursor
            cursor.execute("COMMIT")
            broken = False
        except self._driver_error as error:
            raise self.failure(error) from error
        finally:
            if broken:
                with suppress(self._driver_error):
                    pooled.dbapi_connection.rollback()
            self._give_back(pooled, broken=broken)

    def namespace_id(self, name: str, *, create: bool) -> int | None:
        """The number of a namespace. With `create`, it and the tables are made where missing."""
        try:
            with self._engine.connect() as connection:
                found = self._find_namespace(connection, name)
                if found is None and create:
                    connection.exec_driver_sql(self.begin)
                    found = self._find_namespace(connection, name) or _create(connection, name)
                    connection.commit()
                return found
        except (SQLAlchemyError, self._driver_error) as error:
            raise self.failure(error) from error

    def failure(self, error: BaseException) -> Unavailable:
        return Unavailable(f"Can't use {self.label}: {getattr(error, 'orig', error)}")

    def close(self) -> None:
        self._closed = True
        while self._spare:
            self._spare.pop().close()
        self._engine.dispose()

    def _find_namespace(self, connection: Connection, name: str) -> int | None:
        if not inspect(connection).has_table(tables.format_version.name):
            return None
        version = connection.scalar(select(tables.format_version))
        if version != FORMAT_VERSION:
            raise SchemaError(
                f"{self.label} is in format {version}, and this ooctx reads format "
                f"{FORMAT_VERSION}. Upgrade ooctx."
            )
        found: int | None = connection.scalar(
            select(tables.namespaces.c.id).where(tables.namespaces.c.name == name)
        )
        return found

    def _take(self) -> Any:
        if self._closed:
            raise Unavailable(f"The store at {self.label} is closed.")
        try:
            return self._spare.pop()
        except IndexError:
            pass
        try:
            return self._engine.raw_connection()
        except (SQLAlchemyError, self._driver_error) as error:
            raise self.failure(error) from error

    def _give_back(self, pooled: Any, *, broken: bool = False) -> None:
        if broken or self._closed:
            pooled.invalidate()
        elif self._spare:
            pooled.close()
        else:
            self._spare.append(pooled)


def _create(connection: Connection, name: str) -> int:
    tables.metadata.create_all(connection)
    if connection.scalar(select(tables.format_version)) is None:
        connection.execute(insert(tables.format_version).values(version=FORMAT_VERSION))
    row = insert(tables.namespaces).values(name=name, epoch=uuid.uuid4().hex, revision=0, time=0)
    created: int = connection.execute(row.returning(tables.namespaces.c.id)).scalar_one()
    return created
