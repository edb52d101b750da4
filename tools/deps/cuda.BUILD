load("@rules_cc//cc:cc_library.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

alias(
    name = "nvcc",
    actual = "root/bin/nvcc",
)

# What nvcc runs and reads.
filegroup(
    name = "compiler_files",
    srcs = glob(
        [
            "root/bin/**",
            "root/nvvm/bin/*",
            "root/nvvm/libdevice/*",
            "root/targets/*/include/**",
            "root/targets/*/nvvm/**",
        ],
        allow_empty = True,
    ),
)

# Static, so that the result also loads where there is no GPU or driver.
cc_library(
    name = "runtime",
    srcs = glob(["root/lib*/libcudart_static.a"])[:1],
    hdrs = glob(["root/include/**"]),
    includes = ["root/include"],
    linkopts = [
        "-ldl",
        "-lrt",
        "-pthread",
    ],
)
