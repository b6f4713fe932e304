"""bisect, and replays on several releases, with faults planted in some releases of the fake cuDNN."""

import shutil
import tarfile

import pytest
from driving import cutape, cutape_json, query
from scenarios.releases.wheels import CLASSIC, GRAPH, with_wheels
from scenarios.round_trip.fake_job import FAKES, job
from traces.fixtures import NO_GPU, fixture

FUNCTION = "cudnnConvolutionForward"


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


def bisected(trace, wheels, cache, fault, *flags):
    return cutape_json("bisect", trace, *flags, env=with_wheels(wheels, cache, FAKE_FAULT=fault))


def ends_of(answer):
    return [answer[key] and answer[key][2:4] for key in ("last_good", "first_bad", "first_fixed")]


def test_both_ends_are_found_with_few_downloads(wheels, tmp_path):
    answer = bisected(
        job(tmp_path, CLASSIC).trace, wheels, tmp_path, f"{FUNCTION}=nan:version>91200:version<92400"
    )
    assert ends_of(answer) == ["12", "13", "24"]
    assert len(list(tmp_path.glob("releases/*.7"))) <= 8
    assert "were not tried, and a fault can come and go" in answer["conclusions"][-1]


@pytest.mark.parametrize(
    ("fault", "flags", "ends", "words"),
    [
        ("", [], [None, None, None], "no release that was tried is bad"),
        (f"{FUNCTION}=wrong", [], [None, "10", None], "not fixed in 9.26.0"),
        (f"{FUNCTION}=crash:version>92100", [], ["21", "22", None], "last good 9.21.0"),
        (
            f"{FUNCTION}=3000:version<91400,{FUNCTION}=nan:version<92000",
            [],
            [None, "14", "20"],
            "no older one",
        ),
        (
            f"{FUNCTION}=3000:version=91500,{FUNCTION}=nan:version>91400",
            [],
            ["14", "16", None],
            "first bad 9.16",
        ),
        (
            f"{FUNCTION}=nan:version=91200",
            ["--good", "9.11", "--bad", "cudnn==9.12"],
            ["11", "12", "13"],
            "fixed",
        ),
        (
            f"{FUNCTION}=nan:version=91200,{FUNCTION}=nan:version=91900",
            ["--every"],
            ["11", "12", "20"],
            "comes and goes",
        ),
        (f"{FUNCTION}=slow:version>92200", ["--slower", 500], ["22", "23", None], "first bad 9.23.0"),
    ],
    ids=[
        "healthy",
        "always",
        "after the job's",
        "old ones decline",
        "one declines",
        "given",
        "twice",
        "slower",
    ],
)
def test_other_histories(fault, flags, ends, words, wheels, cache, tmp_path):
    answer = bisected(job(tmp_path, CLASSIC).trace, wheels, cache, fault, *flags)
    assert (ends_of(answer), words in " ".join(answer["conclusions"])) == (ends, True), answer["conclusions"]
    assert bool(answer["skipped"]) == ("3000" in fault)


def test_a_fault_that_is_no_longer_chosen_is_not_called_fixed(wheels, cache, tmp_path):
    trace = job(tmp_path, f"{GRAPH} engine=5").trace
    fault = "cudnnBackendExecute=nan:engine=5,cudnnBackendExecute=nan:version<92600"
    answer = bisected(trace, wheels, cache, fault)
    assert (answer["first_fixed"], "in 9.26.0 the fault is still there" in answer["conclusions"][2]) == (
        None,
        True,
    )


def test_without_a_gpu_nothing_is_fetched(wheels, tmp_path):
    result = cutape(
        "bisect", job(tmp_path, CLASSIC).trace, env=with_wheels(wheels, tmp_path, FAKE_NO_GPU="1")
    )
    assert (result.returncode, (tmp_path / "releases").exists()) == (3, False)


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
    trace = job(tmp_path, *trials, *[GRAPH] * steps).trace
    answer = cutape_json("replay", trace, "--all", env={"LD_LIBRARY_PATH": FAKES})
    assert len(answer["skipped"]) == skipped


def test_what_remains_of_a_job_that_xla_tuned_is_its_step(tmp_path):
    """XLA timed cuBLASLt on three products, and kept its own kernel for each."""
    answer = cutape_json("replay", fixture("jax_convnet", tmp_path), "--all", env=NO_GPU)
    assert [each["summary"] for each in answer["trials"] if "matmul bf16" in each["summary"]] == []
    kept = {each["summary"].split(" bf16")[0]: each["count"] for each in answer["trials"] if each["count"] > 2}
    assert kept == {"conv fwd": 9, "conv wgrad": 11}


def summary_of(trace, env, *flags):
    bundle = trace.with_suffix(".tar.gz")
    cutape_json("bundle", trace, "-o", bundle, *flags, env=env)
    with tarfile.open(bundle) as archive:
        return (
            archive.extractfile(next(name for name in archive.getnames() if name.endswith("SUMMARY.md")))
            .read()
            .decode()
        )


def test_an_investigation_tells_the_whole_story_and_a_shrunk_call_is_not_the_job_s(wheels, tmp_path):
    trace = job(tmp_path, CLASSIC).trace
    env = with_wheels(wheels, tmp_path, FAKE_FAULT=f"{FUNCTION}=nan:algo=1:version<92400")
    cutape_json("fetch", "cudnn==9.24", "--for", trace, env=env)
    summary = summary_of(trace, env, "--investigate")
    wanted = [
        "x[1,2,4,4]",
        "in the job",
        "smallest: conv fwd fp32 x[1,1,1,1]",
        "non-finite on synthetic data",
        "candidates, non-finite: algo 1",
        "avoid algo 1",
        "release 9.19.0: fails",
        "release 9.24.0: passes",
    ]
    assert ([each for each in wanted if each not in summary], str(tmp_path) in summary) == ([], False), (
        summary
    )
    cutape_json("minimize", trace, "-o", tmp_path / "small.db", env=env)
    summary = summary_of(tmp_path / "small.db", env)
    assert ("in the job:" in summary, "may have made" in summary) == (False, True)


