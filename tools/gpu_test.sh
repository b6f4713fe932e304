#!/usr/bin/env bash
# Runs the tests that need an NVIDIA GPU, side by side. Further arguments go to pytest.
#
# The python3 on the path must have PyTorch, torchvision, transformers, JAX, CuPy, pytest and pytest-xdist.
# It tests build/, after building it, unless CUTAPE_BUILD names another folder that holds bin/ and lib/.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

[ -n "${CUTAPE_BUILD:-}" ] || tools/build.sh cutape
exec python3 -m pytest tests/gpu -p no:cacheprovider -n "$(nproc)" --dist worksteal -ra "$@"
