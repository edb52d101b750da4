"""Lets the extension read what DLPack does not tell of a torch tensor, with no call."""

import ctypes
import sys
from collections.abc import Iterable

_TENSOR_IMPL_BYTES = 208  # The most that c10::TensorImpl takes.


def find() -> tuple[int, ...]:
    """Finds where this torch keeps what `is_neg` and `storage_offset` read.

    Returns the place of the TensorImpl pointer in a tensor object, the places of the
    storage offset and the dispatch keys in a TensorImpl, and the masks of the negation
    and the dense keys. All are 0 unless each has a place that fits two different tensors.
    """

    def place(size: int, probes: Iterable[tuple[int, int]]) -> int:
        """Stops at the first that fits, since the object may end before `size`."""
        pairs = list(probes)
        for i in range(0, size - 7, 8):
            if all(
                ctypes.c_uint64.from_address(at + i).value == word for at, word in pairs
            ):
                return i
        raise ValueError("no place fits")

    torch = sys.modules["torch"]
    try:
        whole = torch.empty(100, device="cpu")
        probes = whole[37:], whole[59:]._neg_view()
        impls = [probe._cdata for probe in probes]
        keys = [torch._C._dispatch_keys(probe).raw_repr() for probe in probes]
        mask = torch._C.DispatchKeySet(torch._C.DispatchKey.Negative).raw_repr()
        dense = torch._C.DispatchKeySet(torch._C.DispatchKey.Dense).raw_repr()
        found = (
            place(
                torch._C.TensorBase.__basicsize__,
                zip(map(id, probes), impls, strict=True),
            ),
            place(_TENSOR_IMPL_BYTES, zip(impls, (37, 59), strict=True)),
            place(_TENSOR_IMPL_BYTES, zip(impls, keys, strict=True)),
            mask,
            dense,
        )
    except (AttributeError, RuntimeError, TypeError, ValueError):
        return (0,) * 5
    fits = [key & (mask | dense) for key in keys] == [dense, mask | dense]
    return found if fits else (0,) * 5
