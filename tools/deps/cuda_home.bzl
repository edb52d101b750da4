"""Checks the toolkit in CUDA_HOME before anything is compiled with it."""

# The oldest minor release of each major one, and how a build asks for it.
_RELEASES = {
    12: (9, "add --config=cuda12 (with pip, -C cuda=12)"),
    13: (0, "leave out --config=cuda12 (with pip, -C cuda=12)"),
}

def _release(ctx, header):
    """Returns the major and the minor release that cuda.h states."""
    for line in ctx.read(header).splitlines():
        words = [word for word in line.replace("\t", " ").split(" ") if word]
        if words[:2] == ["#define", "CUDA_VERSION"] and words[-1].isdigit():
            return int(words[-1]) // 1000, int(words[-1]) % 1000 // 10
    return None

def cuda_home_problem(ctx, home, major, files):
    """Checks a toolkit.

    Args:
      ctx: The repository's context.
      home: The toolkit's folder.
      major: The major release that the build is for.
      files: What the toolkit must have.

    Returns:
      Why it is unfit, in one line, or None.
    """
    needed = (major, _RELEASES[major][0])
    fetch = "unset it to fetch CUDA %d.%d" % needed
    for file in ["include/cuda.h"] + files:
        if not home.get_child(file).exists:
            return "CUDA_HOME is {}, which has no {}. Name a whole toolkit, or {}.".format(home, file, fetch)
    found = _release(ctx, home.get_child("include/cuda.h"))
    if not found:
        return "CUDA_HOME is {}, whose cuda.h states no release. Name a toolkit, or {}.".format(home, fetch)
    if found[0] == major and found >= needed:
        return None
    minor, switch = _RELEASES.get(found[0], (None, None))
    remedy = "{}, or {}".format(fetch, switch) if switch and found[1] >= minor else fetch
    return "CUDA_HOME is %s, with CUDA %d.%d, but this build needs %d.%d or a later %d.x: %s." % (
        (home,) + found + needed + (major, remedy)
    )
