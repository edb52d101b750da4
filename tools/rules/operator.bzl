"""The macro that declares an operator's package."""

load("//platforms:accelerators.bzl", "GPU_PLATFORMS", "if_any", "if_gpu")
load(":cc.bzl", "BINDING_COPTS", "infini_cc_library")
load(":gpu.bzl", "gpu_library")
load(":package.bzl", "infini_python_package")
load(":python.bzl", "PYTHON_REQUIREMENTS", "python_test")

# What any kernel may include, and any on the CPU.
_KERNEL_DEPS = [Label("//platforms/portable"), Label("//platforms/portable:common")]
_CPU_DEPS = [Label("//platforms/cpu"), Label("@highway")]

def _generate_impl(ctx):
    args = ctx.actions.args()
    args.add("--name", ctx.attr.operator)
    args.add("--schema", ctx.file.schema)
    args.add("--output", ctx.outputs.outs[0].dirname)
    for platform, source in ctx.attr.kernels.items():
        args.add("--kernel", "{}={}/{}".format(platform, ctx.label.package, source))
    for platform, count in ctx.attr.variants.items():
        args.add("--variants", "{}={}".format(platform, count))
    args.add("--checks", ctx.label.package + "/checks.cc")
    if ctx.attr.host_only:
        args.add("--host_only")
    if ctx.attr.aten:
        args.add("--aten", ctx.attr.aten)
    if ctx.file.triton:
        args.add("--triton", ctx.file.triton)
        args.add("--triton_launch", ctx.label.package + "/triton_launch.cc")
    ctx.actions.run(
        executable = ctx.executable._generator,
        arguments = [args],
        inputs = [ctx.file.schema] + ctx.files.triton,
        outputs = ctx.outputs.outs,
        mnemonic = "GenerateOperator",
        progress_message = "Generating from %{input}",
        execution_requirements = PYTHON_REQUIREMENTS,
        use_default_shell_env = True,
    )

_generate = rule(
    implementation = _generate_impl,
    attrs = {
        "aten": attr.string(),
        "host_only": attr.bool(),
        "kernels": attr.string_dict(),
        "operator": attr.string(),
        "outs": attr.output_list(),
        "schema": attr.label(allow_single_file = [".py"]),
        "triton": attr.label(allow_single_file = [".py"]),
        "variants": attr.string_dict(),
        "_generator": attr.label(default = "//tools/generator", cfg = "exec", executable = True),
    },
)

def _kernels_of_build(kernels):
    """Selects the source for each platform that the build holds."""
    cpu = {"cpu": kernels["cpu"]} if "cpu" in kernels else {}
    choices = {"//conditions:default": cpu}
    for platform in GPU_PLATFORMS:
        source = kernels.get(platform, kernels.get("gpu"))
        if source:
            choices[Label("//platforms:" + platform)] = cpu | {platform: source}
    choices[Label("//platforms/nvidia:portable")] = cpu | ({"nvidia": kernels["gpu"]} if "gpu" in kernels else {})
    return select(choices)

def _if_triton(targets):
    return if_any([Label("//platforms:nvidia")], targets)

def infini_kernel_library(name, hdrs, cpu_srcs, gpu_srcs, srcs = [], deps = [], gpu_deps = [], **kwargs):
    """Kernels that are compiled once, for several operators to call.

    Args:
      name: The target's name.
      hdrs: Plain C++, which declares each function in `cpu` and in `gpu`.
      cpu_srcs: The functions in `cpu`.
      gpu_srcs: Those in `gpu`, for all CUDA-like vendors.
      srcs: What both share.
      deps: Libraries that any of these use.
      gpu_deps: Libraries that only `gpu_srcs` use.
      **kwargs: Attributes that all rules have.
    """
    gpu_library(
        name = name + "_gpu",
        srcs = gpu_srcs,
        hdrs = hdrs,
        deps = deps + gpu_deps + [Label("//platforms/gpu")],
    )
    infini_cc_library(
        name = name + "_cpu",
        srcs = srcs + cpu_srcs,
        hdrs = hdrs,
        deps = deps + _KERNEL_DEPS + _CPU_DEPS,
    )
    infini_cc_library(
        name = name,
        hdrs = hdrs,
        implementation_deps = [name + "_cpu"] + if_gpu([name + "_gpu"]),
        deps = deps + [Label("//platforms/portable:common")],
        **kwargs
    )

def _variants_of_build(variants):
    """Without its overrides, NVIDIA has the variants that another vendor has."""
    counts = {platform: str(count) for platform, count in variants.items()}
    return select({
        Label("//platforms/nvidia:portable"): {"nvidia": counts["hygon"]} if "hygon" in counts else {},
        "//conditions:default": counts,
    })

