"""Records round_trip_job and replays its trace, both on the fake libraries of tests/fake/vendor."""

import json
import pathlib
import tempfile
from dataclasses import dataclass

from driving import BUILD, CUTAPE, PROGRAMS, query, record, run

JOB = PROGRAMS / "round_trip_job"
FAKES = BUILD / "tests" / "fake-vendor"
OLDER_PARTS = BUILD / "tests" / "fake-vendor-older"


@dataclass
class Run:
    """A finished command, with the trace of it and the fake libraries' log."""

    exit_code: int
    stdout: str
    stderr: str
    trace: pathlib.Path
    log: list

    def received(self, function):
        """What the fake logged for each call of `function`."""
        return [line for line in self.log if line.partition(" ")[0] == function]

    def counts(self, function):
        """The count of each distinct call of `function`, by id, in order of first occurrence."""
        rows = query(self.trace, "SELECT call, count FROM calls WHERE function = ?", function)
        assert len(dict(rows)) == len(rows), "one call ended in two ways"
        return dict(rows)

    def call(self, function):
        (only,) = self.counts(function)
        return only

    def answers(self):
        """The job's status, reason and option names, for each request."""
        lines = (line.split("\t") for line in self.stdout.splitlines())
        return [(int(status), reason, names.split()) for status, reason, names in lines]

    def trials(self):
        assert self.stdout, self.stderr
        return json.loads(self.stdout)["trials"]

    def trial(self):
        (only,) = self.trials()
        return only


def on_fakes(folder, *command, recorded, flags=(), **variables):
    own = pathlib.Path(tempfile.mkdtemp(dir=folder))
    trace, log = own / "run.cutape", own / "fake.log"
    log.touch()
    env = {"LD_LIBRARY_PATH": FAKES, "FAKE_LOG": log, **variables}
    result = record(trace, *command, flags=flags, env=env) if recorded else run(*command, env=env)
    return Run(result.returncode, result.stdout, result.stderr, trace, log.read_text().splitlines())


def job(folder, *requests, recorded=True, exit_code=0, **variables):
    result = on_fakes(folder, JOB, *requests, recorded=recorded, **variables)
    assert result.exit_code == exit_code, result.stderr
    return result


def verb(name, original, *arguments, recorded=False, **variables):
    command = (CUTAPE, name, original.trace, *arguments, "--json")
    return on_fakes(original.trace.parent, *command, recorded=recorded, **variables)


def replay(original, *arguments, **options):
    return verb("replay", original, *arguments, **options)
