"""conda-forge's GCC with a sysroot of glibc 2.28, as a C++ toolchain."""

load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")
load("@rules_cc//cc:defs.bzl", "cc_toolchain")

# Bazel asks for a path for llvm-cov too, which it runs only for Clang.
_TOOLS = ["ar", "cpp", "gcc", "gcov", "ld", "llvm-cov", "nm", "objcopy", "objdump", "strip"]

def _files(name, patterns, **kwargs):
    native.filegroup(name = name, srcs = native.glob(["root/" + pattern for pattern in patterns], allow_empty = True), **kwargs)

def pinned_gcc(name):
    """Declares the toolchain that is installed under the repository's `root`.

    Args:
      name: The `cc_toolchain`'s name.
    """
    (compiler,) = native.glob(["root/bin/*-conda-linux-gnu-gcc"])
    triple = compiler.removeprefix("root/bin/").removesuffix("-gcc")
    programs = ["bin/{}-*".format(triple), triple + "/bin/*", "libexec/gcc/*/*/*"]
    headers = ["lib/gcc/*/*/include*/**", triple + "/sysroot/usr/include/**"]
    libraries = ["lib/gcc/*/*/*", triple + "/sysroot/lib64/*", triple + "/sysroot/usr/lib64/*"]
    _files("programs", programs)
    _files("compiler_files", programs + headers)
    _files("linker_files", programs + libraries)
    _files("all_files", programs + headers + libraries)

    # What an emulator needs to start a program.
    _files("loader", [triple + "/sysroot/lib64/ld-linux-*"], visibility = ["//visibility:public"])
    _files("unwinder", ["lib/gcc/*/*/libgcc_s.so.1"], visibility = ["//visibility:public"])

    cc_toolchain_config(
        name = "config",
        abi_libc_version = "glibc_2.28",
        abi_version = "gcc",
        compiler = "gcc",
        cpu = triple.partition("-")[0],
        host_system_name = "x86_64-linux-gnu",
        target_libc = "glibc_2.28",
        target_system_name = triple,
        toolchain_identifier = triple,
        tool_paths = {tool: "root/bin/{}-{}".format(triple, tool) for tool in _TOOLS},
        # These five are what Bazel gives the host's own GCC.
        compile_flags = ["-fstack-protector", "-Wall", "-Wno-free-nonheap-object", "-fno-omit-frame-pointer"],
        dbg_compile_flags = ["-g"],
        opt_compile_flags = ["-g0", "-O2", "-D_FORTIFY_SOURCE=1", "-DNDEBUG", "-ffunction-sections", "-fdata-sections"],
        link_flags = ["-Wl,-z,relro,-z,now", "-pass-exit-codes"],
        opt_link_flags = ["-Wl,--gc-sections"],
        # Its own headers then have relative paths, which Bazel can match with the inputs.
        unfiltered_compile_flags = ["-no-canonical-prefixes", "-fno-canonical-system-headers"],
        # Such a system's libstdc++ is GCC 8's, so ours is linked in. libgcc_s stays
        # shared, since exceptions cross libraries only with one unwinder.
        link_libs = ["-l:libstdc++.a", "-Wl,--push-state,--as-needed", "-lm", "-ldl", "-lpthread", "-Wl,--pop-state"],
    )
    cc_toolchain(
        name = name,
        all_files = ":all_files",
        ar_files = ":programs",
        as_files = ":compiler_files",
        compiler_files = ":compiler_files",
        dwp_files = ":programs",
        linker_files = ":linker_files",
        objcopy_files = ":programs",
        strip_files = ":programs",
        toolchain_config = ":config",
        visibility = ["//visibility:public"],
    )
