"""Writes compile_commands.json in the workspace, for clangd and other tools.

Arguments after `--` go to Bazel, as in `-- -- --config=nvidia`.
"""

import json
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from absl import app, flags, logging

_TARGETS = flags.DEFINE_string("targets", "//...", "Whose sources to list.")


def _bazel(command: str, *arguments: str) -> str:
    return subprocess.check_output(["./bazelw", command, *arguments], text=True)


def main(argv: Sequence[str]) -> None:
    os.chdir(os.environ["BUILD_WORKSPACE_DIRECTORY"])
    options, workspace = argv[1:], Path.cwd()
    # The commands read generated headers.
    _bazel(
        "build",
        "--output_groups=compilation_prerequisites_INTERNAL_",
        *options,
        _TARGETS.value,
    )
    query = f"mnemonic(CppCompile, deps({_TARGETS.value}))"
    found = _bazel(
        "aquery", "--output=jsonproto", "--noinclude_artifacts", *options, query
    )
    root = Path(_bazel("info", *options, "execution_root").strip())
    entries = {}
    for action in json.loads(found)["actions"]:
        arguments = action["arguments"]
        source = arguments[arguments.index("-c") + 1]
        path = workspace / source if (workspace / source).exists() else root / source
        entries[path] = {
            "directory": str(root),
            "file": str(path),
            "arguments": arguments,
        }
    output = workspace / "compile_commands.json"
    output.write_text(json.dumps(list(entries.values()), indent=2) + "\n")
    logging.info("Wrote %d commands to %s", len(entries), output)


if __name__ == "__main__":
    app.run(main)
