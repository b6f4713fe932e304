#!/usr/bin/env bash
# Builds, records a small program that fails, shows the failing call and replays it. Then judges a real
# cuDNN fault from its trace. Needs no GPU.

# shellcheck source=tools/setup.sh
source "$(dirname "$0")/setup.sh"

need_build_tools
tools/build.sh cutape demo

# expect STATUS COMMAND...
expect() {
  local expected=$1 status=0
  shift
  printf '\n$ %s\n' "$*"
  "$@" || status=$?
  ((status == expected)) || die "that should have exited with $expected, not $status"
}

cutape=build/bin/cutape
trace=$(mktemp -d -t cutape-demo.XXXXXX)/demo.db

# The program fails on purpose, and `record` exits as it did. For `replay`, 1 means that it reproduced that.
expect 1 $cutape record -o "$trace" -- build/tools/demo
expect 0 $cutape show "$trace"
expect 1 $cutape replay "$trace"
# A worker that crashed would have exited with 1 too.
[[ $($cutape replay "$trace" --json) =~ \"reproduced\":\ *true ]] || die "the replay failed in another way than the program"

printf '\nThe failure was reproduced from the trace alone. Now a PyTorch job whose gradient was NaN on an H100,\n'
printf 'as record --watch caught it:\n'
fault=${trace%/*}/attention.db
python3 -c 'import lzma, sys; sys.stdout.buffer.write(lzma.open(sys.argv[1]).read())' \
  tests/traces/attention_backward_nan.db.xz >"$fault"
expect 1 $cutape replay "$fault" --cpu
[[ $($cutape replay "$fault" --cpu) == *"the true values are finite"* ]] || die "the reference did not confirm the fault"

printf '\nTo record a job of your own:\n'
printf '  %s record -o job.db -- python train.py\n' "$PWD/$cutape"
