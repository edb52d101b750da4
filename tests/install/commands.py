"""Installs the library, and configures CMake projects against it."""

import os
import subprocess
from pathlib import Path

import cmake

CMAKE = Path(cmake.CMAKE_BIN_DIR, "cmake")
NINJA = Path(cmake.__file__).parent.parent / "bin" / "ninja"
WARNINGS = "-Wall -Wextra -Werror"
LANGUAGES = {
    ".c": ("C", "cc", f"-std=c99 -pedantic {WARNINGS}"),
    ".cc": ("CXX", "c++", f"-std=c++17 {WARNINGS}"),
}


def attempt(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, **options)


def run(*command, **options):
    result = attempt(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def install(folder, *arguments):
    environment = {**os.environ, "BUILD_WORKING_DIRECTORY": str(folder)}
    return attempt("tools/install.sh", *arguments, env=environment)


def configure(prefix, project, folder, **variables):
    variables |= {"CMAKE_PREFIX_PATH": prefix, "CMAKE_MAKE_PROGRAM": NINJA}
    # Warnings in the library's headers count too.
    variables["CMAKE_NO_SYSTEM_FROM_IMPORTED"] = "ON"
    variables |= {f"CMAKE_{name}_FLAGS": flags for name, _, flags in LANGUAGES.values()}
    definitions = [f"-D{name}={value}" for name, value in variables.items()]
    return attempt(CMAKE, "-GNinja", "-S", project, "-B", folder, *definitions)
