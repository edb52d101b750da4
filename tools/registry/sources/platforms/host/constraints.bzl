"""The hosts that InfiniOps builds on."""

load("@host_cpu//:cpu.bzl", "CPU")

HOST_CONSTRAINTS = [
    "@platforms//cpu:" + CPU,
    "@platforms//os:linux",
]
