"""The rule that generates the operators that only ATen has."""

load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("//tools/rules:python.bzl", "PYTHON_REQUIREMENTS")

def _aten_operators_impl(ctx):
    # Only the generator knows the headers' names.
    include = ctx.actions.declare_directory("include")
    args = ctx.actions.args()
    args.add("--names", ctx.file.names)
    args.add("--schemas", ctx.file.schemas)
    args.add("--output", ctx.outputs.outs[0].dirname)
    args.add("--include", include.path)
    ctx.actions.run(
        executable = ctx.executable._generator,
        arguments = [args],
        inputs = [ctx.file.names, ctx.file.schemas],
        outputs = ctx.outputs.outs + [include],
        mnemonic = "GenerateAtenOperators",
        execution_requirements = PYTHON_REQUIREMENTS,
        use_default_shell_env = True,
    )
    context = cc_common.create_compilation_context(
        headers = depset([include]),
        includes = depset([include.path]),
    )
    return [DefaultInfo(files = depset([include])), CcInfo(compilation_context = context)]

aten_operators = rule(
    implementation = _aten_operators_impl,
    doc = "Writes `outs`. As a C++ dependency, it is a header for each operator.",
    attrs = {
        "names": attr.label(allow_single_file = True),
        "outs": attr.output_list(),
        "schemas": attr.label(allow_single_file = True),
        "_generator": attr.label(default = "//tools/generator/aten", cfg = "exec", executable = True),
    },
)
