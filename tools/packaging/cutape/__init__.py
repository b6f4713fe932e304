"""cutape is a native program. This package only lets `python -m cutape` start it."""
