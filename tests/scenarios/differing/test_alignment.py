"""diff pairs the calls of runs that are not alike call for call, and says what it could not compare."""

import contextlib
import re
import sqlite3
import sys

import pytest
from driving import cutape, cutape_json, record
from scenarios.differing.comparing import FRESH, both_runs, diff_text, divergence_of, one_run, outline
from scenarios.differing.test_causes import EXTENDED, SPOIL
from scenarios.watch.watching import training

TUNED = "for algo in ((1, 2, 3, 2) if BAD else (3, 2, 2)): extended(algo)\n"
THREADS = """
def work(n):
    for step in range(5): gemm(fill(memory(), n, step), fill(memory(), 1), memory())
for n in (2, 1) if BAD else (1, 2): in_thread(lambda: work(n))
"""
POOL = """
lanes = [made(cublas.cublasCreate_v2) for _ in range(2)]
for handle in lanes: cublas.cublasSetStream_v2(handle, stream())
for lane, n in ((1, 3), (0, 1), (0, 2)) if BAD else ((1, 2), (0, 1), (1, 3)):
    gemm(fill(memory(), n), fill(memory(), 1), memory(), handle=lanes[lane])
"""
WRAPPED = """
if BAD:
    outer = Module(); outer.module = outer.forward = net
    net.step = lambda: (outer(), backward(net.run_backward))
"""
EXTRAS = {
    "warm-up": "for _ in range(3 * BAD): product(fill(A, 9), fill(B, 9), C)\n",
    "warm-up of the model": "for _ in range(3 * (not BAD)): fill(net.batch, 77); net()\n",
    "different warm-ups": "gemm(n=2 + BAD)\n",
    "autotuning": EXTENDED + TUNED,
    "threads": THREADS,
    "warm-up after other work": "gemm(n=3); BAD and product(fill(A, 9), B, C); product(fill(A, 8), B, C)\n",
    "timing of one call": "gemm(n=3)\nfor _ in range(5 * BAD): gemm(n=2)\n",
    "wrapped model": WRAPPED,
    "threads that share their work": POOL,
}


@pytest.mark.parametrize("extra", EXTRAS)
def test_what_only_one_run_does_is_no_divergence(extra, tmp_path):
    assert (
        divergence_of(tmp_path, EXTRAS[extra] + training(9, FRESH), FAKE_FAULT="cublasGemmEx=wrong:algo=1")
        is None
    )


@pytest.mark.parametrize("extra", EXTRAS)
def test_and_hides_none(extra, tmp_path):
    first = divergence_of(tmp_path, EXTRAS[extra] + training(9, FRESH, SPOIL))
    assert outline(first) == (
        "input",
        "B",
        "layers.1",
        "forward",
        10 if extra == "warm-up of the model" else 7,
    )


@pytest.mark.parametrize("winner", [2, 3])
def test_another_winner_of_autotuning_is_an_algorithm(winner, tmp_path):
    script = EXTENDED + f"for algo in (1, 1, 2, 2, 3, 3, {winner} if BAD else 1): extended(algo)"
    first = divergence_of(tmp_path, script, FAKE_FAULT=f"cublasGemmEx=wrong:algo={winner}")
    assert (first["cause"], first["capture"]["good"] != first["capture"]["bad"]) == ("algorithm", True)


@pytest.mark.parametrize("spoilt", [7, 0])
def test_a_killed_run_is_compared_as_far_as_it_got(spoilt, tmp_path):
    kill = "if BAD and step == 9: os.kill(os.getpid(), 9)"
    runs = both_runs(tmp_path, training(20, FRESH, SPOIL.replace("7", str(spoilt)), kill))
    first = cutape_json("diff", *runs)["divergence"]
    assert (first["iteration"] if first else 0) == spoilt
    assert re.search("of 72 calls were compared.* the bad run .*SIGKILL.*up to then", diff_text(*runs))


def test_different_jobs_are_said_to_have_nothing_in_common(tmp_path):
    assert "no call in common" in diff_text(*both_runs(tmp_path, "gemm(n=2 + BAD)"))


