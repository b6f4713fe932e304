"""Ranks under mpirun, torchrun and Slurm end in one trace, wherever the shim is put in."""

import concurrent.futures
import functools
import os
import shutil
import socket

import pytest
from driving import SHIM, query, record, run
from fake.minimal.scripting import JOB, recording, scale_count, warnings

RANKS = 3


def mpirun():
    if not shutil.which("mpirun"):
        pytest.skip("mpirun is not installed")
    local = ["--host", f"localhost:{RANKS}", "--mca", "oob_tcp_if_include", "lo"]
    return ["mpirun", "--allow-run-as-root", "--oversubscribe", *local, "-n", RANKS]


def torchrun():
    command = os.environ.get("CUTAPE_TORCHRUN") or shutil.which("torchrun")
    if not command:
        pytest.skip("torchrun is neither in PATH nor named by CUTAPE_TORCHRUN")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    local = ["--master-addr=127.0.0.1", f"--master-port={port}", "--local-addr=127.0.0.1"]
    return [command, *local, f"--nproc-per-node={RANKS}", "--no-python"]


def check_ranks(trace):
    ranks = query(trace, "SELECT rank, host, ending FROM process ORDER BY rank")
    assert ranks == [(rank, socket.gethostname(), "exited") for rank in range(RANKS)]
    assert query(trace, "SELECT count(DISTINCT run) FROM process") == [(1,)]
    assert scale_count(trace) == 10 * RANKS
    assert os.listdir(trace.parent) == [trace.name]


@pytest.mark.parametrize("launcher", [mpirun, torchrun])
@pytest.mark.parametrize("place", ["record outside", "record inside", "preload inside"])
def test_real_launchers(tmp_path, launcher, place):
    trace = tmp_path / "t.db"
    command = {
        "record outside": [*recording(trace), *launcher()],
        "record inside": [*launcher(), *recording(trace)],
        "preload inside": [*launcher(), "env", f"LD_PRELOAD={SHIM}", f"CUTAPE_OUTPUT={trace}"],
    }[place]
    result = run(*command, JOB, "repeat=10")
    assert (result.returncode, result.stdout.count("done")) == (0, RANKS), result.stderr
    assert not warnings(result.stderr)
    check_ranks(trace)


def slurm_task(trace, rank, step=0, flags=()):
    names = {"SLURM_JOB_ID": 77, "SLURM_STEP_ID": step, "SLURM_STEP_NUM_TASKS": RANKS, "SLURM_PROCID": rank}
    result = record(trace, JOB, "repeat=10", env=names, flags=flags)
    print(result.stderr)  # shown if the test fails
    return result.returncode


@pytest.mark.parametrize("at_once", [1, RANKS])
def test_slurm_tasks_share_a_trace_but_steps_do_not(tmp_path, at_once):
    trace = tmp_path / "t.db"
    with concurrent.futures.ThreadPoolExecutor(at_once) as pool:
        assert list(pool.map(lambda rank: slurm_task(trace, rank), range(RANKS))) == [0] * RANKS
        assert slurm_task(trace, 0, step=1) == 2
        check_ranks(trace)
        again = pool.map(lambda rank: slurm_task(trace, rank, step=1, flags=["--force"]), range(RANKS))
        assert list(again) == [0] * RANKS
    check_ranks(trace)
    assert query(trace, "SELECT DISTINCT run FROM process") == [("slurm 77.1",)]


def test_many_tasks_replace_a_trace_together(tmp_path):
    trace = tmp_path / "t.db"
    with concurrent.futures.ThreadPoolExecutor(12) as pool:
        for step in range(6):
            task = functools.partial(slurm_task, trace, step=step, flags=["--force"])
            assert list(pool.map(task, range(12))) == [0] * 12
            assert query(trace, "SELECT run, count(*) FROM process GROUP BY run") == [
                (f"slurm 77.{step}", 12)
            ]


def test_torchruns_rank_beats_that_of_its_slurm_task(tmp_path):
    record(tmp_path / "t.db", JOB, "repeat", env={"SLURM_PROCID": 1, "RANK": 9})
    assert query(tmp_path / "t.db", "SELECT rank FROM process") == [(9,)]
