"""A DLPack producer that is neither torch nor NumPy, and can describe any view."""

import ctypes

import pytest
import torch

CPU, CUDA = 1, 2


class _Managed(ctypes.Structure):
    """DLManagedTensorVersioned, with its nested structs laid flat."""

    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


_new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))
_CAPSULE_NAME = b"dltensor_versioned"


def _type_code(dtype):
    if dtype.is_floating_point:
        return {torch.bfloat16: 4, torch.float8_e4m3fn: 10, torch.float8_e5m2: 12}.get(
            dtype, 2
        )
    return 6 if dtype == torch.bool else 0 if dtype.is_signed else 1


class Foreign:
    """Exports the memory of a torch tensor, with any of its description changed."""

    def __init__(
        self,
        tensor,
        *,
        shape=None,
        strides=None,
        byte_offset=0,
        read_only=False,
        device=None,
    ):
        if not tensor.is_cpu and not tensor.is_cuda:
            pytest.skip(f"only torch's own tensors can be on {tensor.device.type}")
        self._tensor = tensor
        shape = tensor.shape if shape is None else shape
        strides = tensor.stride() if strides is None else strides
        self._device = device or (
            (CUDA, tensor.device.index) if tensor.is_cuda else (CPU, 0)
        )
        self._managed = _Managed(
            major=1,
            flags=read_only,
            # As NumPy does, and unlike torch, this gives an empty view an address.
            data=tensor.untyped_storage().data_ptr()
            + tensor.storage_offset() * tensor.itemsize,
            device_type=self._device[0],
            device_id=self._device[1],
            rank=len(shape),
            code=_type_code(tensor.dtype),
            bits=8 * tensor.itemsize,
            lanes=1,
            shape=(ctypes.c_int64 * len(shape))(*shape),
            strides=(ctypes.c_int64 * len(shape))(*strides),
            byte_offset=byte_offset,
        )

    def __dlpack_device__(self):
        return self._device

    def __dlpack__(self, **options):
        return _new_capsule(ctypes.addressof(self._managed), _CAPSULE_NAME, None)
