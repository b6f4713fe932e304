#!/usr/bin/env bash
# Checks the format and style of every tracked file, or only of the files named. Any finding is an error.

root=$(realpath "$(dirname "$0")/..")
named=()
for path; do named+=("$(realpath --relative-to "$root" "$path")"); done

# shellcheck source=tools/setup.sh
source "$root/tools/setup.sh"

# Both are pinned, since each release formats and warns differently. Unlike 14, clang-tidy 22 does not search
# the system headers, which is most of the work.
clang_format=clang-format-14
clang_tidy=clang-tidy-22
have_packages $clang_format $clang_tidy shellcheck || die "install these first: $clang_format $clang_tidy shellcheck"
need_build_tools
need_python_packages ruff==0.17.8 mypy==2.5.0
# clang-tidy reads the compile commands from there.
tools/build.sh api

# check NAME PATTERN COMMAND...: gives the files that match to xargs, and goes on if it fails.
failed=()
check() {
  local name=$1 pattern=$2
  shift 2
  echo "== $name"
  git ls-files -z -- "${named[@]}" | { grep -zE "$pattern" || true; } | xargs -0 --no-run-if-empty "$@" ||
    failed+=("$name")
}

check clang-format '\.(c|cpp|h|hpp|js)$' $clang_format --dry-run -Werror
check 'ruff check' '\.py$' ruff check --quiet
check 'ruff format' '\.py$' ruff format --check --quiet
check shellcheck '\.sh$|^\.ci/run$' shellcheck --external-sources
echo "== mypy"
mypy || failed+=(mypy)
# Headers are checked through the files that include them. The commands are GCC's, and so are their warnings.
check clang-tidy '\.cpp$' --max-args 1 --max-procs "$(nproc)" $clang_tidy -p build --quiet --extra-arg=-w

((${#failed[@]} == 0)) || die "findings from: ${failed[*]}"
