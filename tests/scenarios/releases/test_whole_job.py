"""replay --all: which calls count, and a column for each release."""

import shutil

import pytest
from driving import cutape, cutape_json, query
from scenarios.releases.wheels import CLASSIC, FUNCTION, GRAPH, with_wheels
from scenarios.round_trip.fake_job import FAKES, job
from traces.fixtures import NO_GPU, fixture


def test_each_release_has_a_column_and_a_conclusion(wheels, cache, tmp_path):
    trace = job(tmp_path, CLASSIC, CLASSIC, GRAPH).trace
    env = with_wheels(
        wheels, cache, FAKE_FAULT=f"{FUNCTION}=slow:version=92600,cudnnBackendExecute=wrong:version=92600"
    )
    arguments = "replay", trace, "--all", "--check", "--libs", FAKES, "--libs", "cudnn==9.26"
    classic, _, slow, wrong = cutape_json(*arguments, env=env)["trials"]
    assert (classic["count"], classic["total_us"]) == (2, 2 * classic["gpu_us"])
    assert classic["tflops"] == pytest.approx(2 * 32 * 18 / classic["gpu_us"] / 1e6)
    assert (slow["change"], slow["bits_changed"], wrong["verdict"], wrong["bits_changed"]) == (
        "slower",
        False,
        "wrong-result",
        True,
    )
    result = cutape(*arguments, env=env)
    assert result.returncode == 1
    assert result.stdout.splitlines()[-1].startswith("9.26.0: 1 of 2 calls pass, ")


@pytest.mark.parametrize("is_tuned", [True, False])
def test_candidates_that_autotuning_discarded_are_left_out(is_tuned, tmp_path):
    trials = [f"{CLASSIC} algo={number}" for number in (0, 1, 2)]
    trace = job(tmp_path, *trials, *([trials[1]] if is_tuned else trials) * 20).trace
    answer = cutape_json("replay", trace, "--all", env={"LD_LIBRARY_PATH": FAKES})
    assert (len(answer["trials"]), len(answer["skipped"])) == ((1, 2) if is_tuned else (3, 0))


@pytest.mark.parametrize(
    ("algorithms", "steps", "skipped"),
    [("001122", 200, 3), ("001122", 0, 0), ("012", 200, 0), ("012012", 200, 0), ("0011", 200, 0)],
    ids=["timed", "nothing follows", "once each", "in every step", "two"],
)
def test_candidates_are_left_out_where_none_was_kept(algorithms, steps, skipped, tmp_path):
    trials = [f"{CLASSIC} algo={number}" for number in algorithms]
    trace = job(tmp_path, *trials, *[GRAPH] * steps, "sgemm").trace
    answer = cutape_json("replay", trace, "--all", env={"LD_LIBRARY_PATH": FAKES})
    assert len(answer["skipped"]) == skipped


def test_what_remains_of_a_job_that_xla_tuned_is_its_step(tmp_path):
    """XLA timed cuBLASLt on three products, and kept its own kernel for each."""
    answer = cutape_json("replay", fixture("jax_convnet", tmp_path), "--all", env=NO_GPU)
    assert [each["summary"] for each in answer["trials"] if "matmul bf16" in each["summary"]] == []
    kept = {
        each["summary"].split(" bf16")[0]: each["count"] for each in answer["trials"] if each["count"] > 2
    }
    assert kept == {"conv fwd": 9, "conv wgrad": 11}


def test_a_release_that_borrows_a_part_gets_no_column(tmp_path):
    (tmp_path / "half").mkdir()
    shutil.copy(FAKES / "libcudnn.so.9", tmp_path / "half")
    libraries = "--libs", FAKES, "--libs", tmp_path / "half"
    result = cutape("replay", job(tmp_path, GRAPH).trace, "--all", *libraries, env={"LD_LIBRARY_PATH": FAKES})
    assert (result.returncode, "was loaded, which is not in" in result.stderr) == (3, True)


def test_a_call_that_failed_once_counts_in_full(tmp_path):
    trace = job(tmp_path, *[CLASSIC] * 6, FAKE_FAULT=f"{FUNCTION}=5000:third=1").trace
    assert len(query(trace, "SELECT * FROM calls WHERE function = ?", FUNCTION)) == 2
    (trial,) = cutape_json("replay", trace, "--all", env={"LD_LIBRARY_PATH": FAKES})["trials"]
    assert trial["count"] == 6


@pytest.mark.parametrize(
    ("call", "fault", "words", "advises_check"),
    [
        ("sgemm", "", "cudnn==9.26: none of these calls goes to it", False),
        (CLASSIC, f"{FUNCTION}=wrong:version=92600", "9.26.0: the call passes, 1 gives other bits", True),
        (CLASSIC, "", "9.26.0: the call passes, ", False),
    ],
    ids=["another library", "other bits", "healthy"],
)
def test_a_conclusion_says_what_it_rests_on(call, fault, words, advises_check, wheels, cache, tmp_path):
    libraries = "--libs", "cudnn==9.12", "--libs", "cudnn==9.26"
    env = with_wheels(wheels, cache, FAKE_FAULT=fault)
    text = cutape("replay", job(tmp_path, call).trace, "--all", *libraries, env=env).stdout
    assert text.splitlines()[-1].startswith(words), text
    assert ("--check" in text, "the data was synthetic" in text) == (advises_check, True)
