"""Installs conda-forge packages where there is no conda: make_toolchain.py LIST PREFIX CACHE."""

import asyncio
import pathlib
import sys

import rattler


async def install(specs: list[str], prefix: pathlib.Path, cache: pathlib.Path) -> None:
    facts = [("__unix", "0"), ("__linux", "3.10"), ("__glibc", "2.17")]
    machine = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in facts
    ]
    gateway = rattler.Gateway(cache_dir=cache)
    packages = await rattler.solve(["conda-forge"], specs, gateway=gateway, virtual_packages=machine)
    await rattler.install(packages, prefix, cache_dir=cache, show_progress=False)


if __name__ == "__main__":
    listing, prefix, cache = map(pathlib.Path, sys.argv[1:])
    lines = [line for line in listing.read_text().splitlines() if not line.startswith("#")]
    asyncio.run(install(lines, prefix, cache))
