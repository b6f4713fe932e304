"""Bad input gives one line that names the cause, exit code 2, and no change on disk.

Too little GPU memory and a worker that crashes or hangs need the fake libraries: see test_replay_verdicts.py.
"""

import contextlib
import os
import sqlite3

import pytest
from driving import CUTAPE, cutape, query, record, run
from traces.fixtures import NO_GPU, fixture


@pytest.fixture
def trace(tmp_path):
    return fixture("legacy_conv_6", tmp_path)


def assert_refused(result, *words, code=2):
    assert (result.returncode, result.stdout) == (code, "")
    (line,) = result.stderr.splitlines()
    assert line.startswith("cutape: ")
    assert [word for word in words if word not in line] == [], line


def execute(path, sql):
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.executescript(sql)


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def make_newer(bad, good):
    bad.write_bytes(good)
    execute(bad, "PRAGMA user_version = 999")


BAD_FILES = {
    "missing": (lambda bad, good: None, "No such file"),
    "empty": (lambda bad, good: bad.touch(), "empty"),
    "text": (lambda bad, good: bad.write_text("I! CuDNN (v91900) function cudnnCreate()\n"), "not a cutape"),
    "other_database": (lambda bad, good: execute(bad, "CREATE TABLE call (id)"), "another program's"),
    "folder": (lambda bad, good: bad.mkdir(), "folder"),
    "pipe": (lambda bad, good: os.mkfifo(bad), "pipe"),
    "newer_format": (make_newer, "format 999"),
    "cut_short": (lambda bad, good: bad.write_bytes(good[: len(good) // 3]), "damaged"),
}


@pytest.mark.parametrize("verb", ["list", "show", "replay", "merge"])
@pytest.mark.parametrize("kind", BAD_FILES)
def test_a_file_that_is_no_usable_trace(kind, verb, trace, tmp_path):
    make, cause = BAD_FILES[kind]
    make(tmp_path / "bad.db", trace.read_bytes())
    before = contents(tmp_path)
    rest = [trace.name, "-o", "merged.db"] if verb == "merge" else []
    assert_refused(cutape(verb, "bad.db", *rest, cwd=tmp_path), "bad.db", cause)
    assert contents(tmp_path) == before


def test_an_edited_argument_is_not_replayed_under_the_old_id(trace):
    execute(trace, "UPDATE field SET bytes = x'07000000' WHERE name = 'n'")
    assert_refused(cutape("replay", trace), "damaged", "does not match its id")


@pytest.mark.parametrize("verb", ["show", "replay"])
@pytest.mark.parametrize("call", ["ffffffffffff", "convolution", "%"])
def test_an_unknown_call(verb, call, trace):
    assert_refused(cutape(verb, trace, call), f"no call '{call}'")


@pytest.mark.parametrize("verb", ["show", "replay"])
def test_an_ambiguous_call(verb, tmp_path):
    trace = fixture("fp8_gemm", tmp_path)
    ((prefix, first),) = query(
        trace, "SELECT substr(id, 1, 1), min(id) FROM call GROUP BY 1 HAVING count(*) > 1 LIMIT 1"
    )
    assert_refused(cutape(verb, trace, prefix), f"'{prefix}' is ambiguous", first)


@pytest.mark.parametrize("verb", ["show", "replay"])
def test_a_trace_with_no_call_to_choose(verb, tmp_path):
    assert record(tmp_path / "job.db", "true").returncode == 0
    assert_refused(cutape(verb, tmp_path / "job.db"), "holds no calls")


@pytest.mark.parametrize("output", ["absent/job.db", "legacy_conv_6.db/job.db", "x" * 300])
def test_an_unwritable_output(output, trace, tmp_path):
    before = contents(tmp_path)
    assert_refused(record(output, "touch", "ran", cwd=tmp_path), output)
    assert_refused(cutape("merge", trace, "-o", output, cwd=tmp_path), output)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_full_standard_output(flags, trace):
    assert_refused(run("sh", "-c", '"$@" >/dev/full', "sh", CUTAPE, "list", trace, *flags), "standard output")


@pytest.mark.parametrize(
    ("command", "cause"),
    [("no-such-command", "not found"), ("./no-such-file", ""), ("./legacy_conv_6.db", "Permission denied")],
)
def test_a_command_that_cannot_be_run(command, cause, trace, tmp_path):
    assert_refused(record("job.db", command, cwd=tmp_path), command, cause)
    assert list(tmp_path.iterdir()) == [trace]


def test_an_existing_trace_is_replaced_only_by_force(trace, tmp_path):
    other = fixture("fp8_gemm", tmp_path)
    before = contents(tmp_path)
    assert_refused(record(trace, "touch", tmp_path / "ran"), trace.name, "exists", "--force")
    assert_refused(cutape("merge", other, "-o", trace), trace.name, "exists")
    assert contents(tmp_path) == before
    assert record(trace, "true", flags=["--force"]).returncode == 0
    assert query(trace, "SELECT * FROM calls") == []


def test_force_spares_a_file_that_is_no_trace(tmp_path):
    script = tmp_path / "train.py"
    script.write_text("import torch\n")
    assert_refused(record(script, "true", flags=["--force"]), "will not overwrite", "train.py")
    assert script.read_text() == "import torch\n"


def test_no_gpu_is_exit_3_with_the_number(trace):
    result = cutape("replay", trace, env=NO_GPU)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 3
    assert "needs a GPU, and this machine has 0" in line


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["frobnicate"], "frobnicate"),
        (["list"], "TRACE"),
        (["list", "legacy_conv_6.db", "--frobnicate"], "--frobnicate"),
        (["record", "-o", "job.db"], "COMMAND"),
        (["record", "--keep", "some", "--", "true"], "--keep"),
        (["record", "--max-size", "lots", "--", "true"], "'lots'"),
        (["record", "--max-size", "10k", "--", "true"], "from 1M"),
        (["replay", "legacy_conv_6.db", "e", "--all"], "--all"),
        (["replay", "legacy_conv_6.db", "--timeout", "0"], "--timeout"),
        (["replay", "legacy_conv_6.db", "--libs", "absent"], "absent is not a folder"),
        (["replay", "legacy_conv_6.db", "--libs", "."], "holds no libcudnn"),
        (["merge", "legacy_conv_6.db"], "--output"),
    ],
)
def test_bad_usage(arguments, cause, trace, tmp_path):
    assert_refused(cutape(*arguments, cwd=tmp_path), cause)
    assert list(tmp_path.iterdir()) == [trace]
