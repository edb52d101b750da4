"""The macro that declares a config."""

load(":cc.bzl", "BINDING_COPTS", "infini_cc_library")
load(":python.bzl", "PYTHON_REQUIREMENTS")

def _generate_impl(ctx):
    ctx.actions.run(
        executable = ctx.executable._generator,
        arguments = ["--schema", ctx.file.schema.path, "--output", ctx.outputs.outs[0].dirname],
        inputs = [ctx.file.schema],
        outputs = ctx.outputs.outs,
        mnemonic = "GenerateConfig",
        progress_message = "Generating from %{input}",
        execution_requirements = PYTHON_REQUIREMENTS,
        use_default_shell_env = True,
    )

_generate = rule(
    implementation = _generate_impl,
    attrs = {
        "outs": attr.output_list(),
        "schema": attr.label(allow_single_file = [".py"]),
        "_generator": attr.label(default = "//tools/generator:config_generator", cfg = "exec", executable = True),
    },
)

def infini_config(name):
    """Declares a config from `<name>.py`. `CONFIGS` in ops/operators.bzl lists it.

    The targets are `<name>`, included as `<infini/ops/{name}.h>`, and `<name>_c`,
    `<name>_binding`, `<name>_stub` and `<name>_reference`.

    Args:
      name: The config's name, such as "matmul_config" for `MatmulConfig`.
    """
    visibility = ["//visibility:public"]
    _generate(
        name = name + "_generate",
        schema = name + ".py",
        outs = [name + suffix for suffix in [".h", "_c.h", "_c.cc", "_python.cc", ".pyi", ".md"]],
    )
    infini_cc_library(
        name = name,
        hdrs = [name + ".h"],
        include_prefix = "infini/ops",
        strip_include_prefix = ".",
        visibility = visibility,
    )
    infini_cc_library(
        name = name + "_c",
        srcs = [name + "_c.cc"],
        hdrs = [name + "_c.h"],
        include_prefix = "infini/ops",
        strip_include_prefix = ".",
        implementation_deps = [name, Label("//bindings/c:core")],
        deps = [Label("//bindings/c:header")],
        alwayslink = True,
        visibility = visibility,
    )
    infini_cc_library(
        name = name + "_binding",
        srcs = [name + "_python.cc"],
        copts = BINDING_COPTS,
        deps = [name, Label("//bindings/python:core"), Label("@nanobind")],
        alwayslink = True,
        visibility = visibility,
    )
    native.filegroup(name = name + "_stub", srcs = [name + ".pyi"], visibility = visibility)
    native.filegroup(name = name + "_reference", srcs = [name + ".md"], visibility = visibility)
