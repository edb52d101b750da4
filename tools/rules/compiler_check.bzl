"""Stops a build at its start if the C++ compiler is unfit."""

load("@rules_cc//cc:find_cc_toolchain.bzl", "find_cc_toolchain", "use_cc_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")

def _compiler_check_impl(ctx):
    toolchain = find_cc_toolchain(ctx)
    _, outputs = cc_common.compile(
        name = ctx.label.name,
        actions = ctx.actions,
        cc_toolchain = toolchain,
        feature_configuration = cc_common.configure_features(
            ctx = ctx,
            cc_toolchain = toolchain,
            requested_features = ctx.features,
            unsupported_features = ctx.disabled_features,
        ),
        srcs = [ctx.file.src],
        compilation_contexts = [dep[CcInfo].compilation_context for dep in ctx.attr.deps],
    )
    passed = ctx.actions.declare_file(ctx.label.name + "_passed.h")
    ctx.actions.run_shell(
        command = ': >"$1"',
        arguments = [passed.path],
        inputs = outputs.objects + outputs.pic_objects,
        outputs = [passed],
        mnemonic = "CheckCompiler",
    )
    files = depset([passed])
    return [
        DefaultInfo(files = files),
        CcInfo(compilation_context = cc_common.create_compilation_context(headers = files)),
    ]

compiler_check = rule(
    implementation = _compiler_check_impl,
    doc = "An empty header that exists once `src` has compiled, so what depends on it waits for that.",
    attrs = {
        "deps": attr.label_list(providers = [CcInfo]),
        "src": attr.label(allow_single_file = [".cc"], doc = "Says what is needed with `#error`."),
    },
    fragments = ["cpp"],
    toolchains = use_cc_toolchain(),
)
