#!/usr/bin/env bash
# Installs what is missing, builds, and runs every test. Arguments go to pytest.

# shellcheck source=tools/setup.sh
source "$(dirname "$0")/setup.sh"

tools/build.sh -DCUTAPE_WERROR=ON
for sanitizer in thread address; do
  tools/build.sh -B build/$sanitizer -DCUTAPE_SANITIZER=$sanitizer sanitized
done

command -v mpirun >/dev/null || need_packages openmpi-bin
need_python_tools

# One shim serves older majors too, which only the real libraries can show. They are a 1.5 GB download, so
# all clones share them.
export CUTAPE_OLD_LIBRARIES=${CUTAPE_OLD_LIBRARIES:-${XDG_CACHE_HOME:-$HOME/.cache}/cutape/old}
need_wheels "$CUTAPE_OLD_LIBRARIES/nvidia_cudnn_cu12" nvidia-cudnn-cu12==8.9.7.29
need_wheels "$CUTAPE_OLD_LIBRARIES/nvidia_cublas_cu11" nvidia-cublas-cu11==11.11.3.6
need_wheels "$CUTAPE_OLD_LIBRARIES/nvidia_cublas_cu12" nvidia-cublas-cu12==12.4.5.8

status=0
ctest --test-dir build --parallel "$(nproc)" --output-on-failure --no-tests=error || status=1
CUTAPE_BUILD=$PWD/build pytest --numprocesses "$(nproc)" "$@" || status=1
exit $status
