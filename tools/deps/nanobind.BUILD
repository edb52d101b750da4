load("@rules_cc//cc:cc_library.bzl", "cc_library")

# Split mode: the compiled part is the nanobind-backend wheel.
cc_library(
    name = "nanobind",
    hdrs = glob(["root/include/**/*.h"]),
    defines = [
        "NB_BACKEND_MODULE=nanobind_backend",
        "NB_BACKEND_PYPI=nanobind-backend",
        "NB_DOMAIN=infiniops",
    ],
    includes = ["root/include"],
    visibility = ["//visibility:public"],
    deps = ["@python_headers"],
)
