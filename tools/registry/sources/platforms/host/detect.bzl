"""Finds the processor of the host, which InfiniOps takes to run Linux."""

def _host_cpu_impl(ctx):
    cpu = {"amd64": "x86_64", "arm64": "aarch64"}.get(ctx.os.arch, ctx.os.arch)
    ctx.file("cpu.bzl", "CPU = {}\n".format(repr(cpu)))
    ctx.file("BUILD.bazel")

host_cpu = repository_rule(implementation = _host_cpu_impl)
