"""What the extension asks of an array library that has no C interface for it.

Nothing here imports a library: whoever passes its tensor has imported it.
"""

import sys
from typing import Any

_DLPACK_VERSION = (1, 3)
_DLPACK_GPUS = (2, 13)  # kDLCUDA and kDLCUDAManaged.
_DLPACK_DEFAULT_STREAM = 1  # DLPack forbids 0, and calls that stream 1.
_TENSOR_IMPL_BYTES = 176  # The least that c10::TensorImpl takes.


def _torch_of(tensor: Any) -> Any:
    torch = sys.modules.get("torch")
    return torch if torch and isinstance(tensor, torch.Tensor) else None


def _current_stream(tensor: Any) -> int:
    if torch := _torch_of(tensor):
        return int(torch.cuda.current_stream(tensor.device).cuda_stream)
    return int(getattr(tensor, "__cuda_array_interface__", {}).get("stream") or 0)


def export(tensor: Any, stream: int | None) -> tuple[Any, int | None]:
    """Returns a DLPack capsule, and the stream that its data is ready on.

    That is `stream` if it is given, else the producer's current one on a GPU.
    """
    options = {}
    if tensor.__dlpack_device__()[0] in _DLPACK_GPUS:
        stream = _current_stream(tensor) if stream is None else stream
        options["stream"] = stream or _DLPACK_DEFAULT_STREAM
    try:
        capsule = tensor.__dlpack__(max_version=_DLPACK_VERSION, copy=False, **options)
    except TypeError:  # A producer from before DLPack 1.0.
        capsule = tensor.__dlpack__(**options)
    return capsule, stream


def find_negation_flag() -> tuple[int, int, int]:
    """Finds where this torch keeps the flag that `Tensor.is_neg` reads.

    Returns the offset of the TensorImpl pointer in a tensor object, the offset of the
    dispatch keys in a TensorImpl, and the flag's mask. All are 0 unless each offset is
    the only one that fits both a plain and a negated tensor.
    """
    import ctypes

    def offsets(address: int, size: int, word: int) -> set[int]:
        words = (ctypes.c_uint64 * (size // 8)).from_address(address)
        return {8 * i for i, value in enumerate(words) if value == word}

    torch = sys.modules["torch"]
    try:
        plain = torch.empty(1, device="cpu")
        probes = plain, plain._neg_view()
        keys = [torch._C._dispatch_keys(probe).raw_repr() for probe in probes]
        size = torch._C.TensorBase.__basicsize__
        (pointer,) = set.intersection(*(offsets(id(p), size, p._cdata) for p in probes))
        (flags,) = set.intersection(
            *(
                offsets(p._cdata, _TENSOR_IMPL_BYTES, k)
                for p, k in zip(probes, keys, strict=True)
            )
        )
        mask = torch._C.DispatchKeySet(torch._C.DispatchKey.Negative).raw_repr()
    except (AttributeError, RuntimeError, TypeError, ValueError):
        return 0, 0, 0
    return (
        (pointer, flags, mask)
        if (keys[0] & mask, keys[1] & mask) == (0, mask)
        else (0, 0, 0)
    )


def _dtype(library: Any, name: str) -> Any:
    if not hasattr(library, name):
        import ml_dtypes as library
    return getattr(library, name)


def empty(like: Any, shape: tuple[int, ...], dtype: str, stream: int | None) -> Any:
    """Returns a new tensor of the kind of `like`, on its device, for use on `stream`.

    `stream` is None for the current one. Returns None if the library cannot allocate.
    """
    if torch := _torch_of(like):
        torch_dtype = getattr(torch, dtype)
        if stream is not None and like.is_cuda:
            # torch reuses memory in the order of the stream that it was allocated on.
            with torch.cuda.stream(
                torch.cuda.get_stream_from_external(stream, like.device)
            ):
                return empty(like, shape, dtype, None)
        if (
            type(like) is torch.Tensor
            and like.dtype is torch_dtype
            and like.shape == shape
            and like.is_contiguous()
        ):
            return torch.empty_like(like)  # Much the quickest way.
        return torch.empty(shape, dtype=torch_dtype, device=like.device)
    if hasattr(like, "__array_namespace__"):
        library = like.__array_namespace__()
        return library.empty(shape, dtype=_dtype(library, dtype), device=like.device)
    if (cupy := sys.modules.get("cupy")) and isinstance(like, cupy.ndarray):
        current = stream is None
        with (
            like.device,
            cupy.cuda.get_current_stream()
            if current
            else cupy.cuda.ExternalStream(stream),
        ):
            return cupy.empty(shape, _dtype(cupy, dtype))
    return None
