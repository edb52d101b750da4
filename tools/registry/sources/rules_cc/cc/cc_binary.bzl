"""Bazel 7's built-in cc_binary."""

cc_binary = native.cc_binary
