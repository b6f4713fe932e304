# shellcheck shell=bash
# Installs what the other scripts find missing. Sourcing it also moves to the root of the repository.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

die() {
  echo "$0: $*" >&2
  exit 1
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# The packages that apt knows and whose whole name matches the regular expression, oldest version first.
available() {
  apt-cache search --names-only "^($1)\$" | cut -d' ' -f1 | sort -V
}

# Each argument is a package's name, or a regular expression where distributions differ in the version.
need_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "$0: no apt here, so assuming that the equivalents of these are installed: $*" >&2
    return
  fi
  local installed pattern missing=() names=()
  installed=$(dpkg-query --show --showformat '${db:Status-Status} ${Package}\n')
  for pattern; do
    grep -qxE "installed ($pattern)" <<<"$installed" || missing+=("$pattern")
  done
  ((${#missing[@]} > 0)) || return 0

  as_root true 2>/dev/null || die "as root, install these packages, then run this again: ${missing[*]//\[0-9\]+/VERSION}"
  as_root apt-get update -qq
  for pattern in "${missing[@]}"; do
    names+=("$(available "$pattern" | tail -n 1)")
    [[ -n ${names[-1]} ]] || die "this distribution has no package $pattern"
  done
  echo "Installing ${names[*]}"
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${names[@]}"
}

# Makes .deps/venv, and puts it first in PATH. Distributions forbid pip outside one.
need_venv() {
  if [[ ! -x .deps/venv/bin/pip ]]; then
    python3 -c 'import ensurepip' 2>/dev/null || need_packages python3-venv
    python3 -m venv --clear .deps/venv
  fi
  PATH=$PWD/.deps/venv/bin:$PATH
}

need_python_tools() {
  need_venv
  pip install --quiet --disable-pip-version-check pytest==9.2.0 pytest-xdist==3.9.0 ruff==0.17.8 mypy==2.5.0
}

# need_wheels FOLDER REQUIREMENT...: the folder appears only when whole, so an interrupted run starts again.
need_wheels() (
  folder=$1
  shift
  [[ ! -d $folder ]] || return 0
  echo "Fetching $* into $folder"
  need_venv
  mkdir -p "$(dirname "$folder")"
  partial=$(mktemp -d "$folder.XXXXXX")
  trap 'rm -rf "$partial"' EXIT
  pip install --quiet --disable-pip-version-check --no-cache-dir --no-deps --only-binary :all: \
    --target "$partial/whole" "$@"
  mv -T "$partial/whole" "$folder" || [[ -d $folder ]]
)
