"""Device compilers as toolchains, and the rule that compiles with them."""

load("@rules_cc//cc:find_cc_toolchain.bzl", "find_cc_toolchain", "use_cc_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("//platforms:accelerators.bzl", "GPU_SETTINGS", "only_with")
load(":flags.bzl", "FlagInfo")
load(":sdk.bzl", "SdkInfo")

_TOOLCHAIN_TYPE = Label("//platforms/gpu:toolchain_type")

NEEDS_ACCELERATOR = only_with(GPU_SETTINGS)

def _arch_flag(ctx, arch):
    for prefix, flag in ctx.attr.arch_flags.items():
        if arch.startswith(prefix):
            return flag.format(number = arch.removeprefix(prefix))
    fail("--{} takes names that start with {}, got '{}'".format(
        ctx.attr.archs.label,
        " or ".join(ctx.attr.arch_flags),
        arch,
    ))

def _gpu_toolchain_impl(ctx):
    sdk = ctx.attr.sdk and ctx.attr.sdk[SdkInfo]
    return platform_common.ToolchainInfo(
        adapter = ctx.attr.adapter[CcInfo],
        compiler = sdk.marker if sdk else ctx.file.compiler,
        env = ctx.attr.env,
        files = depset(ctx.files.compiler_files + ctx.files.toolkit + ctx.files.sdk + ctx.files.host_check),
        flags = ctx.attr.flags + [_arch_flag(ctx, arch) for arch in ctx.attr.archs[FlagInfo].value],
        root = sdk.root if sdk else ctx.attr.toolkit.label.workspace_root + "/root",
    )

gpu_toolchain = rule(
    implementation = _gpu_toolchain_impl,
    doc = "One vendor's compiler for CUDA-like sources: an `sdk` on the host, or a fetched one.",
    attrs = {
        "adapter": attr.label(providers = [CcInfo], doc = "The vendor's adapter and runtime."),
        "arch_flags": attr.string_dict(doc = "The flag for each `<prefix>{number}` in `archs`."),
        "archs": attr.label(providers = [FlagInfo], doc = "The flag that lists architectures."),
        "compiler": attr.label(allow_single_file = True, cfg = "exec"),
        "compiler_files": attr.label(cfg = "exec", doc = "What it runs and reads beside the toolkit."),
        "env": attr.string_dict(doc = "The compiler's environment."),
        "flags": attr.string_list(doc = "`{host_compiler}` is the C++ compiler, and `{root}` the SDK's or toolkit's folder."),
        "host_check": attr.label(doc = "A `compiler_check` of the C++ compiler."),
        "sdk": attr.label(providers = [SdkInfo]),
        "toolkit": attr.label(cfg = "exec", doc = "The fetched files of the vendor."),
    },
)

def _compile(ctx, toolchain, cc_toolchain, context, src):
    output = ctx.actions.declare_file("_objs/{}/{}.pic.o".format(ctx.label.name, src.basename))
    args = ctx.actions.args()
    args.add_all([flag.format(host_compiler = cc_toolchain.compiler_executable, root = toolchain.root) for flag in toolchain.flags])
    args.add_all(ctx.attr._copts[FlagInfo].value)
    args.add_all(context.defines, format_each = "-D%s")
    args.add_all(depset(transitive = [context.quote_includes, context.includes]), format_each = "-I%s")
    args.add_all(depset(transitive = [context.system_includes, context.external_includes]), before_each = "-isystem")
    args.add_all(["-c", src, "-o", output])
    ctx.actions.run(
        executable = toolchain.compiler,
        arguments = [args],
        env = toolchain.env,
        inputs = depset([src], transitive = [context.headers, toolchain.files, cc_toolchain.all_files]),
        outputs = [output],
        mnemonic = "GpuCompile",
        progress_message = "Compiling {} for the GPU".format(src.short_path),
        toolchain = _TOOLCHAIN_TYPE,
        use_default_shell_env = True,
    )
    return output

def _gpu_library_impl(ctx):
    toolchain = ctx.toolchains[_TOOLCHAIN_TYPE]
    cc_toolchain = find_cc_toolchain(ctx)
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = cc_toolchain)
    deps = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.attr.deps] + [toolchain.adapter])
    context, _ = cc_common.compile(
        name = ctx.label.name,
        actions = ctx.actions,
        cc_toolchain = cc_toolchain,
        feature_configuration = features,
        public_hdrs = ctx.files.hdrs,
        compilation_contexts = [deps.compilation_context],
    )
    objects = depset([_compile(ctx, toolchain, cc_toolchain, context, src) for src in ctx.files.srcs])
    linking, _ = cc_common.create_linking_context_from_compilation_outputs(
        name = ctx.label.name,
        actions = ctx.actions,
        cc_toolchain = cc_toolchain,
        feature_configuration = features,
        compilation_outputs = cc_common.create_compilation_outputs(objects = objects, pic_objects = objects),
        linking_contexts = [deps.linking_context],
        disallow_dynamic_library = True,
    )

    # The adapter's define must not reach what the host's compiler builds.
    return [DefaultInfo(files = objects), CcInfo(linking_context = linking)]

_gpu_library = rule(
    implementation = _gpu_library_impl,
    attrs = {
        "deps": attr.label_list(providers = [CcInfo]),
        "hdrs": attr.label_list(allow_files = True),
        "srcs": attr.label_list(allow_files = [".cu"]),
        "_copts": attr.label(default = "//platforms/gpu:copts"),
    },
    fragments = ["cpp"],
    toolchains = [config_common.toolchain_type(_TOOLCHAIN_TYPE, mandatory = False)] + use_cc_toolchain(),
)

# For the portable kernels that NVIDIA's own replace.
NEEDS_NO_OVERRIDES = NEEDS_ACCELERATOR + select({
    Label("//platforms/nvidia:with_overrides"): [Label("@platforms//:incompatible")],
    "//conditions:default": [],
})

def gpu_library(name, target_compatible_with = NEEDS_ACCELERATOR, **kwargs):
    """Compiles `srcs` for the selected GPU. With none, `//...` leaves it out."""
    _gpu_library(name = name, target_compatible_with = target_compatible_with, **kwargs)
