"""Runs ruff, clang-format and buildifier on all code, and mypy on the source."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from absl import app, flags, logging

_FIX = flags.DEFINE_bool("fix", False, "Rewrite what the formatters can.")
_BUILDIFIER = flags.DEFINE_string("buildifier", None, "Its path.", required=True)

_RUNFILES = Path(__file__).parent.parent


def _files(*patterns: str) -> list[str]:
    command = [
        "git",
        "ls-files",
        "--cached",
        "--others",
        "--exclude-standard",
        *patterns,
    ]
    names = subprocess.check_output(command, text=True).splitlines()
    return [name for name in names if os.path.exists(name)]


def _commands(buildifier: Path) -> list[list[str]]:
    python = [sys.executable, "-m"]
    clang_format = [
        sys.executable,
        "-c",
        "import clang_format; clang_format.clang_format()",
    ]
    cpp = _files("*.h", "*.c", "*.cc", "*.cuh", "*.cu")
    starlark = _files("*.bzl", "*.bazel", "*.BUILD")
    # These are checked where they are installed, beside the generated stub.
    packaged = [
        ":!bindings/python",
        ":!tools/bench",
        ":!tools/selftest",
        ":!*_bench.py",
    ]
    source = _files(
        "*.py", "bazelw", ":!tests", ":!*_test.py", ":!*_testing.py", *packaged
    )
    mypy = [*python, "mypy", "--cache-dir=.mypy_cache"]
    fix = _FIX.value
    return [
        [*python, "ruff", "check", *(["--fix"] if fix else [])],
        [*python, "ruff", "format", *([] if fix else ["--check"])],
        [*clang_format, *(["-i"] if fix else ["--dry-run", "--Werror"]), *cpp],
        [
            str(buildifier),
            *(["-lint=fix"] if fix else ["-mode=check", "-lint=warn"]),
            *starlark,
        ],
        [*mypy, "--scripts-are-modules", *source],
        [*mypy, "--package", "infini.ops", "--package", "infini.ops_vllm"],
    ]


def main(_: Sequence[str]) -> None:
    buildifier = Path(_BUILDIFIER.value).absolute()
    os.chdir(os.environ["BUILD_WORKSPACE_DIRECTORY"])
    os.environ["MYPYPATH"] = str(_RUNFILES / "bindings" / "python" / "python")
    failures = [
        command for command in _commands(buildifier) if subprocess.call(command)
    ]
    for command in failures:
        logging.error("Failed: %s ...", " ".join(command[:4]))
    sys.exit(bool(failures))


if __name__ == "__main__":
    app.run(main)