def test_ranks_are_paired_and_the_first_to_differ_is_named(tmp_path):
    spoil = "layers[1].before = lambda x: BAD and step == 7 - rank and fill(x, 5)"
    body = (
        "rank = int(os.environ['RANK'])\nfor _ in range(40 * rank): product(*layers[0].gradients, memory())\n"
        + training(9, FRESH, spoil)
    )
    script = f"""
import subprocess
start = f"import sys; sys.path = {{sys.path!r}}; from network import *; import os; BAD = {{BAD}}\\n"
for rank in range(3) if BAD else (1, 0):
    os.environ.update(RANK=str(rank), WORLD_SIZE="3")
    subprocess.run([sys.executable, "-c", start + {body!r}])
"""
    answer = cutape_json("diff", *both_runs(tmp_path, script))
    assert (answer["divergence"]["iteration"], "rank 1" in answer["divergence"]["process"]) == (6, True)
    assert "only the bad run has rank 2, which could not be compared" in answer["compared"]


def test_a_damaged_log_is_bad_input(tmp_path):
    trace = one_run(tmp_path, "good", training(3, FRESH))
    with contextlib.closing(sqlite3.connect(trace)) as database, database:
        database.execute("DELETE FROM chunk")
    result = cutape("diff", trace, trace)
    assert (result.returncode, "damaged" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    "flags", [["--fingerprint-limit", "lots"], ["--fingerprint-from", "-1"]], ids=" ".join
)
def test_bad_options_are_refused_before_the_job_runs(flags, tmp_path):
    result = record(
        tmp_path / "job.db", sys.executable, "-c", "print('ran')", flags=["--fingerprint", *flags]
    )
    assert (result.returncode != 0, result.stdout, flags[0] in result.stderr) == (True, "", True)


@pytest.mark.parametrize(
    "line",
    ["if not BAD or step < 5: gemm()", "if BAD and step == 5: continue", "if BAD and step == 5: gemm()"],
)
def test_calls_of_one_run_in_the_middle_are_a_sequence_though_no_value_differs(line, tmp_path):
    first = divergence_of(tmp_path, training(9, FRESH, line))
    assert (first["cause"], "backward, iteration 4" in first["evidence"][-1]) == ("sequence", True)


def test_a_longer_run_is_no_divergence(tmp_path):
    runs = both_runs(tmp_path, training(9, FRESH, "if step == 9 and not BAD: break"))
    assert cutape_json("diff", *runs)["divergence"] is None
    assert "the bad run has 9 calls that the other lacks, first cublasSgemm" in diff_text(*runs)


def test_a_warm_up_is_not_blamed_for_other_weights(tmp_path):
    script = "if BAD: gemm(n=2); fill(layers[0].weight, 1)\n" + training(3, FRESH)
    assert outline(divergence_of(tmp_path, script)) == ("input", "A", "layers.0", "forward", 1)


def test_the_same_overflow_after_a_warm_up_is_no_difference(tmp_path):
    script = EXTRAS["warm-up of the model"] + training(5, FRESH, "if step == 3: fill(layers[1].weight, HUGE)")
    answer = cutape_json("diff", *both_runs(tmp_path, script, flags=["--watch"]))
    assert (answer["divergence"], answer["damage"], "both runs have" in answer["compared"][0]) == (
        None,
        [],
        True,
    )


@pytest.mark.parametrize(
    "warm_up",
    [
        "for _ in range(3 * BAD): fill(net.batch, 1, 2, 3); net()",
        "for _ in range(2 * BAD): fill(net.batch, 1, 2, 3); fill(net.gradient, 1, 1); net.step()",
        "for _ in range(3 + 2 * BAD): fill(net.batch, 77); net()",
    ],
    ids=["on the first batch", "whole steps", "longer"],
)
def test_a_warm_up_on_inputs_that_both_runs_have_is_no_divergence(warm_up, tmp_path):
    assert divergence_of(tmp_path, f"{warm_up}\n{training(9, FRESH)}") is None


