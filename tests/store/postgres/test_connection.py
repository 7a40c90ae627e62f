import logging
import socket
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

from benchmarks import postgres
from mossbook import Mossbook
from mossbook.core.errors import StoreError
from mossbook.store.location import open_store
from mossbook.store.postgres import schema

on_postgres = pytest.mark.postgres_only
PASSWORD = "hunter" + "2xyz"


def refusal(url, password=PASSWORD):
    """The message, once it is known that nothing in the chain of exceptions gives the password away."""
    with pytest.raises(StoreError) as raised:
        Mossbook(url, settings={"model": "none"})
    error = raised.value
    assert password not in "".join(traceback.format_exception(error))
    while error := error.__cause__ or error.__context__:
        assert isinstance(error, StoreError)
    return str(raised.value)


def as_user(url, user, password=PASSWORD):
    parts = urlsplit(url)
    return parts._replace(netloc=f"{user}:{password}@{parts.hostname}:{parts.port}").geturl()


@contextmanager
def plain_user(url):
    name = f"user_of_{urlsplit(url).path[1:]}"
    postgres.run(url, f"CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'")
    try:
        yield name
    finally:
        postgres.run(url, f"DROP OWNED BY {name} CASCADE; DROP ROLE {name}")


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def test_an_unreachable_server_is_named(closed_port):
    message = refusal(f"postgres://ada:{PASSWORD}@127.0.0.1:{closed_port}/team")
    assert f"postgresql://ada@127.0.0.1:{closed_port}/team cannot be reached" in message


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ada:x@{password}@127.0.0.1:{port}/team",
        "postgresql://127.0.0.1:{port}/{password}@127.0.0.1:{port}/team",
        "postgresql://ada:%zz{password}@127.0.0.1:{port}/team",
        "postgresql://ada:%ff{password}@127.0.0.1:{port}/team",
        "postgresql://127.0.0.1:{password}/team",
        "postgresql://ada:{password}@[::1/team",
        "postgresql://ada@127.0.0.1:{port}/team?password=x&{password}=1",
    ],
)
def test_a_malformed_url_is_not_quoted(url, closed_port):
    assert "%40 for @" in refusal(url.format(password=PASSWORD, port=closed_port))


def test_without_the_driver_the_install_command_is_given(monkeypatch, closed_port):
    for name in [name for name in sys.modules if name.startswith("mossbook.store.postgres.")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(StoreError, match=r"pip install 'psycopg\[binary\]'"):
        Mossbook(f"postgresql://127.0.0.1:{closed_port}/team")


@on_postgres
def test_a_wrong_password_and_a_missing_database_are_named(store, caplog):
    caplog.set_level(logging.DEBUG)
    assert "refused the password" in refusal(as_user(store, urlsplit(store).username))
    assert "has no such database" in refusal(store + "_absent", urlsplit(store).password)
    assert PASSWORD not in caplog.text
    assert urlsplit(store).password not in caplog.text


@on_postgres
def test_the_password_is_never_shown(store, cli):
    parts = urlsplit(store)
    in_query = f"postgresql://{parts.hostname}:{parts.port}{parts.path}?user={parts.username}&password={parts.password}"
    for url in (store, in_query):
        shown = cli("--store", url, "doctor").output + cli("--store", url, "recall", "anything").output
        assert parts.path in shown
        assert parts.password not in shown


@on_postgres
def test_a_plain_user_needs_pgvector_enabled_and_no_more_than_a_schema(open_book):
    with postgres.new_database() as url, plain_user(url) as user:
        assert "Have a superuser run `CREATE EXTENSION vector`" in refusal(as_user(url, user))
        postgres.run(url, "CREATE SCHEMA extensions; CREATE EXTENSION vector SCHEMA extensions")
        grant = f"GRANT USAGE ON SCHEMA extensions TO {user}"
        assert f"may not use that schema. Have its owner run `{grant}`" in refusal(as_user(url, user))
        postgres.run(url, grant)
        assert "permission denied for database" in refusal(as_user(url, user))
        postgres.run(url, f"CREATE SCHEMA mossbook AUTHORIZATION {user}")
        with open_book(as_user(url, user)) as book:
            memory = book.remember("We deploy on Fridays").memory
            assert book.recall("deploy")[0].memory.id == memory.id
            assert not book.purge(memory.id).pending
            assert all(finding.ok for finding in book.doctor(repair=True))

            postgres.run(url, f"REVOKE USAGE ON SCHEMA extensions FROM {user}")
            assert [(grant in each.detail, each.remedy) for each in book.doctor() if not each.ok] == [
                (True, None)
            ]
        assert grant in refusal(as_user(url, user))


@on_postgres
def test_an_unfit_database_is_refused():
    with postgres.new_database("TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'") as url:
        assert "encoding LATIN1" in refusal(url)
    with postgres.new_database() as url:
        postgres.run(url, "DROP SCHEMA public")
        assert "search path has no schema to put it in" in refusal(url)
        # The catalogue of this one database, as a server without pgvector has it.
        postgres.run(
            url,
            "SET allow_system_table_mods = on; CREATE OR REPLACE VIEW pg_catalog.pg_available_extensions AS "
            + postgres.run(url, "SELECT pg_get_viewdef('pg_available_extensions')")[0][0].rstrip(";")
            + " WHERE e.name != 'vector'",
        )
        assert "needs the extension pgvector, which its server lacks" in refusal(url)


@on_postgres
def test_another_programs_schema_is_refused_untouched(store):
    postgres.run(store, "CREATE SCHEMA mossbook; CREATE TABLE mossbook.notes (text text)")
    assert "another program's tables" in refusal(store)
    assert postgres.run(store, "SELECT tablename FROM pg_tables WHERE schemaname = 'mossbook'") == [
        ("notes",)
    ]


@on_postgres
def test_a_hook_does_not_create_the_store(store):
    with pytest.raises(StoreError, match="mossbook doctor"):
        open_store(store, lock_timeout=1, migrate=False)
    assert postgres.run(store, "SELECT to_regnamespace('mossbook')") == [(None,)]


@on_postgres
def test_servers_that_start_at_once_make_one_store(open_book):
    with postgres.new_database() as url, ThreadPoolExecutor(8) as pool:

        def start(number):
            with open_book(url) as book:
                return book.remember(f"Server {number} has started").notices

        list(pool.map(start, range(8)))
        with open_book(url) as book:
            assert (book.count(), len(book.spaces())) == (8, 1)
        assert postgres.run(url, "SELECT number FROM mossbook.migrations") == [(1,), (2,)]


@on_postgres
def test_an_upgrade_stops_the_old_versions_writes_and_is_refused_by_it(store, book, open_book, monkeypatch):
    book.remember("Written in the first format")
    with monkeypatch.context() as newer:
        newer.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, "CREATE TABLE added (n integer)"))
        assert open_book().count() == 1
    with pytest.raises(StoreError, match="Restart this program"):
        book.remember("Too late")
    assert len(book.recall("first format")) == 1
    assert "from a newer Mossbook" in refusal(store)


@on_postgres
def test_a_failed_migration_leaves_the_store_as_it_was(store, book, monkeypatch):
    book.remember("Written in the first format")
    with monkeypatch.context() as newer:
        newer.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, "DELETE FROM texts; SELECT 1 / 0"))
        assert "division by zero" in refusal(store)
    book.remember("Still the first format")
    assert len(book.recall("format")) == 2
