#!/usr/bin/env bash
# Installs what is missing, configures and builds.
#
#   tools/build.sh [-B FOLDER] [-DNAME=VALUE]... [TARGET]...
#
# The folder is build/ by default, and is relative to the repository. With no target it builds everything.

# shellcheck source=tools/setup.sh
source "$(dirname "$0")/setup.sh"

folder=build
options=()
targets=()
while (($# > 0)); do
  case $1 in
    -B) folder=${2:?needs a folder} && shift ;;
    -D?*) options+=("$1") ;;
    -*) die "usage: tools/build.sh [-B FOLDER] [-DNAME=VALUE]... [TARGET]..." ;;
    *) targets+=("$1") ;;
  esac
  shift
done

packages=(
  libunwind-VERSION-dev libsqlite3-dev libcli11-dev libfmt-dev nlohmann-json3-dev libxxhash-dev libeigen3-dev
  libarchive-dev libdw-dev libelf-dev zlib1g-dev libzstd-dev liblzma-dev libbz2-dev
  libgtest-dev libgmock-dev librapidcheck-dev libbenchmark-dev
)
command -v "${CXX:-c++}" >/dev/null || packages+=(build-essential)
command -v cmake >/dev/null || packages+=(cmake)
command -v ninja >/dev/null || packages+=(ninja-build)
command -v python3 >/dev/null || packages+=(python3)
need_packages "${packages[@]}"

mkdir -p "$folder"
log=$folder/configure.log
[[ -f $folder/CMakeCache.txt ]] || options+=(-G Ninja)

configure() {
  cmake -S . -B "$folder" "${options[@]}" "$@" >"$log" 2>&1
}

if ! configure; then
  # CMake alone knows where to look, so its complaint decides whether to fetch 1.5 GB.
  grep -qE 'NVIDIA (headers|libraries) not found' "$log" || die "$(cat "$log")"
  need_wheels .deps/cuda nvidia-cuda-runtime==13.0.96 nvidia-cuda-crt==13.0.88 nvidia-cuda-cccl==13.0.85 \
    nvidia-cuda-nvrtc==13.0.88 nvidia-cublas==13.1.0.3 nvidia-cudnn-cu13==9.19.0.56
  # Forget the parts that were found, which may be of another CUDA release.
  configure -U 'CUTAPE_INCLUDE_*' -U 'CUTAPE_CUDNN' -U 'CUTAPE_CUBLAS*' -U 'CUTAPE_CUDART' || die "$(cat "$log")"
fi

cmake --build "$folder" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "${targets[@]:-all}"
