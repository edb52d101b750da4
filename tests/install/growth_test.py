"""Programs of other releases, on a library whose operator `reverse` has grown."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.install import released

HERE = Path("tests/install").absolute()
COMPILERS = {"c99": "cc", "c++17": "c++", "c++20": "c++"}

CURRENT = Path("tests/reverse/schema.py").read_text()
OLDER = re.sub(r".*(Named\[|total).*\n", "", CURRENT)
NEWER = CURRENT.replace(
    ") -> None:",
    """    clamp: Named[bool] = True,
    window: Named[Sequence[int]] = (-1, -1),
) -> None:""",
)


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    environment = {**os.environ, "BUILD_WORKING_DIRECTORY": str(folder)}
    run("tests/install/install_reverse.sh", "--prefix=.", env=environment)
    return folder


def generate(schema, folder):
    """Writes the operator's headers below `folder`, and returns the one for C."""
    output = folder / "infini" / "ops"
    output.mkdir(parents=True, exist_ok=True)
    (folder / "schema.py").write_text(schema)
    flags = ["--name=reverse", f"--schema={folder}/schema.py", f"--output={output}"]
    run("tools/generator/generator.sh", *flags)
    return (output / "reverse_c.h").read_text()


def build(prefix, folder, schema, source, standard, *options):
    generate(schema, folder)
    flags = [f"-std={standard}", "-pedantic", "-Wall", "-Wextra", "-Werror", *options]
    flags += [f"-I{folder}", f"-I{prefix}/include", f"-L{prefix}/lib"]
    flags += ["-linfiniops", f"-Wl,-rpath,{prefix}/lib", "-o", folder / "program"]
    run(COMPILERS[standard], HERE / source, *flags)
    return folder / "program"


@pytest.mark.parametrize("schema", [OLDER, CURRENT], ids=["binary", "source"])
def test_an_older_c_program_runs(prefix, tmp_path, schema):
    run(build(prefix, tmp_path, schema, "older_caller.c", "c99"))


@pytest.mark.parametrize("standard", ["c++17", "c++20"])
def test_an_older_cpp_program_builds_and_runs(prefix, tmp_path, standard):
    build(prefix, tmp_path, OLDER, "older_caller.cc", standard, "-fsyntax-only")
    run(build(prefix, tmp_path, CURRENT, "older_caller.cc", standard))


def test_a_newer_c_program_runs_unless_it_needs_more(prefix, tmp_path):
    run(build(prefix, tmp_path, NEWER, "newer_caller.c", "c99"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "    bias:",
            "    mask: Named[Tensor | None] = None,\n    bias:",
            "must begin",
        ),
        ("    step:", "    start: int = 0,\n    step:", "must begin"),
        ("scale: Named[float] = 1.0", "scale: Named[int] = 1", "must begin"),
        ("    scale: Named[float] = 1.0,\n", "", "must begin"),
        (
            ") -> None",
            "    k: Named[int] = 1,\n) -> None",
            r"Add .*: const int64_t\* k;",
        ),
    ],
)
def test_an_edit_of_a_released_struct_is_caught(tmp_path, old, new, message):
    record = generate(OLDER, tmp_path) + (
        "struct infini_ops_reverse_named { const DLTensor* bias; const double* scale;"
        " const DLTensor* total; const bool* return_total; };"
    )
    released.check_structs(generate(CURRENT, tmp_path), record)
    with pytest.raises(AssertionError, match=message):
        released.check_structs(generate(CURRENT.replace(old, new), tmp_path), record)
