"""The times that replay --all leaves in a trace, as report and diff show them."""

import contextlib
import re
import sqlite3

import pytest
from driving import cutape, cutape_json, query
from scenarios.releases.wheels import CLASSIC, GRAPH, with_wheels
from scenarios.round_trip.fake_job import FAKES, job
from scenarios.sharing.test_report import drawn, section

ON_FAKES = {"LD_LIBRARY_PATH": FAKES}
SLOW_ALGORITHM = ON_FAKES | {"FAKE_FAULT": "cudnnConvolutionForward=slow:algo=2"}


def test_the_report_plots_each_release_of_the_latest_replay(wheels, tmp_path):
    trace = job(tmp_path, CLASSIC, CLASSIC, GRAPH).trace
    cutape_json("replay", trace, "--all", env=ON_FAKES)
    env = with_wheels(wheels, tmp_path, FAKE_FAULT="cudnnConvolutionForward=slow:version=92600")
    answer = cutape_json("replay", trace, "--all", "--libs", FAKES, "--libs", "cudnn==9.26", env=env)
    assert query(trace, "SELECT count(*) FROM timing") == [(4,)]
    plot = section(drawn(trace), "times")
    bars = re.findall(r'class="mark side side(\d)".*? width="([\d.e-]+)"', plot)
    assert [side for side, _ in bars] == ["0", "1", "0", "1"]
    assert float(bars[1][1]) > 2 * float(bars[0][1])
    assert re.search(r"2 \u00d7 [^<]*, slower", plot)
    assert answer["releases"][1]["conclusion"] in plot
    assert plot.count("first choice ran in place of the job's in 1 of") == 1


@pytest.mark.parametrize(
    ("flags", "env"), [([], ON_FAKES), (["--all"], ON_FAKES | {"FAKE_NO_GPU": 1})], ids=["one call", "no GPU"]
)
def test_other_replays_leave_the_trace_alone(flags, env, tmp_path):
    trace = job(tmp_path, CLASSIC).trace
    before = trace.read_bytes()
    assert cutape_json("replay", trace, *flags, env=env)["trials"]
    assert trace.read_bytes() == before


def test_a_bundle_has_no_times_and_takes_none(tmp_path):
    trace, bundle = job(tmp_path, CLASSIC).trace, tmp_path / "fault.tar.gz"
    cutape_json("replay", trace, "--all", env=ON_FAKES)
    cutape_json("bundle", trace, "--cpu", "-o", bundle)
    result = cutape("replay", bundle, "--all", env=ON_FAKES)
    assert (result.returncode, result.stderr, cutape_json("diff", bundle, bundle)["times"]) == (0, "", [])


@pytest.fixture
def two_algorithms(tmp_path):
    for name in "12":
        (tmp_path / name).mkdir()
    return [job(tmp_path / name, *[f"{CLASSIC} algo={name}"] * int(name)).trace for name in "12"]


def test_diff_gives_the_times_of_both_sides(two_algorithms):
    good, bad = two_algorithms
    times = [cutape_json("replay", good, "--all", env=SLOW_ALGORITHM)["trials"][0]["gpu_us"]]
    assert re.findall(r"`cutape replay (\S+) --all`", cutape("diff", good, bad).stdout) == [str(bad)]
    times += [cutape_json("replay", bad, "--all", env=SLOW_ALGORITHM)["trials"][0]["gpu_us"]]
    (pair,) = cutape_json("diff", good, bad)["times"]
    assert [pair["good_us"], pair["bad_us"]] == pytest.approx(times, abs=0.001)
    assert (pair["good_count"], pair["bad_count"]) == (1, 2)
    assert "GPU times, from a replay of each run" in cutape("diff", good, bad).stdout


def test_a_time_on_another_release_is_not_the_run_s(two_algorithms, wheels, tmp_path):
    good, bad = two_algorithms
    cutape_json("replay", good, "--all", env=ON_FAKES)
    cutape_json("replay", bad, "--all", "--libs", "cudnn==9.26", env=with_wheels(wheels, tmp_path))
    assert cutape_json("diff", good, bad)["times"] == []


def test_a_time_on_another_gpu_is_not_the_run_s(two_algorithms):
    good, bad = two_algorithms
    with contextlib.closing(sqlite3.connect(bad)) as database, database:
        database.execute("UPDATE gpu SET name = 'another'")
    for trace in two_algorithms:
        cutape_json("replay", trace, "--all", env=ON_FAKES)
    assert cutape_json("diff", good, bad)["times"] == []


def test_a_read_only_trace_stays_as_it_is(tmp_path):
    trace = job(tmp_path, CLASSIC).trace
    trace.chmod(0o444)
    before = trace.read_bytes()
    result = cutape("replay", trace, "--all", env=ON_FAKES)
    assert (result.returncode, "not kept" in result.stderr, trace.read_bytes()) == (0, True, before)


def test_times_do_not_outlast_a_merge(two_algorithms, tmp_path):
    for trace in two_algorithms:
        cutape_json("replay", trace, "--all", env=ON_FAKES)
    cutape_json("merge", *two_algorithms, "-o", tmp_path / "both.db")
    assert query(tmp_path / "both.db", "SELECT * FROM timing") == []
