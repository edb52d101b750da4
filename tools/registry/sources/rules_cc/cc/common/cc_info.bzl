"""Bazel 7's built-in CcInfo."""

load(":builtins.bzl", "BuiltinCcInfo")

CcInfo = BuiltinCcInfo
