# The start of _C.pyi. The generated stub of each config and operator follows it.

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar, overload, type_check_only  # noqa: F401

__version__: str
_gpu_platform: str
_has_nvidia_overrides: bool
_cuda_release: int

@type_check_only
class Tensor(Protocol):
    """A torch tensor, a NumPy array or any other DLPack producer."""

    def __dlpack__(self) -> Any: ...

_T = TypeVar("_T", bound=Tensor)  # noqa: PYI018

class Config:
    """Chooses how an operator computes."""

    implementation_index: int | None
    def __init__(self, implementation_index: int | None = None) -> None: ...

class TritonConfig(Config):
    """Selects an operator's Triton kernel, and says how to compile it."""

    def __init__(
        self,
        implementation_index: int | None = 10,
        num_warps: int | None = None,
        num_stages: int | None = None,
        constexprs: dict[str, int] | None = None,
        auto_tuning: dict[str, Any] | None = None,
    ) -> None: ...
    @property
    def num_warps(self) -> int | None: ...
    @property
    def num_stages(self) -> int | None: ...
    @property
    def constexprs(self) -> dict[str, int] | None: ...
    @property
    def auto_tuning(self) -> dict[str, Any] | None: ...

class _TritonKernel:
    def __init__(
        self, name: str, text: str, constexprs: dict[str, int], parameters: list[Any], /
    ) -> None: ...
    def __call__(
        self,
        grid: int | tuple[int, str] | Sequence[int | tuple[int, str]],
        /,
        *arguments: Tensor | float | None,
        **options: Any,
    ) -> None: ...

def precompile(target: str, calls: Callable[[], object]) -> None:
    """Has `calls()` fill the cache with its Triton kernels, and run none."""

class Handle:
    """What a call runs with: a raw stream address, and a tensor of scratch memory."""

    stream: int | None
    workspace: Tensor | None
    def __init__(
        self, stream: int | None = None, workspace: Tensor | None = None
    ) -> None: ...

def unavailable_reason(device: str, index: int = 8) -> str | None:
    """Says why ATen, implementation 8, cannot run on a device. None if it can."""

def set_num_threads(count: int) -> None:
    """Sets how many threads the CPU kernels use."""

def get_num_threads() -> int:
    """Returns how many threads the CPU kernels use."""

def set_batch_invariant(enabled: bool) -> None:
    """Sets whether a token's bits depend only on its own sequence."""

def is_batch_invariant() -> bool:
    """Returns whether a token's bits depend only on its own sequence."""

def simd_target() -> str:
    """Returns the instruction set of the CPU kernels, such as avx2."""
