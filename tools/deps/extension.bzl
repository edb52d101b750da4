"""Every dependency and its pin. Each is fetched only when a build needs it."""

load(":repositories.bzl", "conda_repository", "pip_repository", "python_repository", "system_repository")
load(":sdk.bzl", "sdk_repository")
load(":torch.bzl", "torch_repository")

def _library(repository, name, packages, build_file = None, **kwargs):
    repository(
        name = name,
        id = name,
        build_file = Label(build_file or ":{}.BUILD".format(name)),
        packages = packages,
        **kwargs
    )

def _cuda_headers(name, package, release, header, **kwargs):
    _library(
        conda_repository,
        name,
        [package],
        any_host = True,
        cuda_files = ["include/" + header],
        cuda_release = release,
        subfolder = "targets/x86_64-linux",
        **kwargs
    )

def _gcc(cpu, subdir):
    """GCC 14, which both CUDA 12 and 13 take, for glibc 2.28."""
    _library(
        conda_repository,
        "gcc_" + cpu,
        ["gxx_impl_{}=14.3.0".format(subdir), "sysroot_{}=2.28".format(subdir)],
        build_file = ":gcc.BUILD",
        # It would put this folder on the library path of all that is linked.
        removed = ["lib/gcc/{}-conda-linux-gnu/14.3.0/specs".format(cpu)],
        with_dependencies = True,
    )

def _python_packages(name, requirements, **kwargs):
    pip_repository(
        name = name,
        id = name,
        build_file = Label(":python_packages.BUILD"),
        requirements = [Label(path) for path in requirements],
        **kwargs
    )

def _vllm(name, packages):
    """A release of vLLM, without the torch and the CUDA libraries that it asks for."""
    pip_repository(
        name = name,
        id = name,
        build_file = Label(":python_packages.BUILD"),
        packages = packages + ["apache-tvm-ffi==0.1.11", "xgrammar==0.2.9"],
    )

# The title, the variables, the usual folder, and the file that it is known by.
_SDKS = {
    "iluvatar": ("Iluvatar's CoreX SDK", ["COREX_HOME"], "/usr/local/corex", "bin/clang++"),
    "metax": ("MetaX's MACA SDK", ["MACA_PATH"], "/opt/maca", "mxgpu_llvm/bin/mxcc"),
    "moore": ("Moore Threads' MUSA SDK", ["MUSA_ROOT", "MUSA_HOME", "MUSA_PATH"], "/usr/local/musa", "bin/mcc"),
    "hygon": ("Hygon's DTK", ["DTK_ROOT", "ROCM_PATH"], "/opt/dtk", "bin/hipcc"),
    "cambricon": ("Cambricon's Neuware", ["NEUWARE_HOME"], "/usr/local/neuware", "lib64/libcnrt.so"),
    "ascend": ("Ascend's CANN toolkit", ["ASCEND_HOME_PATH"], "/usr/local/Ascend/ascend-toolkit/latest", "lib64/libascendcl.so"),
}

def _deps_impl(_ctx):
    for name, (title, variables, usual_root, marker) in _SDKS.items():
        sdk_repository(name = name + "_sdk", title = title, variables = variables, usual_root = usual_root, marker = marker)

    python_repository(name = "python")
    torch_repository(name = "torch")

    _python_packages("installer", [":installer.txt"])
    _python_packages("build_packages", [":build.txt"])
    _python_packages("wheel_packages", [":wheel.txt"])
    _python_packages("consumer_packages", [":consumer.txt"])
    _python_packages("runtime_packages", [":runtime.txt"])
    _python_packages("transformers_packages", [":transformers.txt"])
    _python_packages("triton_packages", [":triton.txt"])
    _python_packages("lint_packages", [":lint.txt"])
    _vllm("vllm_oldest", ["vllm==0.26.0", "compressed-tensors==0.17.0"])
    _vllm("vllm_newest", ["vllm==0.36.0; python_version >= '3.11'", "compressed-tensors==0.20.1; python_version >= '3.11'"])

    # pip takes hashes for all of a set or for none. torch's files differ between
    # indexes, and vLLM's dependencies are ranges.
    _python_packages("test_packages", [":test.txt", ":runtime.txt"], locked = False)
    _python_packages("vllm_packages", [":vllm.txt"], locked = False)

    _library(conda_repository, "buildifier", ["buildifier=8.5.1"])
    _library(conda_repository, "dlpack", ["dlpack=1.3"], any_host = True)
    _library(conda_repository, "googletest", ["gtest=1.14.0"])
    _library(system_repository, "googletest_sources", ["googletest"], folder = "/usr/src/googletest")
    _library(conda_repository, "highway", ["libhwy=1.4.0"], any_host = True)
    _library(conda_repository, "nlohmann_json", ["nlohmann_json=3.12.0"], any_host = True)
    _library(conda_repository, "xxhash", ["xxhash=0.8.3"], any_host = True)

    _library(conda_repository, "clang", ["clang-22=22.1"], with_dependencies = True)
    _gcc("aarch64", "linux-aarch64")
    _gcc("x86_64", "linux-64")

    # The oldest Python that the abi3 extension serves.
    _library(conda_repository, "python_headers", ["python=3.10.22"], any_host = True, subfolder = "include/python3.10")
    _library(pip_repository, "nanobind", ["nanobind==3.1.0"], subfolder = "nanobind")

    _cuda_headers("cublas", "libcublas-dev=13.1.0.3", 13, "cublasLt.h")
    _cuda_headers("cublas12", "libcublas-dev=12.9.1.4", 12, "cublasLt.h", build_file = ":cublas.BUILD")
    _cuda_headers("curand", "libcurand-dev=10.4.0.35", 13, "curand.h")
    _library(
        pip_repository,
        "cuda",
        [
            "nvidia-cuda-cccl==13.0.85",
            "nvidia-cuda-crt==13.0.88",
            "nvidia-cuda-nvcc==13.0.88",
            "nvidia-cuda-runtime==13.0.96",
            "nvidia-nvvm==13.0.88",
        ],
        cuda_files = ["bin/nvcc"],
        cuda_release = 13,
        subfolder = "nvidia/cu13",
    )

    # CUDA 12's wheels have ptxas, but no nvcc.
    _library(
        conda_repository,
        "cuda12",
        [
            "cuda-cccl_linux-64=12.9.27",
            "cuda-crt-dev_linux-64=12.9.86",
            "cuda-crt-tools=12.9.86",
            "cuda-cudart-dev_linux-64=12.9.79",
            "cuda-cudart-static_linux-64=12.9.79",
            "cuda-nvcc-dev_linux-64=12.9.86",
            "cuda-nvcc-tools=12.9.86",
            "cuda-nvvm-tools=12.9.86",
        ],
        build_file = ":cuda.BUILD",
        cuda_files = ["bin/nvcc"],
        cuda_release = 12,
        # Where a toolkit has these, and where this nvcc looks.
        links = {
            "include": "targets/x86_64-linux/include",
            "lib64": "targets/x86_64-linux/lib",
            "targets/x86_64-linux/nvvm": "nvvm",
        },
    )

deps = module_extension(implementation = _deps_impl)
