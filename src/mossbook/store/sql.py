"""The SQL that both databases run.

It is spelt as SQLite spells it, with that planner's hints: `CROSS JOIN` fixes the order of a join, and
`+column` keeps an index out of use. `postgres.connection` translates. Values are bound, never spliced.
"""

from typing import Any

EACH = "(SELECT value FROM json_each(?))"  # `x IN {EACH}` takes a list of any length

Row = tuple[Any, ...]
Clause = tuple[str, tuple[Any, ...]]  # a condition and its bindings


def all_of(clauses: list[Clause]) -> Clause:
    return " AND ".join(sql for sql, _ in clauses), tuple(each for _, values in clauses for each in values)
