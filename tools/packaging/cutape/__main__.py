"""Becomes the cutape command that was installed with this package."""

import os
import pathlib
import signal
import sys


def main() -> None:
    # Beside the package after `pip install --target`, and else under the prefix that holds site-packages.
    places = [folder / "bin" / "cutape" for folder in list(pathlib.Path(__file__).resolve().parents)[1:6]]
    command = next((str(place) for place in places if place.is_file()), None)
    if command is None:
        sys.exit("cutape: bin/cutape is missing from this environment; install the package again")
    # A job must not inherit what Python changed on starting: two signals, and perhaps LC_CTYPE.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    entries = [
        entry.partition(b"=") for entry in pathlib.Path("/proc/self/environ").read_bytes().split(b"\0")
    ]
    os.execve(command, [command, *sys.argv[1:]], {name: value for name, _, value in entries if name})


main()
