"""Releases by name: fetched through pip, kept in a cache, and then used with no network."""

import concurrent.futures
import os
import shutil
import signal
import subprocess
import sysconfig
import time
import venv

import pytest
from driving import CUTAPE, PROGRAMS, cutape, cutape_json, record
from scenarios.releases.wheels import CLASSIC, with_wheels
from scenarios.round_trip.fake_job import job
from traces.fixtures import NO_GPU


def cached(env):
    return [each["version"] for each in cutape_json("fetch", env=env)["releases"]]


def test_a_release_is_fetched_once_and_then_works_offline(wheels, tmp_path):
    trace, env = job(tmp_path, CLASSIC).trace, with_wheels(wheels, tmp_path)
    fetched = cutape("fetch", "cudnn==9.24", "--for", trace, env=env)
    assert (fetched.returncode, "fetching nvidia-cudnn-cu13 9.24.0.7" in fetched.stderr) == (0, True), (
        fetched.stderr
    )
    offline = with_wheels(tmp_path / "none", tmp_path)
    for name in ("cudnn==9.24", "cudnn==latest"):
        (trial,) = cutape_json("replay", trace, "--all", "--libs", name, env=offline)["trials"]
        assert (trial["verdict"], trial["library_version"]) == ("passed", "9.24.0")
    result = cutape(
        "replay", trace, "--libs", "cudnn==9.25", env=with_wheels(tmp_path / "none", tmp_path / "other")
    )
    assert (result.returncode, "cutape fetch" in result.stderr) == (3, True)


@pytest.mark.parametrize("setting", [{"PIP_QUIET": "2"}, {"PIP_PREFIX": "/nowhere"}, {}], ids=str)
def test_pip_is_found_on_pythonpath_and_not_in_the_current_folder(setting, wheels, tmp_path, monkeypatch):
    venv.create(tmp_path / "bare")
    (tmp_path / "pip.py").write_text("raise SystemExit('not pip')")
    monkeypatch.chdir(tmp_path)
    env = with_wheels(wheels, tmp_path, PYTHONPATH=":" + sysconfig.get_path("purelib"), **setting)
    env["PATH"] = f"{tmp_path / 'bare/bin'}:{env['PATH']}"
    assert cutape("fetch", "cudnn==9.24", "--cuda", 13, env=env).returncode == 0
    assert cached(env) == ["9.24.0.7"]


def test_a_release_whose_files_were_purged_is_fetched_again(wheels, tmp_path):
    arguments, env = ("fetch", "cudnn==9.24", "--cuda", 13), with_wheels(wheels, tmp_path)
    (before,) = cutape_json(*arguments, env=env)["releases"]
    for file in tmp_path.glob("releases/*/**/*.so.9"):
        file.unlink()
    assert cutape_json(*arguments, env=env)["releases"][0]["bytes"] == before["bytes"]


def test_two_fetches_at_once_leave_one_release(wheels, tmp_path):
    env = with_wheels(wheels, tmp_path)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: cutape("fetch", "cudnn==latest", "--cuda", 13, env=env), range(2)))
    assert [each.returncode for each in results] == [0, 0]
    assert (cached(env), sum("fetching nvidia-cudnn-cu13 9" in each.stderr for each in results)) == (
        ["9.26.0.7"],
        1,
    )


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_fetch_leaves_no_release_and_the_next_works(stop, wheels, tmp_path):
    env = with_wheels(wheels, tmp_path)
    arguments = ["fetch", "cudnn==9.24", "--cuda", "13"]
    with subprocess.Popen(
        [CUTAPE, *arguments],
        env={**os.environ, **env},
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as fetching:
        while not list(tmp_path.glob("releases/*.partial")) and fetching.poll() is None:
            time.sleep(0.005)
        os.killpg(fetching.pid, stop)
    assert (fetching.returncode != 0, cached(env)) == (True, [])
    assert cutape(*arguments, env=env).returncode == 0
    assert (cached(env), list(tmp_path.glob("releases/*.partial"))) == (["9.24.0.7"], [])


def test_the_cache_drops_what_was_used_longest_ago_and_can_be_cleared(wheels, tmp_path):
    env = with_wheels(wheels, tmp_path)
    for minor in (10, 11, 10):
        size = cutape_json("fetch", f"cudnn==9.{minor}", "--cuda", 13, env=env)["releases"][0]["bytes"]
    cutape_json("fetch", "--limit", size * 5 // 2, env=env)
    cutape_json("fetch", "cudnn==9.12", "--cuda", 13, env=env)
    assert cached(env) == ["9.10.0.7", "9.12.0.7"]
    own = tmp_path / "releases" / "nvidia-cudnn-cu13-9.1.0.70"
    own.mkdir()
    assert (cutape_json("fetch", "--clear", env=env)["releases"], own.exists()) == ([], True)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("cudnn==9.1", "has no release 9.1; it has 9.10.0.7"),
        ("torch==2", "is no release"),
        ("cudnn==9;id", "is no release"),
        ("9.24", "is no release"),
    ],
)
def test_a_bad_name_is_refused(name, words, wheels, tmp_path):
    result = cutape("fetch", name, "--cuda", 13, env=with_wheels(wheels, tmp_path))
    assert (result.returncode, words in result.stderr) == (2, True), result.stderr


def test_a_real_wheel_reproduces_a_failure_that_needs_no_gpu(tmp_path):
    trace = tmp_path / "job.db"
    record(trace, PROGRAMS / "host_failure_job", "output_shape", env=NO_GPU)
    (trial,) = cutape_json("replay", trace, "--libs", "cudnn==9.14", env=NO_GPU, timeout=900)["trials"]
    assert (trial["library_version"], trial["reproduced"]) == ("9.14.0", True)


def test_the_system_s_copy_of_the_same_release_is_no_borrowed_part(tmp_path):
    trace = tmp_path / "job.db"
    record(trace, PROGRAMS / "host_failure_job", "output_shape", env=NO_GPU)
    (folder,) = cutape_json("fetch", "cudnn==9.14", "--for", trace, timeout=900)["folders"]
    # As in NVIDIA's system packages, whose names cuDNN tries before the wheel's.
    shutil.copy(f"{folder}/nvidia/cudnn/lib/libcudnn_graph.so.9", tmp_path / "libcudnn_graph.so.9.14.0")
    env = NO_GPU | {"LD_LIBRARY_PATH": tmp_path, "LD_DEBUG": "files", "LD_DEBUG_OUTPUT": tmp_path / "loader"}
    (trial,) = cutape_json("replay", trace, "--libs", "cudnn==9.14", env=env)["trials"]
    assert any(f"init: {tmp_path}/libcudnn_graph" in log.read_text() for log in tmp_path.glob("loader.*"))
    assert [line for line in trial["differences"] if "elsewhere" in line] == []
