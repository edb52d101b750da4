load("@rules_cc//cc:cc_library.bzl", "cc_library")

cc_library(
    name = "python_headers",
    hdrs = glob(["root/**/*.h"]),
    defines = ["Py_LIMITED_API=0x030A0000"],
    includes = ["root"],
    visibility = ["//visibility:public"],
)
