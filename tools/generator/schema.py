"""The words that an operator's `schema.py` is written in.

A schema is one typed function with a docstring. The generator reads it and never
runs it; these definitions are for readers, editors and mypy.

Its body assigns the shape of each output, for arguments that passed the checks:

    rows = input.shape[:-1]
    out.shape = (*rows, input.shape[-1] // 2)

It may use an input's `shape`, `ndim` and `numel()`; attributes that are integers, bools
or lists of integers; tuples, indexes and slices; `+ - * //`, `min` and `max`; `a if
condition else b`, with a comparison, `not` or `is None`; and the functions below.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, TypeAlias, TypeVar

_T = TypeVar("_T")

HALF_AND_SINGLE = ("float16", "bfloat16", "float32")
FLOATS = (*HALF_AND_SINGLE, "float64")
SIGNED = ("int8", "int16", "int32", "int64")
INTEGERS = (*SIGNED, "uint8", "uint16", "uint32", "uint64")
NUMBERS = ("bool", *INTEGERS, *FLOATS)
FLOAT8 = ("float8_e4m3fn", "float8_e5m2")
ANY = (*NUMBERS, *FLOAT8)
INDEXES = ("int32", "int64")


Shape: TypeAlias = tuple[int, ...]


class Tensor:
    """A tensor that is only read. `list[Tensor]` is any number of them."""

    shape: Shape
    ndim: int
    numel: Callable[[], int]


class Mutable(Tensor):
    """A tensor that is read and written."""


class Output:
    """A tensor that is written, with the dtype that the checks give."""

    # The checks fill in an optional attribute that stands here.
    shape: tuple[int | None, ...]


class CastOutput(Output):
    """An output of any dtype that the result can be cast to."""


class DType:
    """A dtype, as an attribute."""


# A number that keeps its kind, so that a large integer loses no bits.
Scalar: TypeAlias = bool | int | float

# One integer for all dimensions, or one for each.
Sizes: TypeAlias = int | Sequence[int]

# Sizes, or the name of a rule.
Padding: TypeAlias = Sizes | str

# A tensor or a number. A 0-d tensor on the CPU serves every device.
Operand: TypeAlias = Tensor | Scalar

# A value that changes between calls: an attribute, or what a tensor holds. It stays
# out of the cache key, so only the operator's `CheckValues`, which it then needs,
# and its kernels' `Run` may read it.
PerCall: TypeAlias = Annotated[_T, "per call"]

# A parameter that callers pass by name alone, so adding one breaks none of them. These
# come last, in the order in which they were added, and each is optional.
Named: TypeAlias = Annotated[_T, "named"]

# The shape that two broadcast to.
broadcast: Callable[[Shape, Shape], Shape]

# The results of `torch.cat(tensors, dim)`, of a convolution of `(input, weight, stride,
# padding, dilation[, transposed, output_padding, groups])`, and of a reduction of `(input,
# dim, keepdim)`. These have no C++, so the checks give the shape too, and torch.compile
# compares the two on every trace.
concatenated: Callable[[list[Tensor], int], Shape]
convolved: Callable[..., Shape]
reduced: Callable[[Tensor, int | None, bool], Shape]


def operator(
    *,
    dtypes: Sequence[str],
    dtypes_of: Mapping[str, Sequence[str]] = {},
    in_place: Sequence[str] = (),
    mutable_with: Mapping[str, str] = {},
    allocated_with: Mapping[str, str | Sequence[str]] = {},
    short_forms: Sequence[str] = (),
    input_or_output: str = "",
) -> Callable[[_T], _T]:
    """Marks the schema. Its parameters go inputs, attributes, `*`, outputs, `Named`.

    A type followed by `| None` may be None. A `Mutable` may stand among the outputs.
    Where a call on torch tensors leaves out a `seed`, torch's generator gives it.

    Args:
        dtypes: What each tensor may hold.
        dtypes_of: The same for single tensors that differ, by their names.
        in_place: The inputs that an output may be the very same view as.
        mutable_with: For an input that only some calls change, the optional
            parameter that makes them do so.
        allocated_with: For an `Output | None`, the bool attribute that has Python
            allocate it, or several. One that the caller gives is always written and
            returned.
        short_forms: Further positional orders, such as "input, weight, out". Each
            leaves out some parameters that have defaults.
        input_or_output: An optional input whose position a short form gives to an
            output. Python then reads a tensor there as the one of the two that passes
            the checks, and refuses it if both do.
    """
    return lambda function: function


def config(declaration: _T) -> _T:
    """Marks the class that declares a config, such as `MatmulConfig` in `matmul_config.py`.

    Each option is a bool, an int or a float, with a default and then a docstring. A new
    one comes last. C sets it with `infini_ops_config_set_<option>`, so no two configs have
    an option of one name.
    """
    return declaration
