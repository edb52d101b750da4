"""Finds what lets the extension read torch's state with no call of Python."""

import contextlib
import ctypes
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

_TENSOR_IMPL_BYTES = 208  # The most that c10::TensorImpl takes.
_VERSION_COUNTER_BYTES = 24
_THREAD_KEYS = "_ZN3c104impl26raw_local_dispatch_key_setE"


class Fields(NamedTuple):
    # The offset of the TensorImpl pointer in a tensor object.
    impl: int
    # Offsets in a TensorImpl.
    storage_offset: int
    keys: int
    autograd_meta: int
    version_counter: int
    # The offset in what `version_counter` points to.
    version: int
    # Masks of `keys`.
    negation: int
    density: int
    # The address of a function of c10.
    is_grad_enabled: int
    # What dlsym needs to find a thread's included and excluded dispatch keys.
    library: int
    thread_keys: str
    # Masks of those: the included ones of tracers, and the excluded one of autograd.
    tracing: int
    autograd: int


def _word(address: int) -> int:
    return ctypes.c_uint64.from_address(address).value


def _first(size: int, fits: Callable[[int], bool]) -> int:
    """Stops at the first offset that fits, since the object may end before `size`."""
    return next(offset for offset in range(0, size - 7, 8) if fits(offset))


def _offset_of(size: int, addresses: Iterable[int], words: Iterable[int]) -> int:
    pairs = list(zip(addresses, words, strict=True))
    return _first(size, lambda at: all(_word(a + at) == word for a, word in pairs))


def _autograd_meta(torch: Any) -> int:
    tensor = torch.empty(1, device="cpu")
    impl = tensor._cdata
    # It lies early, and the object may be shorter than the most.
    empty = [at for at in range(0, _TENSOR_IMPL_BYTES // 2, 8) if not _word(impl + at)]
    tensor.requires_grad_()
    (filled,) = (at for at in empty if _word(impl + at))
    return filled


def _version(torch: Any) -> tuple[int, int]:
    # Enough of them that no padding fits by chance: the word is then dereferenced.
    tensors = [torch.empty(1, device="cpu") for _ in range(16)]
    sharing, apart = [t.detach() for t in tensors], [t.data for t in tensors]

    def is_counter(at: int) -> bool:
        own, shared, others = (
            [_word(t._cdata + at) for t in group] for group in (tensors, sharing, apart)
        )
        return own == shared and len({0, *own, *others}) == 1 + 2 * len(tensors)

    counter = _first(_TENSOR_IMPL_BYTES, is_counter)
    torch.autograd.graph.increment_version([tensors[0]] * 37 + [tensors[1]] * 59)
    counters = [_word(tensor._cdata + counter) for tensor in tensors[:2]]
    return counter, _first(
        _VERSION_COUNTER_BYTES,
        lambda at: [_word(address + at) % 2**32 for address in counters] == [37, 59],
    )


def _probe(torch: Any) -> Fields | None:
    core = torch._C

    def mask(*names: str) -> int:
        keys = (core.DispatchKeySet(core._parse_dispatch_key(name)) for name in names)
        return sum(int(key.raw_repr()) for key in keys)

    negation, density = mask("Negative"), mask("Dense")
    tracing = mask("Tracer", "Python", "PreDispatch", "FuncTorchDynamicLayerFrontMode")
    autograd = mask("AutogradFunctionality")
    whole = torch.empty(100, device="cpu")
    probes = whole[37:], whole[59:]._neg_view()
    impls = [probe._cdata for probe in probes]
    keys = [core._dispatch_keys(probe).raw_repr() for probe in probes]

    library = ctypes.CDLL(core.__file__)
    thread_keys = (ctypes.c_uint64 * 2).in_dll(library, _THREAD_KEYS)
    seen = [key & (negation | density) for key in keys]
    seen += [thread_keys[0] & tracing, thread_keys[1] & autograd]
    with torch.inference_mode(), core._IncludeDispatchKeyGuard(core.DispatchKey.Python):
        seen += [thread_keys[0] & tracing, thread_keys[1] & autograd]
    if seen != [density, negation | density, 0, 0, mask("Python"), autograd]:
        return None
    is_grad_enabled = library["_ZN3c108GradMode10is_enabledEv"]
    return Fields(
        _offset_of(core.TensorBase.__basicsize__, map(id, probes), impls),
        _offset_of(_TENSOR_IMPL_BYTES, impls, (37, 59)),
        _offset_of(_TENSOR_IMPL_BYTES, impls, keys),
        _autograd_meta(torch),
        *_version(torch),
        negation,
        density,
        ctypes.cast(is_grad_enabled, ctypes.c_void_p).value or 0,
        library._handle,
        _THREAD_KEYS,
        tracing,
        autograd,
    )


def find() -> Fields | None:
    """Returns None unless each field has a place that fits several different tensors."""
    misfits = AttributeError, RuntimeError, StopIteration, TypeError, ValueError
    # A new thread is in none of the caller's modes.
    with contextlib.suppress(*misfits), ThreadPoolExecutor(1) as thread:
        return thread.submit(_probe, sys.modules["torch"]).result()
    return None