def test_a_release_with_another_fault_is_skipped(wheels, cache, tmp_path):
    fault = f"{FUNCTION}=crash:version=92600,{FUNCTION}=nan:version<92400"
    answer = bisected(job(tmp_path, CLASSIC).trace, wheels, cache, fault)
    assert (answer["first_fixed"], answer["skipped"]) == ("9.24.0", ["9.26.0"])


@pytest.mark.parametrize(
    ("until", "words"),
    [
        (":version<92400", None),
        (":version<92600", "is not fixed in 9.24.0 and passes in 9.26.0"),
        ("", "is not fixed in 9.24.0 and is not fixed in 9.26.0"),
    ],
)
def test_a_fix_is_not_taken_for_that_of_the_job_s_other_fault(until, words, wheels, cache, tmp_path):
    fault = f"{FUNCTION}=nan:version<92400,cudnnBackendExecute=nan{until}"
    trace = job(tmp_path, CLASSIC, GRAPH, flags=["--watch"], FAKE_FAULT=fault).trace
    answer = bisected(trace, wheels, cache, fault)
    assert (answer["first_fixed"], answer["other_faults"][0]["release"]) == ("9.24.0", "9.24.0")
    assert [words in line for line in answer["conclusions"] if "another" in line] == [True] * bool(words)


CAVEATS = (
    "could not be judged",
    "says nothing",
    "own arguments",
    "no longer takes",
    "at hand",
    "no more were",
    "no longer chosen",
    "comes and goes",
)


def caveats_of(answer):
    return [words for words in CAVEATS if any(words in line for line in answer["conclusions"])]


@pytest.mark.parametrize(
    ("call", "in_job", "here", "caveats"),
    [
        (CLASSIC, "", f"{FUNCTION}=nan:version<92400", []),
        (CLASSIC, "", "", []),
        (CLASSIC, "", f"{FUNCTION}=nan:version<92000,{FUNCTION}=3000:version=92000", ["could not be judged"]),
        (CLASSIC, f"{FUNCTION}=5000", "", ["says nothing"]),
        (f"{CLASSIC} w_dims=2,3,3,3", f"{FUNCTION}=2000", f"{FUNCTION}=2000", ["own arguments"]),
        (
            f"{GRAPH} engine=5",
            "",
            "cudnnBackendExecute=nan:engine=5:version<92400,cudnnBackendExecute=3000:engine=5:version>92300",
            ["no longer takes"],
        ),
    ],
    ids=["fixed", "healthy", "skipped", "not reproduced", "the job's mistake", "engine gone"],
)
def test_a_conclusion_says_what_it_cannot_show(call, in_job, here, caveats, wheels, cache, tmp_path):
    assert caveats_of(bisected(job(tmp_path, call, FAKE_FAULT=in_job).trace, wheels, cache, here)) == caveats


def test_with_no_index_the_conclusion_is_about_the_cache(wheels, tmp_path):
    trace = job(tmp_path, CLASSIC).trace
    cutape_json("fetch", "cudnn==9.26", "--for", trace, env=with_wheels(wheels, tmp_path))
    answer = bisected(trace, tmp_path, tmp_path, f"{FUNCTION}=nan:version<92200")
    assert (answer["first_fixed"], caveats_of(answer)) == ("9.26.0", ["at hand"])


def test_a_failed_download_loses_no_trial(wheels, tmp_path):
    broken = shutil.copytree(wheels, tmp_path / "wheels")
    for wheel in broken.glob("*-9.2[0-5].*"):
        wheel.write_text("cut short")
    answer = bisected(job(tmp_path, CLASSIC).trace, broken, tmp_path, f"{FUNCTION}=nan:version<92200")
    assert (answer["first_fixed"], caveats_of(answer)) == ("9.26.0", ["could not be judged", "no more were"])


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


def test_a_faulty_call_that_diagnose_leaves_out_is_tried_too(wheels, cache, tmp_path):
    fault = f"{FUNCTION}=nan:version<92400,{FUNCTION}=nan:algo=5"
    calls = [f"{CLASSIC} algo={number} x_holds=1 w_holds=1 y_holds=0" for number in (0, 1, 2, 4, 5)]
    trace = job(tmp_path, *calls, flags=["--capture", "*"], FAKE_FAULT=fault).trace
    assert len(cutape_json("diagnose", trace)["findings"]) == 3
    (line,) = (each for each in bisected(trace, wheels, cache, fault)["conclusions"] if "another" in each)
    assert ("algo 5" in line, "not fixed in 9.26.0" in line) == (True, True)


@pytest.mark.parametrize(("release", "fidelity"), [("9.19", "exact"), ("9.26", "substituted")])
def test_a_crash_while_choosing_is_not_laid_on_the_job_s_engine(release, fidelity, wheels, cache, tmp_path):
    env = with_wheels(wheels, cache, FAKE_FAULT="cudnnBackendFinalize=crash")
    trace = job(tmp_path, GRAPH).trace
    (trial,) = cutape_json("replay", trace, "--libs", f"cudnn=={release}", env=env)["trials"]
    assert (trial["verdict"], trial["fidelity"], "engine" in trial) == (
        "crashed",
        fidelity,
        fidelity == "exact",
    )
