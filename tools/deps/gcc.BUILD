load("@infiniops//tools/toolchains:gcc.bzl", "pinned_gcc")

pinned_gcc(name = "toolchain")
