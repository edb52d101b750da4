"""What differs between the tested releases of vLLM, and the check of any other."""

import contextlib
import importlib.metadata
import inspect
from collections.abc import Iterator
from typing import Any, TypeVar

from infini.ops_vllm import _parts

TESTED = ("0.26", "0.36")

_Class = TypeVar("_Class", bound=type)


@contextlib.contextmanager
def blamed() -> Iterator[None]:
    """Turns a missing or changed interface into an error that names the release."""
    try:
        yield
    except (ImportError, AttributeError, TypeError) as error:
        raise RuntimeError(
            f"InfiniOps' plug-in does not fit vLLM {importlib.metadata.version('vllm')}: "
            f"{error}. It is tested with {' and '.join(TESTED)}. Install one of those, "
            f"or unset {_parts.VARIABLE}."
        ) from error


def checked(cls: _Class) -> _Class:
    """Checks that each `@override` of a class replaces a method, with all its parameters.

    Else vLLM would run its own method on our weights, or pass what we do not read.
    """
    if missing := sorted(getattr(cls, "__abstractmethods__", ())):
        raise TypeError(f"{cls.__name__} must now define {', '.join(missing)}")
    ours = [base for base in cls.__mro__ if base.__module__.startswith("infini.")]
    theirs = [base for base in cls.__mro__ if base not in ours]
    for own in ours:
        for name, member in vars(own).items():
            if getattr(member, "__override__", False):
                base = next((base for base in theirs if name in vars(base)), theirs[0])
                check_method(name, own, base)
    return cls


def check_method(name: str, ours: type, theirs: type) -> None:
    if name not in vars(theirs):
        raise TypeError(f"{theirs.__name__} has no {name}")
    read, passed = (_parameters(vars(each)[name]) for each in (ours, theirs))
    if "kwargs" not in read and (new := sorted(passed - read)):
        raise TypeError(f"{theirs.__name__}.{name} also takes {', '.join(new)}")


def _parameters(member: Any) -> set[str]:
    return set(inspect.signature(getattr(member, "__func__", member)).parameters)


class CacheLayout:
    """0.26 asks a backend for the cache's layout. In 0.36 the runner chooses this one."""

    @staticmethod
    def get_kv_cache_shape(
        num_blocks: int,
        block_size: int,
        num_kv_heads: int,
        head_size: int,
        cache_dtype_str: str = "auto",
    ) -> tuple[int, ...]:
        return num_blocks, num_kv_heads, block_size, 2 * head_size

    @staticmethod
    def get_kv_cache_stride_order(
        include_num_layers_dimension: bool = False,
    ) -> tuple[int, ...]:
        return (1, 0, 3, 2, 4) if include_num_layers_dimension else (0, 2, 1, 3)


def experts_of_models() -> list[type]:
    """Returns the subclasses that differ only in how they load. 0.36 has one for gpt-oss."""
    from vllm.model_executor.models import gpt_oss

    subclass = getattr(gpt_oss, "GptOssRoutedExperts", None)
    return [subclass] if subclass else []


def delta_rule_obstacle(layer: Any) -> str | None:
    """Names an option of 0.36 that our delta rule lacks."""
    if getattr(layer, "beta_scale", 1.0) != 1.0:
        return "negative eigenvalues"
    return "ReplaySSM" if getattr(layer, "use_replayssm", False) else None


def check_drafts(layer: Any) -> None:
    """Refuses, before vLLM 0.36, the speculative methods that may propose no draft.

    A step with no draft then reads the recurrent state from before the last accepted
    drafts, with vLLM's own kernels too.
    """
    method = getattr(layer.speculative_config, "method", None)
    if method not in ("ngram", "ngram_gpu", "suffix"):
        return
    release = importlib.metadata.version("vllm")
    if tuple(map(int, release.split(".")[:2])) < (0, 36):
        raise ValueError(
            f"vLLM {release} gives wrong tokens with `{method}` drafts on recurrent "
            "layers, with or without InfiniOps. Use another method, or vLLM 0.36."
        )


def use_plain_core(layer: Any) -> None:
    """Keeps 0.36 from going around `_forward_core`, or asking it for states in mid-prompt."""
    layer.enable_fused_gdn_spec_decode = False
    layer.requires_grid_checkpoint_alignment = False
    layer._checkpoint_alignment = None