@pytest.mark.parametrize(
    ("batch", "iteration"),
    [("21 - step if BAD else step", 2), ("5 if BAD and step == 4 else 1", 5)],
    ids=["order", "value"],
)
def test_one_pass_on_another_thread_lets_no_step_overtake_another(batch, iteration, tmp_path):
    script = f"in_thread(net)\nfor step in range(1, 21): fill(net.batch, {batch}); net()"
    assert outline(divergence_of(tmp_path, script)) == ("input", "B", "layers.0", "forward", iteration)


def test_two_algorithms_in_each_step_are_not_autotuning(tmp_path):
    script = EXTENDED + "for step in range(5): extended(1); extended(2); gemm(n=2)"
    first = divergence_of(tmp_path, script, FAKE_FAULT="cublasGemmEx=wrong:algo=2")
    assert (first["cause"], first["iteration"], "algo 2" in first["summary"]) == ("nondeterministic", 1, True)


def test_the_last_extra_call_ahead_of_a_difference_is_named(tmp_path):
    extras = "if BAD and step == 2: gemm(n=2)", "if BAD and step == 4: axpy(fill(A, 1), layers[1].weight)"
    first = divergence_of(tmp_path, training(9, FRESH, *extras))
    assert outline(first) == ("input", "A", "layers.1", "forward", 4)
    assert first["evidence"][-2].startswith("before it, only the bad run made cublasSaxpy")


def test_a_call_that_failed_is_not_said_merely_to_be_missing(tmp_path):
    first = divergence_of(tmp_path, "gemm(); gemm(n=2); gemm(n=3)", FAKE_FAULT="cublasSgemm_v2=13:m=2")
    assert first["evidence"][0].endswith("in the other, that call has failed")


def workers(count, start, variables):
    body = f"import time; {start}; from network import *\n" + training(4, "fill(net.batch, step, number)")
    return f"""
import subprocess
start = f"import sys; sys.path = {{sys.path!r}}; BAD = {{BAD}}; number = "
children = [
    subprocess.Popen([sys.executable, "-c", f"{{start}}{{number}}\\n" + {body!r}],
                     env=os.environ | ({variables}))
    for number in range({count})
]
assert not any(each.wait() for each in children)
"""


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (workers(2, "time.sleep(1.5 * (number == BAD))", {}), "paired in the order of their start"),
        (
            workers("1 + BAD", "pass", "dict(RANK=str(number), WORLD_SIZE='2') if BAD else {}"),
            "only the bad run has rank 1",
        ),
    ],
    ids=["a race to the first call", "one against two"],
)
def test_workers_without_ranks_are_paired(script, words, tmp_path):
    runs = both_runs(tmp_path, script)
    text = diff_text(*runs)
    assert (cutape_json("diff", *runs)["divergence"], words in text, "none differ" in text) == (
        None,
        True,
        True,
    )


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (
            "if BAD: os.kill(os.getpid(), 9)\ngemm()",
            "the bad run made no computation, and was ended by SIGKILL",
        ),
        ("gemm()\nif BAD: sys.exit(3)\ngemm()", "the bad run exited with 3, so only its calls up to then"),
    ],
    ids=["killed", "failed"],
)
def test_an_early_end_is_named(script, words, tmp_path):
    text = diff_text(*both_runs(tmp_path, script))
    assert (words in text, "--fingerprint" in text) == (True, False), text


def test_captures_of_other_steps_do_not_overrule_the_fingerprints(tmp_path):
    script = EXTRAS["warm-up of the model"] + training(9, FRESH)
    answer = cutape_json(
        "diff", *both_runs(tmp_path, script, flags=["--fingerprint", "--capture", "cublasSgemm*"])
    )
    assert (answer["divergence"], answer["tensors"]) == (None, [])


def test_a_launch_s_capture_is_not_set_against_an_eager_call_s(tmp_path):
    script = """
for step in range(9 * BAD): product(fill(A, 9 + step), B, C)
net(); launch = captured(net)
for step in range(1, 10): fill(layers[1].output, step + (BAD and step == 2)); launch()
"""
    wanted = divergence_of(tmp_path, script)["capture"]
    (tmp_path / "again").mkdir()
    runs = (one_run(tmp_path / "again", name, script, ["--capture", wanted[name]]) for name in wanted)
    assert [each["tensor"] for each in cutape_json("diff", *runs)["tensors"]] == ["C"]
