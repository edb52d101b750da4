"""C++ rules with the project's flags, so that no consumer needs them in a .bazelrc."""

load("@rules_cc//cc:cc_library.bzl", "cc_library")
load("@rules_cc//cc:cc_test.bzl", "cc_test")

COPTS = [
    "-std=c++17",
    "-Wall",
    "-Wextra",
    # Only an explicit MulAdd fuses, so all paths through a kernel round alike.
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-semantic-interposition",
] + select({
    Label("//platforms:debug"): [],
    "//conditions:default": ["-O2"],
})

# nanobind's types are hidden, and so must be the types that hold them.
BINDING_COPTS = ["-fvisibility=hidden"]

# For what is shipped.
STRIP_LINKOPTS = select({
    Label("//platforms:debug"): [],
    "//conditions:default": ["-Wl,--strip-debug", "-Wl,--gc-sections"],
})

def infini_cc_library(name, copts = [], deps = [], **kwargs):
    """A library that may use //runtime. Clang checks that it declares all else that it includes.

    Args:
      name: The target's name.
      copts: Options beside COPTS.
      deps: Its other dependencies.
      **kwargs: Further attributes of `cc_library`.
    """
    runtime = Label("//runtime")
    is_runtime = native.package_relative_label(name) == runtime
    cc_library(
        name = name,
        copts = COPTS + copts,
        features = ["layering_check"],
        linkstatic = True,
        deps = deps + [Label("//tools/toolchains:compiler_check") if is_runtime else runtime],
        **kwargs
    )

def embedded_text(src, name = None):
    """Writes `<src>.inc`, a C++ string literal that holds the file."""
    native.genrule(
        name = name or src + "_text",
        srcs = [src],
        outs = [src + ".inc"],
        cmd = """(printf 'R"text('; cat $<; echo ')text"') >$@""",
    )

def infini_cc_test(name, deps, size = "small", copts = [], **kwargs):
    """A GoogleTest program, from `<name>.cc`."""
    cc_test(
        name = name,
        size = size,
        srcs = [name + ".cc"],
        # Optimizing a test's own code takes far longer than it saves.
        copts = COPTS + ["-O0", "-U_FORTIFY_SOURCE"] + copts,
        deps = deps + [Label("//tools/toolchains:googletest")],
        **kwargs
    )
