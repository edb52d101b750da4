"""Python libraries, programs and tests, run by the interpreter that `@python` found."""

load("@python//:interpreter.bzl", "INTERPRETER", "USES_TMP")

# For an action that runs a `python_binary`. The sandbox hides /tmp, unless a flag that
# a consumer may lack says otherwise.
PYTHON_REQUIREMENTS = {"no-sandbox": ""} if USES_TMP else {}

PythonInfo = provider(
    doc = "What a Python target adds to `sys.path`.",
    fields = {"path": "A depset of folders: absolute, or relative to the runfiles."},
)

def runfiles_path(ctx, file):
    """Returns where `file` lies under the runfiles folder."""
    if file.short_path.startswith("../"):
        return file.short_path.removeprefix("../")
    return ctx.workspace_name + "/" + file.short_path

def _python_site_impl(ctx):
    return [
        DefaultInfo(runfiles = ctx.runfiles(ctx.files.pins)),
        PythonInfo(path = depset([ctx.attr.folder])),
    ]

python_site = rule(
    implementation = _python_site_impl,
    doc = "Installed packages, used where they lie: torch has too many files to link for each test.",
    attrs = {
        "folder": attr.string(doc = "An absolute path."),
        "pins": attr.label_list(allow_files = True, doc = "Files that change with the packages."),
    },
)

def _collect(ctx, files):
    """Returns the runfiles and the path of `files`, the rule's data and its deps."""
    runfiles = ctx.runfiles(files + ctx.files.data).merge_all(
        [target[DefaultInfo].default_runfiles for target in ctx.attr.deps + ctx.attr.data],
    )
    path = depset(
        [ctx.label.workspace_name or ctx.workspace_name],
        transitive = [dep[PythonInfo].path for dep in ctx.attr.deps],
        order = "preorder",
    )
    return runfiles, path

_ATTRS = {
    "data": attr.label_list(allow_files = True),
    "deps": attr.label_list(providers = [PythonInfo]),
    "srcs": attr.label_list(allow_files = [".py"]),
}

def _python_library_impl(ctx):
    runfiles, path = _collect(ctx, ctx.files.srcs)
    return [DefaultInfo(files = depset(ctx.files.srcs), runfiles = runfiles), PythonInfo(path = path)]

python_library = rule(
    implementation = _python_library_impl,
    doc = "Modules that are imported by their path from the repository's root.",
    attrs = _ATTRS,
)

_LAUNCHER = """\
#!/bin/sh
runfiles="$0.runfiles"
[ -d "$runfiles" ] || runfiles="$RUNFILES_DIR"
runfiles=$(cd "$runfiles" && pwd)
export PYTHONPATH="{path}${{PYTHONPATH:+:$PYTHONPATH}}" PYTHONDONTWRITEBYTECODE=1
{sanitizer}exec "{interpreter}" {main} {flags} "$@"
"""

# The interpreter is not built with the sanitizer, so its runtime is loaded first, and
# with it the C++ library that it wraps. Python frees little at exit, and forks with threads.
_SANITIZER = """\
export LD_PRELOAD="$(cc -print-file-name=lib{name}.so) $(cc -print-file-name=libstdc++.so)"
export ASAN_OPTIONS="detect_leaks=0:allocator_may_return_null=1:$ASAN_OPTIONS"
export TSAN_OPTIONS="die_after_fork=0:allocator_may_return_null=1:suppressions=$runfiles/{rules}/tsan.supp:$TSAN_OPTIONS"
export UBSAN_OPTIONS="suppressions=$runfiles/{rules}/ubsan.supp:$UBSAN_OPTIONS"
"""

def _sanitizer(ctx):
    for name, option in {"asan": "-fsanitize=address", "tsan": "-fsanitize=thread"}.items():
        if option in ctx.fragments.cpp.linkopts:
            return _SANITIZER.format(name = name, rules = runfiles_path(ctx, ctx.files._suppressions[0]).rpartition("/")[0])
    return ""

def _python_executable_impl(ctx):
    runfiles, path = _collect(ctx, ctx.files.srcs + ctx.files.main + ctx.files._suppressions)
    if ctx.attr.module:
        main = "-m " + ctx.attr.module
    else:
        main = '"$runfiles/{}"'.format(runfiles_path(ctx, ctx.file.main))
    flags = [
        ctx.expand_make_variables("flags", ctx.expand_location(flag, ctx.attr.data), {})
        for flag in ctx.attr.flags
    ]
    launcher = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.write(launcher, is_executable = True, content = _LAUNCHER.format(
        interpreter = INTERPRETER,
        main = main,
        sanitizer = _sanitizer(ctx),
        flags = " ".join(["'{}'".format(flag.replace("'", "'\\''")) for flag in flags]),
        path = ":".join([p if p.startswith("/") else "$runfiles/" + p for p in path.to_list()]),
    ))
    return [
        DefaultInfo(executable = launcher, runfiles = runfiles),
        RunEnvironmentInfo(getattr(ctx.attr, "environment", {}), getattr(ctx.attr, "env_inherit", [])),
    ]

_EXECUTABLE_ATTRS = _ATTRS | {
    "flags": attr.string_list(doc = "Like `args`, but also given when another program runs this one."),
    "main": attr.label(allow_single_file = [".py"], doc = "The script to run."),
    "module": attr.string(doc = "The module to run, instead of a script."),
    "_suppressions": attr.label_list(allow_files = True, default = [":tsan.supp", ":ubsan.supp"]),
}

python_binary = rule(
    implementation = _python_executable_impl,
    attrs = _EXECUTABLE_ATTRS,
    executable = True,
    fragments = ["cpp"],
)

_python_test = rule(
    implementation = _python_executable_impl,
    attrs = _EXECUTABLE_ATTRS | {
        "env_inherit": attr.string_list(),
        "environment": attr.string_dict(),
    },
    fragments = ["cpp"],
    test = True,
)

def python_test(name, srcs, deps = [], environment = {}, env_inherit = [], **kwargs):
    """Runs pytest on `srcs`. `--test_filter` selects cases, as pytest's `-k` does."""
    _python_test(
        name = name,
        srcs = srcs,
        main = Label(":pytest_main.py"),
        args = ["$(rootpath {})".format(src) for src in srcs],
        deps = deps + [Label("@test_packages//:site")],
        # malloc keeps what is freed, or faulting pages in would take most of some tests' time.
        environment = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 30)} | environment,
        env_inherit = ["CUDA_VISIBLE_DEVICES", "LD_LIBRARY_PATH"] + env_inherit,
        **kwargs
    )
