"""Every operator of the library. Each has a package of its name in this folder."""

OPERATORS = [
    "add",
    "rms_norm",
    "silu_and_mul",
]
