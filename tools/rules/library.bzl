"""The C ABI and the installed library, for a list of operators."""

load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("@rules_cc//cc:find_cc_toolchain.bzl", "find_cc_toolchain", "use_cc_toolchain")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("//ops:operators.bzl", "CONFIGS", "CONFIG_NAMES", "config_targets")
load(":cc.bzl", "STRIP_LINKOPTS", "infini_cc_library")
load(":python.bzl", "PYTHON_REQUIREMENTS", "python_binary")

# What every installed library has beside its operators and the runtime. Their functions are exported.
_CORE = CONFIGS + [
    Label("//ops:triton_kernel"),
    Label("//platforms/cpu:threads"),
    Label("//runtime/jit:description"),
]

def _name_of(operator):
    if ":" in operator:
        fail("`operators` takes packages, such as \"@infiniops//ops/add\"; got \"{}\"".format(operator))
    return operator.rpartition("/")[2]

def _umbrella(name, header, includes, deps, **kwargs):
    """A library with `<infini/{header}>`, which includes each `infini/ops/{include}.h`."""
    native.genrule(
        name = name + "_header",
        outs = ["{}_parts/infini/{}".format(name, header)],
        cmd = "printf '#include \"infini/ops/%s.h\"\\n' {} >$@".format(" ".join(includes)),
    )
    infini_cc_library(
        name = name,
        hdrs = [name + "_header"],
        strip_include_prefix = name + "_parts",
        deps = deps,
        **kwargs
    )

def infini_c_library(name, operators, **kwargs):
    """The C ABI of `operators`, included as `<infini/ops_c.h>`.

    Args:
      name: The target's name.
      operators: The operators' packages, such as "@infiniops//ops/add".
      **kwargs: Attributes that all rules have.
    """
    _umbrella(
        name = name,
        header = "ops_c.h",
        includes = ["c/core"] + [part + "_c" for part in CONFIG_NAMES + [_name_of(op) for op in operators]],
        deps = [Label("//bindings/c:header")] + config_targets("_c") + [op + ":c" for op in operators],
        implementation_deps = [Label("//bindings/c:core")],
        **kwargs
    )

def _archives(target):
    return [
        library.pic_static_library or library.static_library
        for linked in target[CcInfo].linking_context.linker_inputs.to_list()
        if linked.owner == target.label
        for library in linked.libraries
    ]

def _exports_impl(ctx):
    toolchain = find_cc_toolchain(ctx)
    archives = [archive for target in ctx.attr.core for archive in _archives(target)]
    args = ctx.actions.args()
    args.add("--nm", toolchain.nm_executable)
    args.add_all(archives, before_each = "--archive")
    args.add_all(ctx.attr.operators, before_each = "--operator")
    args.add("--script", ctx.outputs.script)
    args.add("--options", ctx.outputs.options)
    ctx.actions.run(
        executable = ctx.executable._tool,
        arguments = [args],
        inputs = depset(archives, transitive = [toolchain.all_files]),
        outputs = [ctx.outputs.script, ctx.outputs.options],
        mnemonic = "ListExports",
        execution_requirements = PYTHON_REQUIREMENTS,
        use_default_shell_env = True,
    )

_exports = rule(
    implementation = _exports_impl,
    attrs = {
        "core": attr.label_list(providers = [CcInfo]),
        "operators": attr.string_list(),
        "options": attr.output(),
        "script": attr.output(),
        "_tool": attr.label(default = "//tools/distribution:exports", cfg = "exec", executable = True),
    },
    toolchains = use_cc_toolchain(),
)

def _headers_impl(ctx):
    context = ctx.attr.library[CcInfo].compilation_context
    roots = {root: None for root in context.includes.to_list() + context.external_includes.to_list()}
    folder = ctx.actions.declare_directory(ctx.label.name)
    args = ctx.actions.args()
    args.add(folder.path)
    for header in context.headers.to_list():
        root, _, rest = header.path.rpartition("/infini/")
        if root in roots:
            args.add_all([header, "infini/" + rest])
    ctx.actions.run_shell(
        command = 'to=$1; shift; while [ $# != 0 ]; do install -D -m644 "$1" "$to/$2" || exit; shift 2; done',
        arguments = [args],
        inputs = context.headers,
        outputs = [folder],
        mnemonic = "CollectHeaders",
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([folder]), runfiles = ctx.runfiles([folder]))]

_headers = rule(
    implementation = _headers_impl,
    doc = "A folder of the headers that a user of `library` includes as `<infini/...>`.",
    attrs = {"library": attr.label(providers = [CcInfo])},
)

def infini_installer(name, operators, **kwargs):
    """A program that installs libinfiniops with `operators` in its `--prefix`.

    Args:
      name: The target's name.
      operators: The operators' packages, such as "@infiniops//ops/add".
      **kwargs: Attributes that all rules have.
    """
    names = [_name_of(op) for op in operators]
    library, script, options = [name + "_parts/" + file for file in ["libinfiniops.so", "exports.lds", "options"]]
    infini_c_library(name = name + "_c", operators = operators)
    _umbrella(
        name = name + "_api",
        header = "ops.h",
        includes = names + CONFIG_NAMES + ["threads", "triton_kernel"],
        deps = _CORE + operators + [name + "_c"],
    )
    _headers(name = name + "_include", library = name + "_api")
    _exports(name = name + "_exports", core = _CORE + [Label("//runtime")], operators = names, script = script, options = options)
    cc_binary(
        name = library,
        additional_linker_inputs = [script, options],
        linkopts = [
            "-Wl,--version-script=$(location {})".format(script),
            "-Wl,@$(location {})".format(options),
            "-Wl,--no-undefined",
            # The thread pool's code must outlive a dlclose.
            "-Wl,-z,nodelete",
        ] + STRIP_LINKOPTS,
        linkshared = True,
        # It could not be moved with libtorch linked in.
        target_compatible_with = select({
            Label("//platforms:with_torch"): [Label("@platforms//:incompatible")],
            "//conditions:default": [],
        }),
        deps = [name + "_api"],
    )
    python_binary(
        name = name,
        main = Label("//tools/distribution:install.py"),
        data = [library, name + "_include"],
        flags = [
            "--library=$(rlocationpath {})".format(library),
            "--headers=$(rlocationpath {}_include)".format(name),
            "--accelerator=$(ACCELERATOR)",
        ],
        toolchains = [Label("//platforms:accelerator")],
        deps = [Label("//tools/distribution:templates")],
        **kwargs
    )
