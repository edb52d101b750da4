"""The macro that declares a CUDA-like vendor's package."""

load("//tools/rules:cc.bzl", "infini_cc_library")
load("//tools/rules:flags.bzl", "list_flag")
load("//tools/rules:gpu.bzl", "gpu_toolchain")

# What every compiler that derives from Clang gets.
CLANG_FLAGS = [
    "-std=c++17",
    "-O2",
    "-fPIC",
    # Only an explicit MulAdd fuses, so all paths through a kernel round alike.
    "-ffp-contract=off",
]

def gpu_vendor(name, archs, runtime_linkopts, blas_linkopts, flags, **kwargs):
    """Declares `archs`, `blas` and `toolchain` from `adapter.cuh` and `blas.cuh`.

    Args:
      name: The platform's name. Its SDK is the repository `<name>_sdk`.
      archs: The default architectures.
      runtime_linkopts: How to link its runtime.
      blas_linkopts: How to link its BLAS, which only the products need.
      flags: The compiler's, beside CLANG_FLAGS.
      **kwargs: Further attributes of `gpu_toolchain`.
    """
    sdk = "@{}_sdk//:sdk".format(name)
    list_flag(name = "archs", build_setting_default = archs, visibility = ["//visibility:public"])

    # These are manual so that `//...` asks for no SDK.
    infini_cc_library(
        name = "adapter",
        defines = ['INFINI_OPS_GPU_ADAPTER=\\"{}/adapter.cuh\\"'.format(native.package_name())],
        linkopts = runtime_linkopts,
        tags = ["manual"],
        textual_hdrs = native.glob(["*.cuh"], exclude = ["blas.cuh"]),
        deps = ["//platforms/gpu:plain_adapter", sdk],
    )
    infini_cc_library(
        name = "blas",
        defines = ['INFINI_OPS_GPU_BLAS=\\"{}/blas.cuh\\"'.format(native.package_name())],
        linkopts = blas_linkopts,
        tags = ["manual"],
        textual_hdrs = ["blas.cuh"],
        visibility = ["//platforms:users"],
    )
    gpu_toolchain(
        name = "compiler",
        adapter = ":adapter",
        archs = ":archs",
        flags = flags + ["-I{root}/include"] + CLANG_FLAGS,
        sdk = sdk,
        tags = ["manual"],
        **kwargs
    )
    native.toolchain(
        name = "toolchain",
        target_settings = ["//platforms:" + name],
        toolchain = ":compiler",
        toolchain_type = "//platforms/gpu:toolchain_type",
    )
