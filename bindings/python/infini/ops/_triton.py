"""A user's own Triton function, as the C++ launcher takes it."""

from collections.abc import Collection, Mapping
from typing import Any

from . import _C

# By Triton's name.
_NUMBERS = {"u1": "bool", "fp32": "float32", "fp64": "float64"}
_NUMBERS |= {f"i{n}": f"int{n}" for n in (8, 16, 32, 64)}
_NUMBERS |= {f"u{n}": f"uint{n}" for n in (8, 16, 32, 64)}
_ELEMENTS = _NUMBERS | {"fp16": "float16", "bf16": "bfloat16"}
_ELEMENTS |= {"fp8e4nv": "float8_e4m3fn", "fp8e5": "float8_e5m2"}


class _Parameter:
    """What triton_kernel.cc reads of one."""

    def __init__(self, p: Any, writes: Collection[str] | None) -> None:
        self.name = p.name
        self.is_required = not p.has_default
        self.default = p.default if p.has_default else None
        self.is_pointer = p.annotation_type.startswith("*")
        annotated = p.annotation_type.removeprefix("*").removeprefix("k")
        self.dtype = (_ELEMENTS if self.is_pointer else _NUMBERS).get(annotated)
        if annotated and not self.dtype:
            raise TypeError(f"`{p.name}` cannot have the type {p.annotation_type}")
        self.is_written = False if p.is_const else None  # None if it may be.
        if writes is not None:
            self.is_written = p.name in writes
        self.knows_one = not (p.do_not_specialize or annotated)
        self.knows_alignment = not (
            p.do_not_specialize or p.do_not_specialize_on_alignment
        )


class TritonKernel(_C._TritonKernel):
    """A `@triton.jit` function that C++ compiles once, and then launches.

        kernel = ops.TritonKernel(scale)
        kernel((n, "BLOCK"), x, out, 2.0, n, config={"constexprs": {"BLOCK": 1024}})

    The grid has up to three axes. Each is a number of programs, or a count and the
    constexpr that divides it. The arguments are those that are no `tl.constexpr`.
    """

    def __init__(
        self,
        function: Any,
        writes: Collection[str] | None = None,
        constexprs: Mapping[str, object] | None = None,
    ) -> None:
        """Reads the function, and all that it uses.

        Args:
            function: A `@triton.jit` function.
            writes: The tensors that it writes. Tuning copies them, and autograd learns
                of the write. By default, all.
            constexprs: Values of any type, for those that a config leaves out.
        """
        from triton import JITFunction

        from ._triton_text import module_text

        if not isinstance(function, JITFunction):
            raise TypeError(
                f"TritonKernel takes a @triton.jit function, got {type(function).__name__}."
                " In place of @triton.autotune, use a config's `auto_tuning`"
            )
        passed = [p for p in function.params if not p.is_constexpr]
        if unknown := {*(writes or ())} - {p.name for p in passed}:
            raise ValueError(f"{function.__name__} has no parameter `{min(unknown)}`")
        defaults = {p.name: p.default for p in function.params if p.is_constexpr}
        defaults |= constexprs or {}
        super().__init__(
            function.__name__,
            module_text(function, constexprs or {}),
            {name: value for name, value in defaults.items() if type(value) is int},
            [_Parameter(p, writes) for p in passed],
        )
