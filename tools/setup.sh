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

# VERSION in a name is LLVM's. Any that is installed will do; otherwise it is the distribution's default.
need_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "$0: no apt here, so assuming that the equivalents of these are installed: $*" >&2
    return
  fi
  local installed name llvm missing=()
  installed=$(dpkg-query --show --showformat '${db:Status-Status} ${Package}\n')
  for name; do
    grep -qxE "installed ${name/VERSION/[0-9]+}" <<<"$installed" || missing+=("$name")
  done
  ((${#missing[@]} > 0)) || return 0

  local permitted=true
  as_root true 2>/dev/null || permitted=false
  if $permitted; then as_root apt-get update -qq; fi
  llvm=$(apt-cache depends llvm 2>/dev/null | grep -oP ' llvm-\K[0-9]+$' || echo VERSION)
  missing=("${missing[@]/VERSION/$llvm}")
  $permitted || die "as root, run this first: apt-get install ${missing[*]}"
  echo "Installing ${missing[*]}"
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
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
