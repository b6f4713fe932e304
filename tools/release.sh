#!/usr/bin/env bash
# Builds the wheel and the tarball, for glibc 2.17 and later, into dist/. Both hold the same binaries.

# shellcheck source=tools/setup.sh
source "$(dirname "$0")/setup.sh"

use_toolchain
python3 -m pip install --quiet --no-cache-dir --root-user-action ignore scikit-build-core==1.2.1 wheel
python3 -B tools/packaging/notices.py "$CUTAPE_TOOLCHAIN" >.deps/NOTICES

rm -rf dist
build_wheel() {
  "$CUTAPE_TOOLCHAIN/bin/python3" -m pip wheel --verbose --no-build-isolation --no-deps --wheel-dir dist . -C build-dir=build/release \
    -C cmake.define.CUTAPE_PORTABLE=ON -C cmake.define.CUTAPE_NOTICES="$PWD/.deps/NOTICES" >.deps/release.log 2>&1
}
echo "Building the wheel, with its log in .deps/release.log"
if ! build_wheel; then
  grep -q 'NVIDIA headers not found' .deps/release.log || die "$(tail -50 .deps/release.log)"
  need_vendor_wheels
  rm -rf build/release
  build_wheel || die "$(tail -50 .deps/release.log)"
fi
wheel tags --remove --platform-tag manylinux_2_17_x86_64.manylinux2014_x86_64 dist/*.whl >/dev/null

wheel unpack --dest dist dist/*.whl >/dev/null
unpacked=$(echo dist/cutape-*/)
name=$(basename "$unpacked")-linux-x86_64
mv "$unpacked"/*.data/data "dist/$name"
mv "$unpacked"/*.data/scripts "dist/$name/bin"
tar --create --gzip --owner 0 --group 0 --numeric-owner --sort name --file "dist/$name.tar.gz" --directory dist "$name"
rm -r "$unpacked" "dist/$name"
ls -l dist
