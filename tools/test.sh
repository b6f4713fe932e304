#!/usr/bin/env bash
# Installs what is missing, builds, and runs every test. Arguments go to pytest.

# shellcheck source=tools/setup.sh
source "$(dirname "$0")/setup.sh"

need_build_tools
tools/build.sh
for sanitizer in thread address; do
  tools/build.sh -B build/$sanitizer -DCUTAPE_SANITIZER=$sanitizer sanitized
done

# Without root, the tests that need one of these skip, and say so.
command -v mpirun >/dev/null || have_packages openmpi-bin || true
command -v chromium >/dev/null || have_packages chromium || true
command -v zsh >/dev/null || have_packages zsh || true
if [[ -z ${CUTAPE_TOOLCHAIN:-} ]] && have_packages clang-22 libclang-rt-22-dev; then
  CC=clang-22 CXX=clang++-22 tools/build.sh -B build/fuzzer -DCUTAPE_SANITIZER=fuzzer-no-link,address fuzzer
fi
need_python_packages pytest==9.2.0 pytest-xdist==3.9.0

# One shim serves older majors too, which only the real libraries can show.
export CUTAPE_OLD_LIBRARIES=${CUTAPE_OLD_LIBRARIES:-$PWD/.deps/old}
need_wheels "$CUTAPE_OLD_LIBRARIES/nvidia_cudnn_cu12" nvidia-cudnn-cu12==8.9.7.29
need_wheels "$CUTAPE_OLD_LIBRARIES/nvidia_cublas_cu11" nvidia-cublas-cu11==11.11.3.6
need_wheels "$CUTAPE_OLD_LIBRARIES/nvidia_cublas_cu12" nvidia-cublas-cu12==12.4.5.8

status=0
ctest --test-dir build --parallel "$(nproc)" --output-on-failure --no-tests=error || status=1
CUTAPE_BUILD=$PWD/build pytest --numprocesses "$(nproc)" -ra "$@" || status=1
exit $status
