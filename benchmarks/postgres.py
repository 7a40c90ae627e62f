"""Scratch databases for benchmarks and tests, on the server that TEST_POSTGRES_URL names as a superuser."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

SERVER = os.environ.get("TEST_POSTGRES_URL", "")
ABSENT = "No PostgreSQL server is named. Run `export TEST_POSTGRES_URL=$(scripts/postgres start)`."


def connect(url: str) -> Any:
    import psycopg

    return psycopg.connect(url, autocommit=True)


def run(url: str, statements: str) -> list[Any]:
    """The rows of the first statement, if it gives any."""
    with connect(url) as connection:
        cursor = connection.execute(statements)
        return cursor.fetchall() if cursor.description else []


@contextmanager
def new_database(options: str = "") -> Iterator[str]:
    name = f"mossbook_test_{secrets.token_hex(6)}"
    run(SERVER, f"CREATE DATABASE {name} {options}")
    try:
        yield urlsplit(SERVER)._replace(path=f"/{name}").geturl()
    finally:
        run(SERVER, f"DROP DATABASE {name} WITH (FORCE)")


def stored_bytes(url: str) -> bytes:
    """Everything in the files of the database's own tables and indexes, and of the planner's samples."""
    run(url, "CHECKPOINT")
    files = run(
        url,
        """SELECT pg_read_binary_file(pg_relation_filepath(oid)) FROM pg_class
        WHERE relkind IN ('r', 'i', 't') AND (oid >= 16384 OR relname = 'pg_statistic')""",
    )
    return b"".join(content for (content,) in files)


def empty(url: str) -> None:
    run(url, "SET synchronous_commit = off; DROP SCHEMA IF EXISTS mossbook CASCADE")
