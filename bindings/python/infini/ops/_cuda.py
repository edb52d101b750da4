"""What this host has of CUDA, as its driver says. It needs no torch."""

import ctypes
import dataclasses
from pathlib import Path

from ._C import _cuda_release

# For the runtime that is linked in: the oldest driver, and pip's folder of cuBLASLt.
_DRIVER, _PIP_FOLDER = {12: (525, "cublas"), 13: (580, "cu13")}[_cuda_release]
_OLDEST_CAPABILITY = (8, 0)
_CAPABILITY_ATTRIBUTES = (75, 76)  # Major and minor, as CUdevice_attribute.
_CUBLAS = f"libcublasLt.so.{_cuda_release}"


class _DriverError(Exception):
    pass


@dataclasses.dataclass(frozen=True)
class Card:
    name: str
    capability: tuple[int, ...]
    memory_in_bytes: int

    @property
    def problem(self) -> str | None:
        too_old = self.capability < _OLDEST_CAPABILITY
        return "the kernels need Ampere (sm_80) or newer" if too_old else None


class _Driver:
    def __init__(self) -> None:
        try:
            self._library = ctypes.CDLL("libcuda.so.1")
        except OSError as error:
            raise _DriverError(f"no NVIDIA driver: {error}") from None
        self._call("cuInit", 0)

    def _call(self, function: str, *arguments: object) -> None:
        if status := getattr(self._library, function)(*arguments):
            text = ctypes.c_char_p()
            self._library.cuGetErrorString(status, ctypes.byref(text))
            cause = text.value.decode() if text.value else f"error {status}"
            raise _DriverError(f"{function} failed: {cause}")

    def integer(self, function: str, *arguments: int) -> int:
        result = ctypes.c_int()
        self._call(function, ctypes.byref(result), *arguments)
        return result.value

    def card(self, index: int) -> Card:
        device = self.integer("cuDeviceGet", index)
        name, memory = ctypes.create_string_buffer(256), ctypes.c_size_t()
        self._call("cuDeviceGetName", name, len(name), device)
        self._call("cuDeviceTotalMem_v2", ctypes.byref(memory), device)
        capability = tuple(
            self.integer("cuDeviceGetAttribute", attribute, device)
            for attribute in _CAPABILITY_ATTRIBUTES
        )
        return Card(name.value.decode(), capability, memory.value)


def probe() -> tuple[list[Card], str | None]:
    """Returns the cards, and why none can run the kernels if that is so."""
    try:
        driver = _Driver()
        version = driver.integer("cuDriverGetVersion")
        cards = [driver.card(i) for i in range(driver.integer("cuDeviceGetCount"))]
    except _DriverError as error:
        return [], str(error)
    if version < _cuda_release * 1000:
        has = f"{version // 1000}.{version % 1000 // 10}"
        return cards, f"the driver has CUDA {has}; release {_DRIVER} or newer is needed"
    if all(card.problem for card in cards):
        return cards, cards[0].problem if cards else "the driver sees no card"
    return cards, None


def cublas_problem() -> str | None:
    """Looks where the matrix products do: on the library path, and where pip puts it."""
    beside = (
        Path(__file__).parent.parent.parent / "nvidia" / _PIP_FOLDER / "lib" / _CUBLAS
    )
    for file in (_CUBLAS, str(beside)):
        try:
            ctypes.CDLL(file)
        except OSError:
            continue
        return None
    return f"cannot load {_CUBLAS}, which the `nvidia` extra installs"
