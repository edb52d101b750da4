"""Repository rules that install pinned packages with pip or from conda-forge.

Both take a local folder instead, when there is one: `$CUDA_HOME` for a part of
CUDA, else `$INFINI_OPS_DEPS/<repository>`. What they fetch must have the
hashes in `locks/<repository>.txt`.
"""

load(":cuda_home.bzl", "cuda_home_problem")
load(":pip_lock.bzl", "lock_has", "relock_commands")

def _run(ctx, what, command, **kwargs):
    ctx.report_progress(what)
    result = ctx.execute(command, timeout = 3600, **kwargs)
    if result.return_code:
        fail("{} failed with status {}:\n{}{}".format(what, result.return_code, result.stdout, result.stderr))
    return result.stdout

def _interpreter(ctx):
    return ctx.read(Label("@python//:path"))

def _local_folder(ctx):
    home = ctx.attr.cuda_release and ctx.getenv("CUDA_HOME")
    if home:
        if not home.startswith("/"):
            fail("CUDA_HOME must be an absolute path, got " + home)
        problem = cuda_home_problem(ctx, ctx.path(home), ctx.attr.cuda_release, ctx.attr.cuda_files)
        if problem:
            fail(problem)
        return ctx.path(home)
    deps = ctx.getenv("INFINI_OPS_DEPS")
    if deps and ctx.path(deps).get_child(ctx.attr.id).exists:
        return ctx.path(deps).get_child(ctx.attr.id)
    return None

def _provide(ctx, install):
    """Makes `root` the local folder, else the one that `install` fills."""
    local = _local_folder(ctx)
    if not local:
        install(ctx)
    ctx.symlink(local or ctx.path("installed").get_child(ctx.attr.subfolder), "root")
    ctx.template("BUILD.bazel", ctx.attr.build_file, {"%{root}": str(ctx.path("root"))})

_COMMON_ATTRS = {
    "build_file": attr.label(mandatory = True, doc = "Describes the files under `root`."),
    "cuda_files": attr.string_list(doc = "For a part of CUDA, what `$CUDA_HOME` must have."),
    "cuda_release": attr.int(doc = "For a part of CUDA, its major release."),
    "id": attr.string(mandatory = True, doc = "The repository's name in MODULE.bazel."),
    "subfolder": attr.string(doc = "The part of the installation that becomes `root`."),
}

def _lock(ctx):
    """Returns the path of the repository's lock, and whether to write it first."""
    lock = ctx.path(Label(":BUILD.bazel")).dirname.get_child("locks", ctx.attr.id + ".txt")
    relock = ctx.getenv("INFINI_OPS_RELOCK") == "1"
    if not relock:
        ctx.watch(lock)
    return lock, relock

def _pip_install(ctx):
    command = [_interpreter(ctx), "-m", "pip", "install", "--quiet", "--target", "installed"]
    pins = "\n".join(ctx.attr.packages + [ctx.read(file) for file in ctx.attr.requirements])
    ctx.file("pins.txt", pins)
    if ctx.attr.locked:
        lock, relock = _lock(ctx)
        if relock:
            for step in relock_commands(command[0], "pins.txt", lock, with_dependencies = not ctx.attr.packages):
                _run(ctx, "Locking " + ctx.attr.id, step)
        if not lock.exists or not lock_has(ctx.read(lock, watch = "no"), pins):
            fail("{} is not for these pins. Set INFINI_OPS_RELOCK=1 to write it.".format(lock))
        command += ["--no-deps", "--require-hashes", "-r", lock]
    else:
        command += ["-r", "pins.txt"] + (["--no-deps"] if ctx.attr.packages else [])
    _run(ctx, "Installing {} with pip".format(ctx.attr.id), command)

pip_repository = repository_rule(
    implementation = lambda ctx: _provide(ctx, _pip_install),
    attrs = _COMMON_ATTRS | {
        "locked": attr.bool(default = True, doc = "Whether its files are pinned by hash."),
        "packages": attr.string_list(doc = "Pins, installed without their dependencies."),
        "requirements": attr.label_list(doc = "Requirements files."),
    },
)

def _conda_install(ctx):
    installer = ctx.path(Label("@installer//:BUILD.bazel")).dirname.get_child("root")
    lock, relock = _lock(ctx)
    switches = {"any_host": ctx.attr.any_host, "relock": relock, "with_dependencies": ctx.attr.with_dependencies}
    options = ["--lock={}".format(lock)] + ["--" + name for name, is_on in switches.items() if is_on]
    _run(
        ctx,
        "Installing {} from conda-forge".format(ctx.attr.id),
        [_interpreter(ctx), ctx.path(Label(":conda.py")), "--prefix=installed"] + options + ctx.attr.packages,
        environment = {"PYTHONPATH": str(installer)},
    )
    for file in ctx.attr.removed:
        ctx.delete("installed/" + file)
    for link, target in ctx.attr.links.items():
        ctx.symlink("installed/" + target, "installed/" + link)

conda_repository = repository_rule(
    implementation = lambda ctx: _provide(ctx, _conda_install),
    attrs = _COMMON_ATTRS | {
        "any_host": attr.bool(doc = "Whether only headers are used, so that x86-64's files suit any host."),
        "links": attr.string_dict(doc = "Links to add to the installation, and their targets."),
        "packages": attr.string_list(doc = "Pins."),
        "removed": attr.string_list(doc = "Files to take out of the installation."),
        "with_dependencies": attr.bool(doc = "Whether to add what they depend on."),
    },
)

def _link_system_folder(ctx):
    ctx.watch(ctx.attr.folder)
    if not ctx.path(ctx.attr.folder).is_dir:
        fail("There is no {}. Install Debian's package {}.".format(ctx.attr.folder, ctx.attr.packages[0]))
    ctx.symlink(ctx.attr.folder, "installed")

system_repository = repository_rule(
    implementation = lambda ctx: _provide(ctx, _link_system_folder),
    attrs = _COMMON_ATTRS | {
        "folder": attr.string(doc = "Where the host has it."),
        "packages": attr.string_list(doc = "Debian's package that installs it."),
    },
)

def _python_repository_impl(ctx):
    name = ctx.getenv("INFINI_OPS_PYTHON") or "python3"
    probe = "import sys; assert sys.version_info >= (3, 10); print(sys.executable, end='')"
    path = _run(ctx, "Looking for Python 3.10+ as " + name, [name, "-c", probe])
    ctx.file("path", path)
    used = [ctx.path(path), ctx.path(path).dirname]
    deps = ctx.getenv("INFINI_OPS_DEPS")
    if deps:
        used += [ctx.path(deps), ctx.path(deps).get_child("build_packages")]
    used += [place.realpath for place in used if place.exists]
    uses_tmp = any([str(place).startswith("/tmp/") for place in used])
    ctx.file("interpreter.bzl", "INTERPRETER = {}\nUSES_TMP = {}\n".format(repr(path), uses_tmp))
    ctx.file("BUILD.bazel")

python_repository = repository_rule(
    implementation = _python_repository_impl,
    doc = "Finds the interpreter: `$INFINI_OPS_PYTHON`, else `python3`.",
)