def infini_operator(name, kernels = {"cpu": "kernel.cc", "gpu": "kernel.cc"}, variants = {}, deps = [], test_deps = [], aten = None, host_only = False):
    """Declares an operator from `schema.py`, `checks.cc`, its kernels and `<name>_test.py`.

    If the package has `triton_kernel.py` and `triton_launch.cc`, they are its
    implementation 10. If it has `aten.cc`, that is its implementation 8.
    A long test may import its record from `<name>_testing.py`.

    The targets are `<name>` (the C++ library), `c`, `binding`, `stub`, `torch`,
    `reference`, `benchmark` (`<name>_bench.py`, if there is one) and `test`.

    Args:
      name: The operator's name, and its package's.
      kernels: The source for "cpu", for "gpu" (all CUDA-like vendors), and for
        a vendor that overrides "gpu". Each defines the class `<Name>Kernel`, and
        may include the package's headers.
      variants: How many variants a platform's kernel has, by the platform's name.
        They get the implementation indexes from 1, which it reads in its Config.
      deps: Libraries that the checks and the kernels share with other operators.
      test_deps: Python libraries that the test shares with others.
      aten: In place of `aten.cc`, an out= overload of ATen with the very same
        parameters, such as "relu.out".
      host_only: Whether the kernel only calls a family's or the copies. It then
        needs neither the device compiler nor Highway, and compiles far sooner.
    """
    visibility = [Label("//ops:users")]
    has_triton = bool(native.glob(["triton_kernel.py"], allow_empty = True))
    composition = native.glob(["aten.cc"], allow_empty = True)
    _generate(
        name = "generate",
        aten = native.package_name() + "/aten.cc" if composition else aten,
        host_only = host_only,
        operator = name,
        schema = "schema.py",
        kernels = _kernels_of_build(kernels),
        triton = select({Label("//platforms:nvidia"): "triton_kernel.py", "//conditions:default": None}) if has_triton else None,
        variants = _variants_of_build(variants),
        outs = [name + suffix for suffix in [".h", ".cc", "_cpu.cc", "_gpu.cu", "_triton.cc", "_c.h", "_c.cc", "_python.cc", ".pyi", ".md", "_torch.json"]],
    )
    sources = depset(kernels.values() + native.glob(["*.h", "*.cuh"], allow_empty = True)).to_list()

    infini_cc_library(
        name = "header",
        hdrs = [name + ".h"],
        include_prefix = "infini/ops",
        strip_include_prefix = ".",
    )
    deps = deps + [":header"] + _KERNEL_DEPS
    if not host_only:
        infini_cc_library(
            name = "cpu",
            srcs = [name + "_cpu.cc"],
            textual_hdrs = sources,
            deps = deps + _CPU_DEPS,
        )
        gpu_library(
            name = "gpu",
            srcs = [name + "_gpu.cu"],
            hdrs = sources,
            deps = deps + [Label("//platforms/gpu")],
        )
    if has_triton:
        infini_cc_library(
            name = "triton",
            srcs = [name + "_triton.cc"],
            textual_hdrs = ["triton_launch.cc"],
            deps = deps + [Label("//platforms/cpu"), Label("//platforms/triton:kernel"), Label("//platforms/triton:views")],
        )

    # One unit has all that is plain C++, since each unit parses the same headers.
    backends = [Label("//platforms/cpu")] + if_gpu([Label("//platforms/gpu:host")]) if host_only else [":cpu"] + if_gpu([":gpu"])
    infini_cc_library(
        name = name,
        srcs = [name + ".cc"],
        textual_hdrs = composition + sources + ["checks.cc"],
        implementation_deps = deps + [Label("//platforms/torch"), Label("//platforms/torch:arithmetic"), Label("//platforms/torch:headers")] +
                              backends + _if_triton([":triton"] if has_triton else []),
        deps = [":header", Label("//platforms/cpu:threads")],
        visibility = visibility,
    )

    infini_cc_library(
        name = "c",
        srcs = [name + "_c.cc"],
        hdrs = [name + "_c.h"],
        include_prefix = "infini/ops",
        strip_include_prefix = ".",
        implementation_deps = [name, ":header", Label("//bindings/c:core")],
        deps = [Label("//bindings/c:header")],
        alwayslink = True,
        visibility = visibility,
    )
    infini_cc_library(
        name = "binding",
        srcs = [name + "_python.cc"],
        copts = BINDING_COPTS,
        deps = [name, ":header", Label("//bindings/python:core")],
        alwayslink = True,
        visibility = visibility,
    )
    native.filegroup(name = "stub", srcs = [name + ".pyi"], visibility = visibility)
    native.filegroup(name = "torch", srcs = [name + "_torch.json"], visibility = visibility)
    native.filegroup(name = "reference", srcs = [name + ".md"], visibility = visibility)
    native.filegroup(
        name = "benchmark",
        srcs = native.glob([name + "_bench.py"], allow_empty = True),
        visibility = visibility,
    )

    native.filegroup(name = "sources", srcs = native.glob(["*"]), visibility = visibility)
    record = native.glob([name + "_testing.py"], allow_empty = True)
    native.filegroup(name = "test_sources", srcs = ["schema.py", name + "_test.py"] + record, visibility = visibility)

    # The test sees this operator alone, so that no other's change reruns it.
    infini_python_package(name = "package", operators = [""])
    python_test(
        name = "test",
        srcs = [name + "_test.py"],
        data = ["schema.py"] + record,
        # On a GPU, each Triton kernel takes a second to compile.
        timeout = "eternal" if has_triton else "moderate",
        deps = _if_triton([Label("@triton_packages//:site")] if has_triton else []) +
               test_deps + [":package", Label("//tests/harness")],
    )
