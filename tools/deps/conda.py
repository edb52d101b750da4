"""Installs conda-forge packages: conda.py --prefix=FOLDER SPEC..."""

import asyncio
import os
from collections.abc import Sequence

import rattler
from absl import app, flags

_PREFIX = flags.DEFINE_string("prefix", None, "Folder to install in.", required=True)
_WITH_DEPENDENCIES = flags.DEFINE_bool(
    "with_dependencies", False, "Also install what the packages depend on."
)


async def install(specs: Sequence[str]) -> None:
    config = rattler.Config.load_from_default_locations("rattler")
    client = rattler.Client.from_config(config)
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(client=client),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    if not _WITH_DEPENDENCIES.value:
        names = {spec.partition("=")[0] for spec in specs}
        records = [record for record in records if record.name.normalized in names]
    await rattler.install(records, _PREFIX.value, client=client, show_progress=False)


def main(argv: Sequence[str]) -> None:
    asyncio.run(install(argv[1:]))
    # rattler's threads may still call into Python, and crash it while it shuts down.
    os._exit(0)


if __name__ == "__main__":
    app.run(main)
