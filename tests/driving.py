"""Runs the built command and reads its traces, for the tests and the benchmarks."""

import contextlib
import json
import os
import pathlib
import sqlite3
import subprocess

ROOT = pathlib.Path(__file__).resolve().parent.parent
BUILD = pathlib.Path(os.environ.get("CUTAPE_BUILD", ROOT / "build")).resolve()
CUTAPE = BUILD / "bin" / "cutape"
SHIM = BUILD / "lib" / "libcutape.so"
PROGRAMS = BUILD / "tests" / "bin"
TRACES = ROOT / "tests" / "traces"


def run(*command, env=None, timeout=120, **options):
    """Runs a command with `env` added to the environment, and keeps its output as text."""
    variables = {**os.environ, **{name: str(value) for name, value in (env or {}).items()}}
    return subprocess.run(
        [str(word) for word in command],
        env=variables,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
        check=False,
        **options,
    )


def cutape(*arguments, **options):
    return run(CUTAPE, *arguments, **options)


def cutape_json(*arguments, **options):
    result = cutape(*arguments, "--json", **options)
    assert result.stdout, result.stderr
    return json.loads(result.stdout)


def record(trace, *command, flags=(), **options):
    return cutape("record", "-o", trace, *flags, "--", *command, **options)


def query(trace, sql, *values):
    with contextlib.closing(
        sqlite3.connect(f"{pathlib.Path(trace).resolve().as_uri()}?mode=ro", uri=True)
    ) as db:
        return db.execute(sql, values).fetchall()


def function_counts(trace):
    return dict(query(trace, "SELECT function, count FROM function_counts"))
