"""The `infini.ops` Python package, for a list of operators."""

load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("//ops:operators.bzl", "config_targets")
load(":cc.bzl", "STRIP_LINKOPTS")
load(":python.bzl", "PythonInfo", "runfiles_path")

def _python_tree_impl(ctx):
    sources = {
        "{}/{}".format(folder, source.basename): source
        for target, folder in ctx.attr.contents.items()
        for source in target.files.to_list()
    }
    for source in ctx.files.suite:
        sources["infini/ops/selftest/test-suite/" + runfiles_path(ctx, source).partition("/")[2]] = source
    files = []
    for path, source in sources.items():
        files.append(ctx.actions.declare_file("{}/{}".format(ctx.label.name, path)))
        ctx.actions.symlink(output = files[-1], target_file = source)
    root = runfiles_path(ctx, files[0]).removesuffix("/" + sources.keys()[0])
    return [DefaultInfo(files = depset(files), runfiles = ctx.runfiles(files)), PythonInfo(path = depset([root]))]

_python_tree = rule(
    implementation = _python_tree_impl,
    doc = "Lays files out as they are installed.",
    attrs = {
        "contents": attr.label_keyed_string_dict(allow_files = True, doc = "Each target's folder."),
        "suite": attr.label_list(allow_files = True, doc = "Tests, which keep their paths."),
    },
)

def infini_python_package(name, operators, with_benchmarks = False, with_aten = False, with_selftest = False, with_vllm = False, **kwargs):
    """Builds `infini.ops`, laid out under `<name>/` as in a wheel.

    Args:
      name: The target's name. Python targets depend on it.
      operators: The operators' packages, such as "@infiniops//ops/add".
      with_benchmarks: Whether to add `infini.ops.bench`.
      with_aten: Whether to add the operators that only ATen has.
      with_selftest: Whether to add `infini.ops.selftest`. It needs `with_aten`.
      with_vllm: Whether to add `infini.ops_vllm`. It needs every operator that it calls.
      **kwargs: Attributes that all rules have.
    """
    script = Label(":extension.lds")
    cc_binary(
        name = name + "_parts/_C.abi3.so",
        additional_linker_inputs = [script],
        linkopts = ["-Wl,--version-script=$(location {})".format(script)] + STRIP_LINKOPTS,
        linkshared = True,
        deps = [Label("//bindings/python:module")] + config_targets("_binding") + [op + ":binding" for op in operators] +
               ([Label("//bindings/python/aten")] if with_aten else []),
    )
    native.genrule(
        name = name + "_stub",
        srcs = [Label("//bindings/python:core.pyi")] + config_targets("_stub") + [op + ":stub" for op in operators],
        outs = [name + "_parts/_C.pyi"],
        cmd = "cat $(SRCS) >$@",
    )
    contents = {
        name + "_parts/_C.abi3.so": "infini/ops",
        name + "_stub": "infini/ops",
        Label("//bindings/python:sources"): "infini/ops",
        Label("//bindings/python:transformers_sources"): "infini/ops/transformers",
    }
    for op in operators:
        contents[op + ":torch"] = "infini/ops/_torch"
    if with_aten:
        contents[Label("//ops/aten:stub")] = "infini/ops"
    if with_benchmarks:
        for target in [Label("//tools/bench:sources")] + [op + ":benchmark" for op in operators]:
            contents[target] = "infini/ops/bench"
    if with_vllm:
        contents[Label("//bindings/python:vllm_sources")] = "infini/ops_vllm"
    suite = []
    if with_selftest:
        contents[Label("//tools/selftest:sources")] = "infini/ops/selftest"
        suite = [Label("//tools/selftest:suite")] + [op + ":test_sources" for op in operators]
    _python_tree(name = name, contents = contents, suite = suite, **kwargs)
