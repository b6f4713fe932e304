"""Calls that never repeat stay under the size limit, and what matters most is dropped last."""

import sys

import pytest
from driving import cutape_json, function_counts, query, record
from fake.minimal.scripting import (
    JOB,
    SCALE,
    Running,
    gaps,
    recording,
    round_counts,
    scale_count,
    vendor_files,
)

SMALL = ["--max-size", "1M"]


def kept(trace, status):
    """The numbers of the distinct calls that the trace holds with that status, in order."""
    sql = """SELECT CAST(n.value AS INTEGER) FROM calls
             JOIN arguments n ON (n.call, n.path) = (calls.call, 'n')
             WHERE status = ? ORDER BY 1"""
    return [number for (number,) in query(trace, sql, f"CUBLAS_STATUS_{status}")]


def dropped(trace):
    return query(trace, "SELECT dropped_calls, dropped_probes, dropped_failures FROM process")[0]


def fullest_trace(trace, size, *command):
    """Reads a job at each of its pauses, and returns the largest that the trace and the journal got."""
    largest = 0
    with Running(*recording(trace, "--max-size", size), *command) as job:
        while job.line().startswith("ready"):
            cutape_json("fold", trace)
            journals = trace.with_name(trace.name + ".journals").iterdir()
            largest = max(largest, trace.stat().st_size, sum(file.stat().st_size for file in journals))
            job.resume()
        assert job.wait() == 0
    return largest


@pytest.mark.parametrize(("size", "burst"), [(1_000_000, 130), (4_000_000, 600)])
@pytest.mark.parametrize("step", ["distinct", "fail", "probe"])
def test_journal_and_trace_stay_under_the_limit(tmp_path, size, burst, step):
    trace = tmp_path / "t.db"
    assert fullest_trace(trace, size, JOB, "crowd=8", *[f"{step}={burst}", "pause"] * 12) <= size
    assert scale_count(trace) == 40 + 12 * burst
    assert sum(dropped(trace)) > 0


@pytest.mark.parametrize("length", [4, 60])
def test_new_shapes_stay_under_the_limit(tmp_path, length):
    """A long array takes several times the room in a trace that it does in a journal."""
    script = """
import ctypes, sys
cudnn, tensor = ctypes.CDLL(sys.argv[1]), ctypes.c_void_p()
length = int(sys.argv[2])
TENSOR, DIMENSIONS, INT64 = 17, 902, 3
cudnn.cudnnBackendCreateDescriptor(TENSOR, ctypes.byref(tensor))
for n in range(1, 2001):
    sizes = (ctypes.c_int64 * length)(*[2**40 + n] * length)
    cudnn.cudnnBackendSetAttribute(tensor, DIMENSIONS, INT64, ctypes.c_int64(length), sizes)
    if n % 130 == 0:
        input("ready\\n")
"""
    trace = tmp_path / "t.db"
    command = [sys.executable, "-c", script, vendor_files()["cudnn"], length]
    assert fullest_trace(trace, 1_000_000, *command) <= 1_000_000
    assert function_counts(trace)["cudnnBackendSetAttribute"] == 2000
    [(held,)] = query(trace, "SELECT count(*) FROM calls")
    assert held + sum(dropped(trace)) == 2001


def test_old_events_go_first(tmp_path):
    trace = tmp_path / "t.db"
    record(trace, JOB, "probe=5", "distinct=5", "repeat=100000", flags=SMALL)
    [(events,)] = query(trace, "SELECT count(*) FROM event")
    assert query(trace, "SELECT dropped_events FROM process") == [(100010 - events,)]
    assert events < 1000
    assert dropped(trace) == (0, 0, 0)


def test_routine_failures_go_before_successes(tmp_path):
    trace = tmp_path / "t.db"
    record(trace, JOB, "distinct=50", "probe=5000", flags=SMALL)
    assert kept(trace, "SUCCESS") == list(range(1, 51))
    assert dropped(trace) == (0, 5000 - len(kept(trace, "NOT_SUPPORTED")), 0)
    assert dropped(trace)[1] > 0


def test_the_least_recently_used_successes_go_before_real_failures(tmp_path):
    trace = tmp_path / "t.db"
    record(trace, JOB, "fail=20", *["repeat", "distinct=50"] * 100, flags=SMALL)
    assert kept(trace, "EXECUTION_FAILED") == list(range(1, 21))
    repeated, oldest, *others = kept(trace, "SUCCESS")
    assert (repeated, others) == (1, list(range(oldest + 1, 5021)))
    assert query(trace, "SELECT max(count) FROM calls") == [(100,)]
    assert dropped(trace) == (oldest - 21, 0, 0)
    assert f"{oldest - 21} successful calls" in cutape_json("fold", trace)["gaps"][0]


def test_the_first_and_latest_failures_survive(tmp_path):
    trace = tmp_path / "t.db"
    record(trace, JOB, "fail=5000", "distinct=5000", flags=SMALL)
    failures = kept(trace, "EXECUTION_FAILED")
    assert (failures[0], failures[-1]) == (1, 5000)
    assert dropped(trace)[2] == 5000 - len(failures) > 0
    assert scale_count(trace) == 10000


def test_a_call_in_flight_survives(tmp_path):
    trace = tmp_path / "t.db"
    # The outer call is a repeat, and stays open while the other threads fill the journal many times.
    record(trace, JOB, "inside", "repeat", "inside", "threads-then-kill=500", flags=SMALL)
    sql = "SELECT value FROM calls JOIN arguments USING (call) WHERE status IS NULL AND path = 'alpha'"
    assert query(trace, sql) == [("42",)]
    assert dropped(trace)[0] > 0


def test_counts_stay_exact_while_threads_compact(tmp_path):
    record(tmp_path / "t.db", JOB, "threads=1000", flags=SMALL)
    assert function_counts(tmp_path / "t.db") == round_counts(8000)


@pytest.mark.parametrize("end", ["exit=0", "raise=9"])
def test_keep_all_keeps_every_event(tmp_path, end):
    trace = tmp_path / "t.db"
    steps = ["repeat=20000", "fail=500", "threads=200", "brief-threads=50", end]
    record(trace, JOB, *steps, flags=[*SMALL, "--keep", "all"])
    counts = {**round_counts(1800), SCALE: 29500}
    assert function_counts(trace) == counts
    assert dict(query(trace, "SELECT type, count(*) FROM event JOIN node ON id = call GROUP BY 1")) == counts
    assert (dropped(trace), gaps(trace)) == ((0, 0, 0), [])
