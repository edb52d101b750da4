"""The release's number, which MODULE.bazel states."""

import ast
from pathlib import Path

SOURCE = Path(__file__).parent.parent.parent


def release() -> str:
    path = SOURCE / "MODULE.bazel"
    for node in ast.walk(ast.parse(path.read_bytes())):
        match node:
            case ast.Call(func=ast.Name(id="module"), keywords=keywords):
                values = {keyword.arg: keyword.value for keyword in keywords}
                return str(ast.literal_eval(values["version"]))
    raise ValueError(f"{path} must call module()")


def of_wheel(accelerator: str, label: str = "", cuda: str = "13") -> str:
    """Returns the release, with what sets this build apart, as in 0.1.0+nvidia."""
    parts = (
        label,
        accelerator,
        "cu12" if (accelerator, cuda) == ("nvidia", "12") else "",
    )
    local = ".".join(part for part in parts if part not in ("", "none"))
    return f"{release()}+{local}" if local else release()
