"""What torch.compile reads in place of a function: a call of its `torch.ops.infini`."""

from collections.abc import Callable
from typing import Any

import torch

from infini import ops
from infini.ops._torch_schema import Schema

_C: Any = ops._C
_EAGER_OPTIONS = ("stream", "handle", "config")


def _kind(value: Any) -> str:
    """All that the choice of a form depends on."""
    if isinstance(value, torch.Tensor):
        return "tensor" if value.ndim else "0-d"
    if value is None:
        return "none"
    if isinstance(value, bool):
        return "bool"
    if isinstance(value, (int, float, str, torch.dtype)):
        return "plain"
    if isinstance(value, (list, tuple)):
        return "foreign" if "foreign" in [_kind(v) for v in value] else "plain"
    return "foreign"


def _fill(out: torch.Tensor, result: torch.Tensor, subject: str) -> None:
    """Refuses what the operator would, where `copy_` broadcasts or casts."""
    if out.dtype != result.dtype:
        raise TypeError(f"{subject} must have dtype {result.dtype}, got {out.dtype}")
    if out.shape != result.shape:
        raise ValueError(f"{subject} must have shape {result.shape}, got {out.shape}")
    out.copy_(result)


@torch.compiler.assume_constant_result
def _names_of(
    class_name: str, kinds: tuple[str, ...], keywords: tuple[str, ...]
) -> Any:
    """Returns None for a call that is refused.

    Else it returns the positional arguments' names, and whether the last may be an input
    as well as the output.
    """
    examples = {"tensor": _C._view([1], "bool", "cpu"), "bool": True, "plain": 1}
    examples["0-d"] = _C._view([], "bool", "cpu")
    try:
        return getattr(ops, class_name)._names_of(
            *map(examples.get, kinds), **dict.fromkeys(keywords)
        )
    except TypeError:
        return None


def _can_hold(tensor: torch.Tensor, result: torch.Tensor) -> bool:
    sizes = zip(tensor.shape, tensor.stride())  # noqa: B905
    return (
        tensor.dtype == result.dtype
        and tensor.shape == result.shape
        and not any([stride == 0 and size > 1 for size, stride in sizes])
    )


def stand_in(op: Schema, eager: Callable[..., Any]) -> Callable[..., Any]:
    """`eager` runs the calls that a graph cannot hold."""
    function_name, class_name = op.name, op.class_name
    operands, paddings = tuple(op.operands), tuple(op.paddings)
    outputs, mutates_with = (
        tuple(map(tuple, op.outputs)),
        tuple(op.mutates_with.values()),
    )
    packet = getattr(torch.ops.infini, op.name)
    parameters = packet.out._schema.arguments if outputs else []
    out_form = [(p.name, p.default_value) for p in parameters if not p.kwarg_only]

    lists = tuple(op.defaulted_lists)
    input_or_output = op.input_or_output or ""

    def traceable(*args: Any, **kwargs: Any) -> Any:
        kinds = tuple([_kind(value) for value in args])
        reading = _names_of(class_name, kinds, tuple(kwargs))
        names, is_undecided = reading or (None, False)
        given = dict(zip(names or (), args), **kwargs)  # noqa: B905
        options = [given.pop(name, None) for name in _EAGER_OPTIONS]
        if (
            names is None
            or _kind(list(given.values())) == "foreign"
            or any([isinstance(given.get(n), str) for n in ("dtype", "out_dtype")])
            or any([option is not None for option in options])
        ):
            return eager(*args, **kwargs)
        for name in operands:
            if name in given and not isinstance(given[name], torch.Tensor):
                given[f"{name}_number"], given[name] = given[name], None
        for name in lists:
            if given.get(name) is None:
                given.pop(name, None)
        for name in paddings:
            if isinstance(given.get(name), str):
                given[f"{name}_name"] = given.pop(name)
        targets = {name: given.pop(name, None) for name, _ in outputs}
        if is_undecided and _can_hold(args[-1], packet.default(**given)):
            given["unnamed_output"] = True
        elif is_undecided:
            given[input_or_output], targets[names[-1]] = args[-1], None
        is_made = {name: not flag or bool(given.get(flag)) for name, flag in outputs}
        is_pure = mutates_with and all([given.get(n) is None for n in mutates_with])
        if outputs and not any([is_made[n] and targets[n] is None for n in targets]):
            given.update(targets)
            positional = [given.pop(name, default) for name, default in out_form]
            (packet.pure_out if is_pure else packet.out)(*positional, **given)
        else:
            for name, flag in outputs:
                if flag and targets[name] is not None:
                    given[flag] = True
            made = (packet.pure if is_pure else packet.default)(**given)
            for name, result in zip(targets, made if len(outputs) > 1 else [made]):  # noqa: B905
                if targets[name] is not None:
                    _fill(targets[name], result, f"{function_name}: `{name}`")
                elif is_made[name]:
                    targets[name] = result
        results = tuple([t for t in targets.values() if t is not None])
        return results if len(results) > 1 else results[0] if results else None

    return traceable
