load("@rules_cc//cc:cc_library.bzl", "cc_library")

# Headers only, so that a wheel has no library to bundle.
cc_library(
    name = "highway",
    hdrs = glob(["root/include/hwy/**/*.h"]),
    defines = ["HWY_HEADER_ONLY"],
    includes = ["root/include"],
    visibility = ["//visibility:public"],
)
