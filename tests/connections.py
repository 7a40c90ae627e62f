"""PostgreSQL connections that outlive a test, as they would behind a session pooler.

A new server process has to read the catalogue, which costs more than the whole of most tests. A connection
is wiped before it is used again. Tests marked `postgres_only`, and other processes, always get new ones.
"""

from collections import defaultdict, deque
from contextlib import contextmanager, suppress

import psycopg
import pytest
from psycopg.pq import ExecStatus, PGconn, TransactionStatus

_MOST_IDLE = 4


@contextmanager
def reused(database):
    """Mossbook's connections to this database."""
    idle, connect = defaultdict(deque), psycopg.connect

    class Reused(psycopg.Connection):
        def close(self):
            if self.pgconn.transaction_status == TransactionStatus.IDLE and len(self.shelf) < _MOST_IDLE:
                kept, self.pgconn = self.pgconn, _no_connection()
                self.shelf.append(kept)
            super().close()

    def connect_again(conninfo="", **options):
        if options.get("dbname") != database:
            return connect(conninfo, **options)
        shelf = idle[frozenset({**options, "connect_timeout": None}.items())]
        if (kept := _wiped(shelf)) is None:
            new = connect(conninfo, **options)
            kept, new.pgconn = new.pgconn, _no_connection()
        connection = Reused(kept)
        connection.shelf, connection.autocommit = shelf, options["autocommit"]
        return connection

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(psycopg, "connect", connect_again)
        patch.setattr(psycopg.Connection, "connect", connect_again)
        yield
    for shelf in idle.values():
        while shelf:
            shelf.pop().finish()


def _no_connection():
    return PGconn.connect_start(b"malformed")


def _wiped(shelf):
    with suppress(IndexError):
        while (kept := shelf.pop()).exec_(b"DISCARD ALL").status != ExecStatus.COMMAND_OK:
            kept.finish()
        return kept
    return None
