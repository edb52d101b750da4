"""Times each operator beside its peers: `python -m infini.ops.bench`.

An operator's cases are the module `<name>_bench`, which has:
    cases(device): The list of `Case` for "cpu" or "cuda", with the sizes of `models`.
    reference(*inputs): The operator in plain torch, which also feeds torch.compile.
    CONTENDERS: By name, a function of the inputs that returns the call to time.

A call allocates its result, or a tuple of them, and returns it. The module may also have:
    FAMILY: The `Family` of its cases, unless that is the elementwise one.
    IN_PLACE: True if calls change their inputs, so that each check needs its own.
    COMPILES: False if torch.compile would only call torch's own kernel.
    SLACK: A factor on the error allowed, for the roundings of long sums.
    bytes_moved(*inputs): Where that is not each input and each result once.
    is_right(result, *inputs): Where the reference's result is not the only right one.
"""

from .case import Case, Family, Random, pointwise_cases, row_cases
from .contenders import Call, Contender, allocating, in_place, into, vllm

__all__ = [
    "Call",
    "Case",
    "Contender",
    "Family",
    "Random",
    "allocating",
    "in_place",
    "into",
    "pointwise_cases",
    "row_cases",
    "vllm",
]
