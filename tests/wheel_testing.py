"""Builds the wheel, and installs it in a folder."""

import os
import subprocess
import sys


def build(folder):
    environment = os.environ | {"BUILD_WORKSPACE_DIRECTORY": str(folder)}
    subprocess.run(["tools/wheel.sh", "--version=1.2.3"], env=environment, check=True)
    (wheel,) = (folder / "dist").iterdir()
    return wheel


def install(wheel, site):
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--no-deps"]
    subprocess.run([*pip, "--no-compile", "--target", site, wheel], check=True)
    return site
