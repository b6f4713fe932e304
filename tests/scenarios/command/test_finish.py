"""The command at a terminal: typos, width, colour, pipes, completion and the man page."""

import contextlib
import fcntl
import os
import pty
import re
import shutil
import struct
import subprocess
import sys
import termios

import pytest
from driving import BUILD, CUTAPE, PROGRAMS, SHIM, cutape, function_counts, run
from traces.fixtures import NO_GPU, fixture

COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def at_a_terminal(*arguments, columns=80, **variables):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    env = {**os.environ, **NO_GPU, "TERM": "xterm", "NO_COLOR": "", **variables}
    shown = b""
    with subprocess.Popen([CUTAPE, *arguments], stdout=theirs, stderr=theirs, env=env):
        os.close(theirs)
        with contextlib.suppress(OSError):
            while block := os.read(ours, 65536):
                shown += block
    os.close(ours)
    return shown.decode().replace("\r\n", "\n")


@pytest.mark.parametrize(
    ("words", "told"),
    [
        (["replya", "job.db"], "there is no verb 'replya'; did you mean 'replay'?"),
        (["diag", "job.db"], "did you mean 'diagnose'?"),
        (["replay", "job.db", "--chek"], "replay has no option '--chek'; did you mean '--check'?"),
        (["record", "--wach", "--", "true"], "did you mean '--watch'?"),
        (["--verison"], "did you mean '--version'?"),
        (["frobnicate"], "there is no verb 'frobnicate' (see"),
    ],
)
def test_a_typo_gets_a_suggestion(words, told, tmp_path):
    result = cutape(*words, cwd=tmp_path)
    assert result.returncode == 2
    assert told in result.stderr


def test_tables_and_findings_fit_a_terminal_and_a_pipe_gets_them_whole(tmp_path):
    trace = fixture("resnet_infer", tmp_path)
    table = COLOUR.sub("", at_a_terminal("list", trace, "--function", "*Execute")).partition("cutape: ")[0]
    assert max(map(len, table.splitlines())) == 80
    assert "..." not in cutape("list", trace, "--function", "*Execute").stdout
    shown = COLOUR.sub("", at_a_terminal("diagnose", fixture("assert_then_conv", tmp_path), columns=100))
    assert [
        line for line in shown.splitlines() if len(line) > 100 and not line.startswith(("  next", "cutape:"))
    ] == []


def test_colour_is_for_terminals_that_want_it(tmp_path):
    trace = fixture("bad_leading_dimension", tmp_path)
    assert at_a_terminal("diagnose", trace).startswith("\x1b[1;31merror\x1b[0m [invalid-argument]")
    for plain in (
        at_a_terminal("diagnose", trace, NO_COLOR="1"),
        at_a_terminal("diagnose", trace, TERM="dumb"),
        cutape("diagnose", trace).stdout,
    ):
        assert plain.startswith("error [invalid-argument]")


def test_long_work_shows_progress_at_a_terminal_only(tmp_path):
    trace = fixture("small_calls", tmp_path)
    assert "replaying 2 of" in at_a_terminal("replay", trace, "--all")
    assert "replaying" not in cutape("replay", trace, "--all", env=NO_GPU).stderr


@pytest.mark.parametrize("trap", ["", "trap '' PIPE; "])
def test_a_closed_pipe_is_no_error(trap, tmp_path):
    result = run(
        "sh",
        "-c",
        trap + '"$@" | head -1',
        "sh",
        CUTAPE,
        "list",
        fixture("resnet_train", tmp_path),
        "--all",
        "--json",
    )
    assert (result.stdout, result.stderr) == ("{\n", "")


def test_the_preload_path_serves_a_job_script(tmp_path):
    path = cutape("--preload-path").stdout.strip()
    assert os.path.samefile(path, SHIM)
    run(
        PROGRAMS / "host_failure_job",
        "classic_descriptor",
        env={"LD_PRELOAD": path, "CUTAPE_OUTPUT": tmp_path / "t.db"},
    )
    assert function_counts(tmp_path / "t.db")["cudnnSetTensor4dDescriptor"] == 1


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("cutape re", "record replay report"),
        ("cutape replay job.db --che", "--check --check-seconds"),
        ("cutape report --format m", "markdown"),
        ("cutape record -- python --", ""),
    ],
)
def test_bash_completes(line, offered):
    typed = f"COMP_WORDS=({line}); COMP_CWORD={len(line.split()) - 1}"
    script = f'source "$1"; {typed}; _cutape; echo "${{COMPREPLY[*]}}"'
    assert (
        run("bash", "-c", script, "bash", BUILD / "share/bash-completion/completions/cutape").stdout.strip()
        == offered
    )


@pytest.mark.skipif(not shutil.which("zsh"), reason="there is no zsh")
def test_zsh_completes():
    script = """zmodload zsh/zpty; zpty shell zsh -f -i
    zpty -w shell "fpath=($1 \\$fpath); autoload compinit; compinit -u -D"
    zpty -w shell $'cutape bund\\t --with\\t\\C-aprint -r -- got \\n'
    zpty -r shell line '*got cutape bundle*--with-data*' && print completed"""
    assert (
        run(
            "zsh", "-c", script, "zsh", BUILD / "share/zsh/site-functions", env={"TERM": "xterm"}, timeout=60
        ).stdout
        == "completed\n"
    )


def test_the_man_page_has_every_verb_and_option():
    page = (BUILD / "share/man/man1/cutape.1").read_text().replace("\\-", "-")
    verbs = re.findall(r"^\.SS (\w+)", page, re.MULTILINE)
    assert {"record", "import", "bundle"} < set(verbs)
    for verb in verbs:
        assert [
            name for name in re.findall("--[a-z-]+", cutape(verb, "--help").stdout) if name not in page
        ] == []


def test_an_environment_s_packages_come_before_the_system_s(tmp_path):
    trace = tmp_path / "job.db"
    cutape("record", "-o", trace, "--", PROGRAMS / "host_failure_job", "classic_descriptor")
    packages = tmp_path / "env" / "lib" / f"python3.{sys.version_info.minor}" / "site-packages"
    (packages / "nvidia" / "cudnn").mkdir(parents=True)
    used = re.search(r"library +\S+ (.*)/libcudnn", cutape("replay", trace, env=NO_GPU).stdout)[1]
    (packages / "nvidia" / "cudnn" / "lib").symlink_to(used)
    for flags, variables in [
        ([], {"VIRTUAL_ENV": tmp_path / "env", "LD_LIBRARY_PATH": used}),
        (["--libs", packages], {}),
        (["--libs", tmp_path / "env"], {}),
    ]:
        assert (
            f"{packages}/nvidia/cudnn/lib/libcudnn"
            in cutape("replay", trace, *flags, env={**NO_GPU, **variables}).stdout
        )
