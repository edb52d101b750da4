"""The parts that `INFINI_OPS_VLLM` asks for, and the tally of what runs where."""

import os

VARIABLE = "INFINI_OPS_VLLM"

# Each part, and the module whose `register` attaches it.
MODULES = {
    "attention": "_attention",
    "mla": "_mla",
    "linear": "_linear",
    "quantized": "_linear",
    "experts": "_experts",
    "norm": "_norm",
    "rope": "_rotary",
    "activation": "_activation",
    "recurrent": "_recurrent",
}
# With a float8 cache, vLLM's is faster on Hopper. So `mla` runs only where it is named.
_DEFAULT = [part for part in MODULES if part != "mla"]

_served: set[str] = set()
_left: dict[str, None] = {}


def is_on() -> bool:
    return os.environ.get(VARIABLE, "").strip() not in ("", "0")


def chosen() -> list[str]:
    words = os.environ.get(VARIABLE, "").replace(",", " ").lower().split()
    if unknown := [word for word in words if word != "1" and word not in MODULES]:
        raise ValueError(
            f"{VARIABLE} has no part {unknown[0]!r}. It takes 0, 1, or a list of "
            f"{', '.join(MODULES)}."
        )
    asked = {*words, *(_DEFAULT if "1" in words else ())}
    return [part for part in MODULES if part in asked]


def takes(part: str, obstacle: str | None = None) -> bool:
    """Says whether a layer of `part` is ours, and notes it for `summary`."""
    if part not in chosen():
        obstacle = "not asked for"
    if obstacle:
        _left[f"{part} ({obstacle})"] = None
    else:
        _served.add(part)
    return not obstacle


def summary() -> str:
    ours = ", ".join(part for part in MODULES if part in _served) or "nothing"
    theirs = "".join(f"{layer}, " for layer in _left)
    return f"runs {ours}. vLLM runs {theirs}routing, sampling and all else."
