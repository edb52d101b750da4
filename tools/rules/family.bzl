"""What a family of operators declares beside its kernels."""

load("//platforms:accelerators.bzl", "if_any")
load(":cc.bzl", "infini_cc_library")
load(":gpu.bzl", "NEEDS_ACCELERATOR")
load(":python.bzl", "python_library")

def gpu_kernel_table(name, deps, nvidia_deps, other_deps = [], **kwargs):
    """Compiles `table.cc`, the family's table of GPU kernels.

    Args:
      name: The target's name.
      deps: The kernels that all vendors have.
      nvidia_deps: Those that the table lists under INFINI_OPS_HAS_NVIDIA_KERNELS.
      other_deps: Those that it lists otherwise.
      **kwargs: Further attributes of a C++ library.
    """
    nvidia = [Label("//platforms/nvidia:with_overrides")]
    infini_cc_library(
        name = name,
        srcs = ["table.cc"],
        local_defines = if_any(nvidia, ["INFINI_OPS_HAS_NVIDIA_KERNELS"]),
        target_compatible_with = NEEDS_ACCELERATOR,
        deps = deps + select({nvidia[0]: nvidia_deps, "//conditions:default": other_deps}),
        **kwargs
    )

def family_testing(name, deps = []):
    """Declares a library of the package's `*_testing.py`, and those files for the self-test."""
    native.filegroup(
        name = name + "_sources",
        srcs = native.glob(["*_testing.py"]),
        visibility = ["//tools/selftest:__pkg__"],
    )
    python_library(name = name, srcs = [name + "_sources"], deps = deps + ["//tests/harness"])
