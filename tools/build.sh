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

need_build_tools

mkdir -p "$folder"
log=$folder/configure.log
[[ -f $folder/CMakeCache.txt ]] || options+=(-G Ninja)

configure() {
  cmake -S . -B "$folder" "${options[@]}" "$@" >"$log" 2>&1
}

if ! configure; then
  # CMake alone knows where to look, so its complaint decides whether to fetch 1.5 GB.
  grep -qE 'NVIDIA (headers|libraries) not found' "$log" || die "$(cat "$log")"
  need_vendor_wheels
  # Forget the parts that were found, which may be of another CUDA release.
  configure -U 'CUTAPE_INCLUDE_*' -U 'CUTAPE_CUDNN' -U 'CUTAPE_CUBLAS*' -U 'CUTAPE_CUDART' || die "$(cat "$log")"
fi

cmake --build "$folder" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "${targets[@]:-all}"
