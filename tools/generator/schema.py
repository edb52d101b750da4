"""The words that an operator's `schema.py` is written in.

A schema is one typed function with a docstring. The generator reads it and never
runs it; these definitions are for readers, editors and mypy.
"""

from collections.abc import Callable, Sequence
from typing import Annotated, TypeAlias, TypeVar

_T = TypeVar("_T")

FLOATS = ("float16", "bfloat16", "float32", "float64")
INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
NUMBERS = ("bool", *INTEGERS, *FLOATS)


class Tensor:
    """A tensor that is only read. `Tensor | None` may be left out."""


class Mutable:
    """A tensor that is read and written."""


class Output:
    """A tensor that is written, with the shape and dtype that the checks give."""


class CastOutput:
    """An output of any dtype that the result can be cast to."""


# A number that keeps its kind, so that a large integer loses no bits.
Scalar: TypeAlias = bool | int | float

# A tensor or a number. A 0-d tensor on the CPU serves every device.
Operand: TypeAlias = Tensor | Scalar

# An attribute that changes between calls. It stays out of the cache key, so only
# the operator's `CheckValues` and its kernels' `Run` may read it.
PerCall: TypeAlias = Annotated[_T, "per call"]


def operator(
    *,
    dtypes: Sequence[str],
    in_place: Sequence[str] = (),
    short_forms: Sequence[str] = (),
) -> Callable[[_T], _T]:
    """Marks the schema. Its parameters go inputs, attributes, `*`, outputs.

    Args:
        dtypes: What each tensor may hold.
        in_place: The inputs that an output may be the very same view as.
        short_forms: Further positional orders, such as "input, weight, out". Each
            leaves out some parameters that have defaults.
    """
    return lambda function: function
