load("@rules_cc//cc:cc_library.bzl", "cc_library")

# Headers only: the library is loaded when the first product runs.
cc_library(
    name = "cublas",
    hdrs = glob(["root/include/cublas*.h"]),
    includes = ["root/include"],
    visibility = ["//visibility:public"],
)
