"""`record` stands between the shell and the job without either noticing."""

import contextlib
import os
import pathlib
import pty
import select
import signal

import pytest
from driving import record, run
from fake.minimal.scripting import (
    JOB,
    PATIENCE,
    Running,
    children_of,
    endings,
    recording,
    scale_count,
    status_of,
    wait_until,
)

RELAYED = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGWINCH", "SIGRTMIN", "SIGTERM"]


@pytest.mark.parametrize("code", [0, 1, 2, 127, 255])
def test_it_exits_as_the_job_did(tmp_path, code):
    result = record(tmp_path / "t.db", JOB, "repeat", f"exit={code}")
    assert (result.returncode, result.stdout) == (code, "")
    assert endings(tmp_path / "t.db") == [("exited", code, None)]


def test_signals_are_passed_on(tmp_path):
    with Running(*recording(tmp_path / "t.db"), JOB, "repeat", "signals") as job:
        job.ready()
        for name in RELAYED:
            job.send_signal(getattr(signal, name))
            assert int(job.line()) == getattr(signal, name)
        job.finish()


@pytest.mark.parametrize("wrapper", [[], ["setsid"]])
def test_a_signal_to_the_group_arrives_once(tmp_path, wrapper):
    """That is how mpirun and torchrun send theirs, and a second one often means "stop at once"."""
    with Running(*recording(tmp_path / "t.db"), *wrapper, JOB, "signals") as job:
        job.ready()
        for _ in range(20):
            os.killpg(job.pid, signal.SIGRTMIN)
            job.send_signal(signal.SIGRTMIN + 1)
            assert [int(job.line()), int(job.line())] == [signal.SIGRTMIN, signal.SIGRTMIN + 1]
        job.terminate()
        assert int(job.line()) == signal.SIGTERM
        job.finish()


def test_only_record_goes_by_its_name(tmp_path):
    """Else a signal sent by name would also reach the witness, and pass for one to the group."""
    with Running(*recording(tmp_path / "t.db"), JOB, "signals") as job:
        job.ready()
        os.killpg(job.pid, signal.SIGUSR1)  # once these are through, the witness has its name
        job.send_signal(signal.SIGUSR2)
        assert {int(job.line()), int(job.line())} == {signal.SIGUSR1, signal.SIGUSR2}
        names = [
            [pathlib.Path("/proc", child, part).read_text().strip("\0\n") for part in ("comm", "cmdline")]
            for child in children_of(job.pid)
        ]
        assert [name for name in names if "signals" not in name[1]] == [["signal-witness"] * 2]
        job.terminate()
        assert int(job.line()) == signal.SIGTERM
        job.finish()


def test_the_job_inherits_signal_state_and_descriptors(tmp_path):
    def prepare():
        for ignored in (signal.SIGHUP, signal.SIGCHLD):
            signal.signal(ignored, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

    for command in (["grep", "^Sig[BIC]", "/proc/self/status"], ["ls", "/proc/self/fd"]):
        result = record(tmp_path / f"{command[0]}.db", *command, preexec_fn=prepare)
        assert (result.returncode, result.stdout) == (0, run(*command, preexec_fn=prepare).stdout)


class Terminal:
    """An interactive shell on a pseudo-terminal."""

    def __init__(self):
        self.pid, self.master = pty.fork()
        if self.pid == 0:
            variables = {"PATH": os.environ["PATH"], "PS1": "prompt>", "HISTFILE": "", "TERM": "dumb"}
            os.execvpe("bash", ["bash", "--norc", "--noediting", "-i"], variables)
        self.unread = ""
        self.type("", "prompt>")

    def type(self, keys, expected):
        os.write(self.master, keys.encode())
        while expected not in self.unread:
            assert select.select([self.master], [], [], PATIENCE)[0], self.unread
            self.unread += os.read(self.master, 4096).decode()
        before, _, self.unread = self.unread.partition(expected)
        return before

    def start(self, trace, steps):
        """Returns the job's process id."""
        self.type(" ".join(map(str, [*recording(trace), JOB, steps])) + "\n", "ready ")
        return int(self.type("", "\n"))

    def close(self):
        with contextlib.suppress(OSError):
            os.close(self.master)
            os.waitpid(self.pid, 0)
        self.master = -1


@pytest.fixture
def terminal():
    with contextlib.closing(Terminal()) as opened:
        yield opened


def test_the_job_can_be_suspended_and_then_read_the_terminal(tmp_path, terminal):
    job = terminal.start(tmp_path / "t.db", "repeat pause repeat")
    assert "Stopped" in terminal.type("\x1a", "prompt>")
    # The shell waits only for `record`. Until the job has stopped too, its read can take a key.
    wait_until(lambda: status_of(job)[0] == "T")
    terminal.type("fg\n", "pause repeat")
    assert "done" in terminal.type("\n", "prompt>")
    assert scale_count(tmp_path / "t.db") == 2


def test_ctrl_c_ends_the_job_and_leaves_a_trace(tmp_path, terminal):
    terminal.start(tmp_path / "t.db", "repeat pause")
    terminal.type("\x03", "prompt>")
    assert "status 130" in terminal.type("echo status $?\n", "prompt>")
    assert endings(tmp_path / "t.db") == [("signalled", None, signal.SIGINT)]


def test_closing_the_terminal_leaves_a_trace(tmp_path, terminal):
    terminal.start(tmp_path / "t.db", "repeat=3 pause")
    terminal.close()
    wait_until(lambda: os.listdir(tmp_path) == ["t.db"])
    assert scale_count(tmp_path / "t.db") == 3
