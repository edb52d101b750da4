"""Builds and runs programs with no Bazel, against a prefix that was moved."""

import ctypes
import re
import shlex
from pathlib import Path

import pkgconf
import pytest

from tests.docs.blocks import blocks
from tests.install import released
from tests.install.commands import CMAKE, LANGUAGES, attempt, configure, install, run
from tools.distribution import version

HERE = Path("tests/install").absolute()
EXAMPLES = Path("examples/installed").absolute()
RELEASE = version.release()
MAJOR, MINOR = map(int, RELEASE.split(".")[:2])


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    for _ in range(2):  # The second replaces the first.
        result = install(folder, "--prefix", "first")
        assert result.stdout == f"{folder}/first\n", result.stderr
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def exported(prefix):
    library = prefix / "lib" / "libinfiniops.so"
    lines = run("nm", "--dynamic", "--defined-only", "--extern-only", "-C", library)
    rows = [line.split(maxsplit=2) for line in lines.splitlines()]
    return {name.partition("@")[0] for _, kind, name in rows if kind != "A"}


def pkg_config(prefix, *options):
    environment = {"PKG_CONFIG_LIBDIR": str(prefix / "lib" / "pkgconfig")}
    return run(pkgconf.get_executable(), *options, "infiniops", env=environment).strip()


def build_by_pkg_config(prefix, source, folder, *options):
    _, compiler, flags = LANGUAGES[source.suffix]
    found = shlex.split(pkg_config(prefix, "--cflags", "--libs"))
    rpath = f"-Wl,-rpath,{pkg_config(prefix, '--variable=libdir')}"
    program = folder / source.stem
    run(compiler, *flags.split(), source, *found, rpath, *options, "-o", program)
    return program


def build_by_cmake(prefix, source, folder):
    language = LANGUAGES[source.suffix][0]
    result = configure(prefix, HERE, folder, LANGUAGE=language, SOURCE=source)
    assert result.returncode == 0, result.stderr
    run(CMAKE, "--build", folder)
    return folder / "consumer"


@pytest.mark.parametrize("build", [build_by_cmake, build_by_pkg_config])
@pytest.mark.parametrize("source", ["consumer.cc", "consumer.c"])
def test_a_consumer_builds_and_passes(prefix, tmp_path, build, source):
    result = attempt(build(prefix, HERE / source, tmp_path), env={})
    assert (result.returncode, result.stderr) == (0, "")


