"""Installs conda-forge packages: conda.py --prefix=FOLDER --lock=FILE SPEC...

The lock names each file and its SHA-256, for x86-64. Another host gets what the
specs solve to, unless it can use those same files.
"""

import asyncio
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import rattler
from absl import app, flags

_PREFIX = flags.DEFINE_string("prefix", None, "Folder to install in.", required=True)
_LOCK = flags.DEFINE_string("lock", None, "The specs' lock.", required=True)
_RELOCK = flags.DEFINE_bool("relock", False, "Solve the specs, and write the lock.")
_WITH_DEPENDENCIES = flags.DEFINE_bool(
    "with_dependencies", False, "Also install what the packages depend on."
)
_ANY_HOST = flags.DEFINE_bool(
    "any_host", False, "Only headers are used, so the locked files suit any host."
)

_CHANNEL = "conda-forge"
_LOCKED_SUBDIR = "linux-64"
# A lock must suit the oldest system that we build on, not the one that writes it.
_OLDEST_HOST = {"__glibc": "2.28", "__linux": "4.18", "__unix": "0"}

_Records = list[rattler.RepoDataRecord]


async def _solve(
    specs: Sequence[str], subdir: rattler.Subdir, client: rattler.Client
) -> _Records:
    records = await rattler.solve(
        [_CHANNEL],
        specs,
        gateway=rattler.Gateway(client=client),
        platforms=[subdir, "noarch"],
        virtual_packages=[
            rattler.GenericVirtualPackage(
                rattler.PackageName(name),
                rattler.Version(version),
                rattler.BuildString("0"),
            )
            for name, version in _OLDEST_HOST.items()
        ],
    )
    if _WITH_DEPENDENCIES.value:
        return records
    names = {spec.partition("=")[0] for spec in specs}
    return [record for record in records if record.name.normalized in names]


def _heading(specs: Sequence[str]) -> str:
    return f"# Generated for: {' '.join(specs)}"


def _write_lock(lock: Path, specs: Sequence[str], records: _Records) -> None:
    lines = []
    for record in sorted(records, key=lambda record: record.file_name):
        if not record.sha256:
            sys.exit(f"{_CHANNEL} states no SHA-256 for {record.file_name}")
        lines.append(f"{record.sha256.hex()}  {record.subdir}/{record.file_name}")
    lock.write_text("\n".join([_heading(specs), *lines, ""]))


def _record(line: str) -> rattler.RepoDataRecord:
    digest, path = line.split()
    subdir, file = path.split("/")
    name, version, build = re.sub(r"\.(conda|tar\.bz2)$", "", file).rsplit("-", 2)
    package = rattler.PackageRecord(
        name,
        version,
        rattler.BuildString(build),
        0,
        subdir,
        sha256=bytes.fromhex(digest),
    )
    channel = rattler.Channel(_CHANNEL).base_url
    return rattler.RepoDataRecord(package, file, channel + path, channel)


def _read_lock(lock: Path, specs: Sequence[str]) -> _Records:
    lines = lock.read_text().splitlines() if lock.exists() else []
    if lines[:1] != [_heading(specs)]:
        sys.exit(f"{lock} is not for these pins. Set INFINI_OPS_RELOCK=1 to write it.")
    return [_record(line) for line in lines[1:]]


async def install(specs: Sequence[str]) -> None:
    config = rattler.Config.load_from_default_locations("rattler")
    client = rattler.Client.from_config(config)
    lock, host = Path(_LOCK.value), rattler.Subdir.current()
    if _RELOCK.value:
        solved = await _solve(specs, rattler.Subdir(_LOCKED_SUBDIR), client)
        _write_lock(lock, specs, solved)
    if _ANY_HOST.value or str(host) == _LOCKED_SUBDIR:
        records = _read_lock(lock, specs)
    else:
        records = await _solve(specs, host, client)
    await rattler.install(records, _PREFIX.value, client=client, show_progress=False)


def main(argv: Sequence[str]) -> None:
    asyncio.run(install(argv[1:]))
    # rattler's threads may still call into Python, and crash it while it shuts down.
    os._exit(0)


if __name__ == "__main__":
    app.run(main)
