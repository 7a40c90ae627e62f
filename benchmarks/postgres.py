"""Scratch databases for benchmarks and tests, on the server that TEST_POSTGRES_URL names as a superuser."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

SERVER = os.environ.get("TEST_POSTGRES_URL", "")
ABSENT = "No PostgreSQL server is named. Run `export TEST_POSTGRES_URL=$(scripts/postgres start)`."
PGBOUNCER = os.environ.get("TEST_PGBOUNCER", "")
NO_PGBOUNCER = "No PgBouncer program is named. Run `export TEST_PGBOUNCER=$(scripts/postgres pgbouncer)`."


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


def at_port(url: str, port: int) -> str:
    """The same user and database, on loopback."""
    parts = urlsplit(url)
    user, at, _ = parts.netloc.rpartition("@")
    return parts._replace(netloc=f"{user}{at}127.0.0.1:{port}").geturl()


@contextmanager
def pooled(url: str, settings: str = "") -> Iterator[str]:
    """The database through a PgBouncer in transaction mode."""
    parts = urlsplit(url)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
        users, file = Path(folder, "users"), Path(folder, "pgbouncer.ini")
        users.write_text(f'"{parts.username}" "{unquote(parts.password or "")}"\n')
        file.write_text(
            f"[databases]\n{parts.path[1:]} = host={parts.hostname} port={parts.port or 5432}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\npool_mode = transaction\n"
            f"auth_type = md5\nauth_file = {users}\n{settings}\n"
        )
        as_user = ["--user", "nobody"] * (os.getuid() == 0)  # it refuses to run as root
        if as_user:
            shutil.chown(folder, "nobody")
        with subprocess.Popen([PGBOUNCER, *as_user, file], stderr=log) as process:
            try:
                while process.poll() is None:
                    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                        break
                    time.sleep(0.02)
                else:
                    log.seek(0)
                    raise RuntimeError(f"PgBouncer did not start: {log.read().decode(errors='replace')}")
                yield at_port(url, port)
            finally:
                process.kill()


def drop_graphs(url: str) -> list[str]:
    """Returns the statements that build them again."""
    graphs = run(url, "SELECT indexname, indexdef FROM pg_indexes WHERE indexdef LIKE '%USING hnsw%'")
    for name, _ in graphs:
        run(url, f"DROP INDEX mossbook.{name}")
    return [definition for _, definition in graphs]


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


def reset_script(connection: Any) -> str:
    """Statements that put a new store's tables back as they are now, far faster than making them again."""
    listed = "SELECT relname FROM pg_class WHERE relnamespace = 'mossbook'::regnamespace AND relkind = %s"
    tables, sequences = ([name for (name,) in connection.execute(listed, (kind,))] for kind in "rS")
    whole = "SELECT coalesce(json_agg(t), '[]')::text FROM mossbook.{} t"
    rows = {table: connection.execute(whole.format(table)).fetchone()[0] for table in tables}
    return "; ".join(
        [
            "SET synchronous_commit = off; SET search_path = mossbook; SET client_min_messages = warning",
            """DO $$ DECLARE model integer; BEGIN FOR model IN SELECT key FROM models LOOP
                EXECUTE 'DROP INDEX IF EXISTS vectors_of_model_' || model; END LOOP; END $$""",
            *(f"DELETE FROM {table}" for table in tables),
            *(f"SELECT setval('{sequence}', 1, false)" for sequence in sequences),
            *(
                f"INSERT INTO {table} SELECT * FROM json_populate_recordset(NULL::{table}, $${held}$$)"
                for table, held in rows.items()
                if held != "[]"
            ),
        ]
    )
