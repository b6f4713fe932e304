"""Traces as a stranger might have made them."""

import contextlib
import sqlite3

HOSTILE = (
    '</script><img src=x onerror=alert(1)>"\\\n#include <planted>\n```\n# planted\n\x1b[2J*/ $(planted) ??/'
)


def edit(trace, sql, *values):
    with contextlib.closing(sqlite3.connect(trace, isolation_level=None)) as db:
        db.execute("PRAGMA writable_schema = ON")
        db.execute(sql, values)
    return trace


def with_hostile_text(trace):
    for table, column in [
        ("call", "summary"),
        ("outcome", "message"),
        ("library", "path"),
        ("library", "version"),
        ("gpu", "name"),
        ("process", "command"),
        ("symbol", "function"),
    ]:
        edit(trace, f"UPDATE {table} SET {column} = ?", HOSTILE)
    return edit(
        trace, "INSERT INTO environment SELECT id, 'CUBLAS_WORKSPACE_CONFIG', ? FROM process", HOSTILE
    )
