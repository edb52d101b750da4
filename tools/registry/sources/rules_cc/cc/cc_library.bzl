"""Bazel 7's built-in cc_library."""

cc_library = native.cc_library
