"""What Bazel would run for each vendor, given a placeholder for its SDK."""

import dataclasses
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

WORKSPACE = os.environ["BUILD_WORKSPACE_DIRECTORY"]
PACKAGE = "//ops/linear:package"


@dataclasses.dataclass
class Sdk:
    variable: str
    marker: str
    libraries: str
    flags: str = ""


GPUS = {
    "iluvatar": Sdk("COREX_HOME", "bin/clang++", "cudart cublas", "-x ivcore,--cuda-gpu-arch=ivcore11,--cuda-gpu-arch=ivcore20,--cuda-path={root}"),
    "metax": Sdk("MACA_PATH", "mxgpu_llvm/bin/mxcc", "mcruntime mcblas", "-x maca,--offload-arch=xcore1000,--maca-path={root}"),
    "moore": Sdk("MUSA_ROOT", "bin/mcc", "musart mublas", "-x musa,--cuda-gpu-arch=mp_22,--cuda-gpu-arch=mp_31"),
    "hygon": Sdk("DTK_ROOT", "bin/hipcc", "amdhip64 hipblas", "-x hip,--offload-arch=gfx906,--offload-arch=gfx936,--gpu-max-threads-per-block=1024"),
}  # fmt: skip
PLUG_INS = {
    "cambricon": Sdk("NEUWARE_HOME", "lib64/libcnrt.so", "cnrt torch_mlu"),
    "ascend": Sdk("ASCEND_HOME_PATH", "lib64/libascendcl.so", "ascendcl torch_npu"),
}
SDKS = GPUS | PLUG_INS


def bazel(*arguments, **variables):
    """Every SDK but those of `variables` is missing."""
    missing = {sdk.variable: "/nonexistent" for sdk in SDKS.values()}
    environment = os.environ | missing | {k: str(v) for k, v in variables.items()}
    del environment["PYTHONPATH"]
    command = ["./bazelw", *arguments]
    return subprocess.run(
        command, cwd=WORKSPACE, env=environment, capture_output=True, text=True
    )


def commands(target, *flags, **variables):
    """Returns the command lines of the actions, by their mnemonic."""
    query = f"mnemonic('GpuCompile|CppCompile|CppLink', deps({target}))"
    options = ["--output=jsonproto", "--noinclude_artifacts"]
    result = bazel("aquery", *options, *flags, query, **variables)
    assert result.returncode == 0, result.stderr
    found = {}
    for action in json.loads(result.stdout)["actions"]:
        line = " ".join(action["arguments"]) + " "
        found.setdefault(action["mnemonic"], []).append(line)
    return found


def error_of(*flags, target=PACKAGE, **variables):
    result = bazel("build", "--nobuild", *flags, target, **variables)
    lines = result.stderr.splitlines()
    (error,) = [line for line in lines if line.startswith("Error in fail: ")]
    assert result.returncode != 0
    return error


def placeholder(folder, sdk):
    for file in (sdk.marker, "lib64/placeholder"):
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).touch()
    return {sdk.variable: folder}


def assert_links(line, root, sdk):
    assert f"-L{root}/lib64 " in line and f"-Wl,-rpath,{root}/lib64 " in line
    assert all(f"-l{name}" in line for name in sdk.libraries.split())
    assert not any(word in line for word in ("cudart_static", "-lgomp", "-fopenmp"))


@pytest.mark.parametrize("name", GPUS)
def test_a_gpu_vendors_compiler_and_libraries(tmp_path, name):
    sdk = GPUS[name]
    found = commands(PACKAGE, f"--config={name}", **placeholder(tmp_path, sdk))
    assert any("/gemm_ex.cu " in line for line in found["GpuCompile"])
    for line in found["GpuCompile"]:
        assert line.startswith(f"{tmp_path}/{sdk.marker} ")
        wanted = sdk.flags.format(root=tmp_path).split(",")
        wanted += [f"-I{tmp_path}/include", "-std=c++17", "-fPIC", "-ffp-contract=off"]
        wanted.append(f'-DINFINI_OPS_GPU_ADAPTER="platforms/{name}/adapter.cuh"')
        assert [flag for flag in wanted if f" {flag} " not in line] == []
        # MetaX's and Moore's compilers refuse the first three.
        assert not any(
            word in line for word in (" -pthread", " -B", " -flto", "nvidia")
        )
    assert not any(str(tmp_path) in line for line in found["CppCompile"])
    (link,) = [line for line in found["CppLink"] if "_C.abi3.so" in line]
    assert_links(link, tmp_path, sdk)


