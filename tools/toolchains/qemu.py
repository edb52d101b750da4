"""Runs an AArch64 program of the pinned toolchain: qemu.py PROGRAM ARGUMENT...

QEMU_CPU chooses the processor. By default it has every extension.
"""

import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from absl import app, flags

_LOADER = flags.DEFINE_string("loader", None, "The sysroot's ld.so.", required=True)
_UNWINDER = flags.DEFINE_string("unwinder", None, "GCC's libgcc_s.", required=True)


def main(argv: Sequence[str]) -> None:
    qemu = shutil.which("qemu-aarch64")
    if not qemu:
        sys.exit("There is no qemu-aarch64 on the PATH. Install Debian's qemu-user.")
    libraries = Path(_LOADER.value).resolve().parent
    path = f"{libraries}:{Path(_UNWINDER.value).resolve().parent}"
    options = ["-L", str(libraries.parent), "-E", f"LD_LIBRARY_PATH={path}"]
    os.execv(qemu, [qemu, *options, *argv[1:]])


if __name__ == "__main__":
    app.run(main)
