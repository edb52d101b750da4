load("@rules_cc//cc:cc_library.bzl", "cc_library")

cc_library(
    name = "dlpack",
    hdrs = glob(["root/include/dlpack/*.h"]),
    includes = ["root/include"],
    visibility = ["//visibility:public"],
)