def test_only_the_products_link_blas_and_architectures_are_a_flag(tmp_path):
    flags = ["--config=hygon", "--//platforms/hygon:archs=gfx928,gfx936"]
    variables = placeholder(tmp_path, GPUS["hygon"])
    found = commands("//ops/relu:package", *flags, **variables)
    assert not any("blas" in line for line in found["CppLink"])
    (line,) = [line for line in found["GpuCompile"] if "relu_gpu.cu" in line]
    assert (
        " --offload-arch=gfx928 --offload-arch=gfx936 " in line and "gfx906" not in line
    )
    error = error_of(flags[0], "--//platforms/hygon:archs=sm_80", **variables)
    assert "takes names that start with gfx, got 'sm_80'" in error


@pytest.mark.parametrize("name", PLUG_INS)
def test_a_plug_in_is_linked_and_no_kernel_is_compiled(tmp_path, name):
    sdk, site = PLUG_INS[name], tmp_path / "site"
    plug_in, program = sdk.libraries.split()[1], "//tests/torch:bridge_test"
    site.mkdir()
    (torch,) = [Path(p, "torch") for p in sys.path if Path(p, "torch/lib").is_dir()][:1]
    (site / "torch").symlink_to(torch)
    python = tmp_path / "python"
    python.write_text(
        f'#!/bin/sh\nPYTHONPATH="{site}" exec "{sys.executable}" -S "$@"\n'
    )
    python.chmod(0o755)
    variables = placeholder(tmp_path / "sdk", sdk) | {"INFINI_OPS_TORCH_PYTHON": python}
    error = error_of(f"--config={name}", target=program, **variables)
    assert f"INFINI_OPS_TORCH_PYTHON to an interpreter that has {plug_in}" in error

    (site / plug_in).mkdir()
    found = commands(program, f"--config={name}", **variables)
    assert "GpuCompile" not in found
    (link,) = [line for line in found["CppLink"] if "/bridge_test " in line]
    assert_links(link, tmp_path / "sdk", sdk)
    assert f"-Wl,-rpath,{site / plug_in}/" in link


@pytest.mark.parametrize("name", SDKS)
def test_a_missing_sdk_is_one_error_that_names_its_variable(name):
    sdk = SDKS[name]
    target = PACKAGE if name in GPUS else f"@{name}_sdk//:sdk"
    error = error_of(f"--config={name}", target=target)
    assert f"Set {sdk.variable} to" in error and f"/nonexistent/{sdk.marker}" in error


def test_any_of_moores_variables_serves(tmp_path):
    placeholder(tmp_path, GPUS["moore"])
    variables = dict(MUSA_ROOT="", MUSA_HOME="", MUSA_PATH=f"{tmp_path}/")
    lines = commands("//ops/relu:gpu", "--config=moore", **variables)["GpuCompile"]
    assert {line.split()[0] for line in lines} == {f"{tmp_path}/bin/mcc"}


def test_missing_sdks_leave_other_builds_alone():
    flags = ["--config=hygon", "--//platforms:accelerator=none"]
    assert "GpuCompile" not in commands(PACKAGE, *flags)
    lines = commands(PACKAGE, "--config=nvidia", "--config=triton")["GpuCompile"]
    assert any("sm80/gemv.cu" in line for line in lines)


def test_the_portable_build_has_no_override():
    lines = commands("//bindings/python", "--config=portable")["GpuCompile"]
    assert all("portable_adapter.cuh" in line for line in lines)
    assert not any("/nvidia/" in line.partition(" -c ")[2] for line in lines)


def test_cuda_12_takes_nothing_from_cuda_13():
    found = commands(PACKAGE, "--config=cuda12", CUDA_HOME="")
    text = " ".join(line for lines in found.values() for line in lines)
    assert set(re.findall(r"deps~(cu\w+)", text)) == {"cuda12", "cublas12"}


@pytest.mark.parametrize(
    ("config", "version", "missing", "message"),
    [
        ("nvidia", 12040, "", "CUDA 12.4, but this build needs 13.0 or a later 13.x: unset it to fetch CUDA 13.0."),
        ("nvidia", 12090, "", "or add --config=cuda12"),
        ("cuda12", 12080, "", "needs 12.9 or a later 12.x"),
        ("cuda12", 13000, "", "or leave out --config=cuda12"),
        ("cuda12", 12090, "bin/nvcc", "which has no bin/nvcc"),
        ("nvidia", "", "", "states no release"),
    ],
)  # fmt: skip
def test_an_unfit_toolkit_is_one_error(tmp_path, config, version, missing, message):
    for file in {"bin/nvcc", "include/cuda.h"} - {missing}:
        (tmp_path / file).parent.mkdir()
        (tmp_path / file).write_text(f"#define CUDA_VERSION {version}\n")
    target = "//platforms/nvidia:runtime"
    assert message in error_of(f"--config={config}", target=target, CUDA_HOME=tmp_path)


def test_two_accelerators_are_an_error():
    error = error_of("--config=nvidia", "--config=metax")
    assert "A build holds one accelerator, got nvidia and metax." in error
