"""What the tests of a family of operators share."""

load(":python.bzl", "python_library")

def family_testing(name, deps = []):
    """Declares a library of the package's `*_testing.py`, and those files for the self-test."""
    native.filegroup(
        name = name + "_sources",
        srcs = native.glob(["*_testing.py"]),
        visibility = ["//tools/selftest:__pkg__"],
    )
    python_library(name = name, srcs = [name + "_sources"], deps = deps + ["//tests/harness"])
