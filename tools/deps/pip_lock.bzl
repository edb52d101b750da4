"""Locks for pip: requirements files that name every package and its files' hashes."""

_UV = "uv==0.14.0"

def relock_commands(interpreter, pins, lock, with_dependencies):
    """Returns the commands that write `lock` from the file `pins`, for every host and Python."""
    options = ["--universal", "--python-version=3.10", "--generate-hashes", "--no-annotate", "--no-header"]
    return [
        [interpreter, "-m", "pip", "install", "--quiet", "--target", "uv", _UV],
        ["uv/bin/uv", "pip", "compile", "--quiet", "--python", interpreter, "--output-file", lock, pins] +
        options + ([] if with_dependencies else ["--no-deps"]),
    ]

def _pins(text):
    words = [line.replace(";", " ").partition(" ")[0] for line in text.lower().replace("_", "-").splitlines()]
    return [word for word in words if "==" in word]

def lock_has(lock, pins):
    """Returns whether the text `lock` has each pin of the text `pins`."""
    locked = _pins(lock)
    return all([pin in locked for pin in _pins(pins)])
