"""What the extension asks of an array library that has no C interface for it.

Nothing here imports a library: whoever passes its tensor has imported it.
"""

import contextlib
import sys
from typing import Any

from infini.ops import _aten

_DLPACK_VERSION = (1, 3)
# What DLPack calls the default stream of kDLCUDA, kDLROCM and kDLCUDAManaged.
_DLPACK_DEFAULT_STREAMS = {2: 1, 10: 0, 13: 1}


def _library_of(tensor: Any, module: str, class_name: str) -> Any:
    library = sys.modules.get(module)
    return (
        library
        if library and isinstance(tensor, getattr(library, class_name))
        else None
    )


def current_stream(tensor: Any) -> int:
    if torch := _library_of(tensor, "torch", "Tensor"):
        # torch.accelerator can give another one on a plug-in's device.
        kind = tensor.device.type
        stream = getattr(torch, kind).current_stream(tensor.device)
        return int(getattr(stream, f"{kind}_stream"))
    return int(getattr(tensor, "__cuda_array_interface__", {}).get("stream") or 0)


def export(tensor: Any, stream: int | None) -> tuple[Any, int | None]:
    """Returns a DLPack capsule, and the stream that its data is ready on.

    That is `stream` if it is given, else the producer's current one on a GPU.
    """
    options = {}
    if (kind := tensor.__dlpack_device__()[0]) in _DLPACK_DEFAULT_STREAMS:
        stream = current_stream(tensor) if stream is None else stream
        options["stream"] = stream or _DLPACK_DEFAULT_STREAMS[kind]
    try:
        capsule = tensor.__dlpack__(max_version=_DLPACK_VERSION, copy=False, **options)
    except TypeError:  # A producer from before DLPack 1.0.
        capsule = tensor.__dlpack__(**options)
    return capsule, stream


def is_torch_accelerator(name: str) -> bool:
    """Whether torch is imported, and has a device type of this name to run on."""
    backend = getattr(sys.modules.get("torch"), name, None)
    return hasattr(backend, "device_count") and backend.is_available()  # type: ignore[union-attr]


def view_elsewhere(tensor: Any, native: str) -> Any:
    """Describes a plain torch tensor on a device that DLPack does not name.

    `native` is torch's name for the device that the build has kernels for.
    """
    torch, _C = sys.modules["torch"], sys.modules["infini.ops._C"]
    kind = tensor.device.type
    is_ours = kind in ("cpu", "meta") or (
        kind == "cuda" and (_C._gpu_platform == "hygon" or not torch.version.hip)
    )
    is_plain = tensor.layout is torch.strided and not tensor.is_nested
    if is_ours or not is_plain or isinstance(tensor, torch._subclasses.FakeTensor):
        return None
    address = tensor.data_ptr()
    if kind != native and address == tensor.storage_offset() * tensor.itemsize:
        # The device has no addresses. Made-up ones still tell which tensors overlap.
        address += (tensor.untyped_storage()._cdata // 16 % 2**22 + 1) << 40
    return _C._view(
        tensor.shape,
        tensor.dtype,
        "other" if kind == "cuda" else kind,
        tensor.device.index or 0,
        tensor.stride(),
        address,
    )


def _dtype(library: Any, name: str) -> Any:
    if name == "bool" and hasattr(library, "bool_"):  # NumPy 1 has only this name.
        return library.bool_
    if not hasattr(library, name):
        import ml_dtypes as library
    return getattr(library, name)


def quick_allocators() -> tuple[Any, Any, Any]:
    """Returns torch's for the CPU and the current GPU, and what names that GPU.

    Each is None if this torch lacks it.
    """
    core = sys.modules["torch"]._C
    guards, current = core._dynamo.guards, getattr(core, "_cuda_getDevice", None)
    cuda = current and getattr(guards, "_empty_strided_cuda", None)
    return getattr(guards, "_empty_strided_cpu", None), cuda, current


def _empty_torch(
    torch: Any, like: Any, shape: tuple[int, ...], dtype: Any, stream: int | None
) -> Any:
    if stream is not None and not like.is_cpu:
        # torch reuses memory in the order of the stream that it was allocated on.
        with _aten.on_stream(like.device, stream):
            return _empty_torch(torch, like, shape, dtype, None)
    return torch.empty(shape, dtype=dtype, device=like.device)


def empty(like: Any, shape: tuple[int, ...], dtype: str, stream: int | None) -> Any:
    """Returns a new tensor of the kind of `like`, on its device, for use on `stream`.

    `stream` is None for the current one. Returns None if the library cannot allocate.
    """
    if torch := _library_of(like, "torch", "Tensor"):
        return _empty_torch(torch, like, shape, getattr(torch, dtype), stream)
    if numpy := _library_of(like, "numpy", "ndarray"):
        return numpy.empty(shape, _dtype(numpy, dtype))
    if cupy := _library_of(like, "cupy", "ndarray"):
        cuda = cupy.cuda
        queue = (
            contextlib.nullcontext() if stream is None else cuda.ExternalStream(stream)
        )
        with like.device, queue:
            return cupy.empty(shape, _dtype(cupy, dtype))
    if hasattr(like, "__array_namespace__"):
        library = like.__array_namespace__()
        return library.empty(shape, dtype=_dtype(library, dtype), device=like.device)
    return None