@pytest.fixture(scope="module")
def examples(prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    result = configure(prefix, EXAMPLES, folder, CMAKE_BUILD_TYPE="Release")
    assert result.returncode == 0, result.stderr
    run(CMAKE, "--build", folder)
    return folder


@pytest.mark.parametrize(
    ("name", "output"),
    [
        ("add", "11 22 33"),
        ("owning_tensor", "11 22 13 24"),
        ("own_operator", "1.5 4.5 9.5"),
    ],
)
def test_an_example_prints_its_result(examples, name, output):
    assert run(examples / name).strip() == output


def test_the_readmes_example_builds_as_the_manual_says(prefix, tmp_path):
    (tmp_path / "main.cc").write_text(*blocks("README", "cpp"))
    project = "cmake_minimum_required(VERSION 3.16)\nproject(engine CXX)\n"
    project += "add_executable(engine main.cc)\n"
    (tmp_path / "CMakeLists.txt").write_text(project + blocks("installing", "cmake")[0])
    assert configure(prefix, tmp_path, tmp_path / "build").returncode == 0
    run(CMAKE, "--build", tmp_path / "build")
    assert run(tmp_path / "build" / "engine") == "24\n"

    commands = blocks("installing", "sh")[-1].replace("DIR", str(prefix))
    commands = commands.replace("pkg-config", str(pkgconf.get_executable()))
    run("sh", "-ec", commands, cwd=tmp_path)
    assert run(tmp_path / "a.out") == "24\n"


def test_plain_cpp_runs_an_operator_on_the_gpu(prefix, examples):
    if pkg_config(prefix, "--variable=accelerator") != "nvidia":
        pytest.skip("this build has no NVIDIA kernels")
    result = attempt(examples / "gpu")
    if result.returncode == 77:
        pytest.skip(result.stdout.strip())
    assert result.stdout.startswith("Added 262144 elements on "), result.stderr


def test_the_licences_are_installed(prefix):
    for name in ["LICENSE", "NOTICE", "licenses/xxhash.txt"]:
        assert (prefix / "share/doc/infiniops" / name).read_text()


RECORD = (HERE / "released_abi.c").read_text()
RELEASED = released.with_struct_functions(released.declarations(RECORD))


def c_headers(prefix):
    return "".join(path.read_text() for path in prefix.rglob("*.h"))


def test_no_released_c_symbol_has_gone(exported):
    assert {"infini_ops_add", "infini_ops_version"} <= RELEASED.keys() <= exported


def test_the_c_declarations_are_the_released_ones(prefix, exported):
    current = released.declarations(c_headers(prefix))
    assert current.keys() == {s for s in exported if s.startswith("infini_ops_")}
    for name, text in current.items():
        assert name in RELEASED, f"Add this to tests/install/released_abi.c: {text}"
        assert text == RELEASED[name]


def test_the_c_structs_have_only_grown(prefix):
    released.check_structs(c_headers(prefix), RECORD)


def test_the_c_constants_and_layouts_are_the_released_ones(prefix, tmp_path):
    result = attempt(build_by_pkg_config(prefix, HERE / "released_abi.c", tmp_path))
    assert (result.returncode, result.stderr) == (0, "")


def test_only_what_the_headers_declare_is_exported(prefix, exported):
    headers = "".join(path.read_text() for path in prefix.rglob("*.h"))
    words = set(re.findall(r"\w+", re.sub(r"//.*", "", headers)))
    assert "infini::ops::Add::Implementations()" in exported
    for symbol in exported:
        name = re.sub(r"^(vtable|typeinfo|typeinfo name) for |\[abi:\w+\]", "", symbol)
        name = name.partition("(")[0]
        assert name.startswith(("infini::ops::", "infini_ops_")), symbol
        assert set(re.findall(r"\w+", name)) <= words, symbol


def test_the_library_is_versioned_and_needs_only_the_systems(prefix):
    library = prefix / "lib" / "libinfiniops.so"
    assert library.resolve() == prefix / "lib" / f"libinfiniops.so.{RELEASE}"
    dynamic = run("readelf", "--dynamic", library)
    assert re.findall(r"\(SONAME\).*\[(.*)\]", dynamic) == [f"libinfiniops.so.{MAJOR}"]
    assert "PATH)" not in dynamic
    needed = set(re.findall(r"\(NEEDED\).*\[(?:lib)?([^.]*)", dynamic))
    system = {"c", "dl", "gcc_s", "m", "pthread", "rt", "stdc++"}
    system |= {"ld-linux-aarch64", "ld-linux-x86-64"}
    assert "stdc++" in needed and needed <= system

    query = ctypes.CDLL(str(library)).infini_ops_version
    query.restype = ctypes.c_char_p
    assert query().decode() == pkg_config(prefix, "--modversion") == RELEASE


@pytest.mark.parametrize(
    ("wanted", "is_found"),
    [
        (f"{RELEASE};EXACT", True),
        (f"{MAJOR}.{MINOR + 1}", False),
        ("0.0.1", False),
        (f"0.0.1...{RELEASE}", True),
        (f"0.0.1...<{RELEASE}", False),
    ],
)
def test_cmake_compares_versions(prefix, tmp_path, wanted, is_found):
    source = HERE / "consumer.c"
    result = configure(
        prefix, HERE, tmp_path, LANGUAGE="C", SOURCE=source, WANTED=wanted
    )
    assert (result.returncode == 0) == is_found, result.stderr
    assert is_found or f"version: {RELEASE}" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "--prefix must have a value"),
        (["--prefix="], "--prefix must not be empty"),
        (["--prefix=a", "b"], "Unexpected argument: b"),
        (["--prefix=file"], "Not a directory"),
    ],
)
def test_a_bad_prefix_is_named(tmp_path, arguments, message):
    (tmp_path / "file").touch()
    result = install(tmp_path, *arguments)
    assert result.returncode == 1
    assert message in result.stderr and "Traceback" not in result.stderr
