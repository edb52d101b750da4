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
    outputs = tuple((name, tuple(flags)) for name, flags in op.outputs)
    named_outputs = tuple(op.named_outputs)
    results_count = len(outputs) - len(named_outputs)
    mutates_with = tuple(op.mutates_with.values())
    packet = getattr(torch.ops.infini, op.name)
    parameters = packet.out._schema.arguments if outputs else []
    out_form = [(p.name, p.default_value) for p in parameters if not p.kwarg_only]
    # The flags of the Named outputs, which `default` does not take.
    taken = [p.name for p in packet.default._schema.arguments]
    named_flags = tuple(f for _, flags in outputs for f in flags if f not in taken)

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
        is_made = {
            name: not flags or any([bool(given.get(flag)) for flag in flags])
            for name, flags in outputs
        }
        plain = {k: v for k, v in given.items() if k not in named_flags}
        if is_undecided and _can_hold(args[-1], packet.default(**plain)):
            given["unnamed_output"] = True
        elif is_undecided:
            given[input_or_output] = plain[input_or_output] = args[-1]
            targets[names[-1]] = None
        missing = [name for name in targets if is_made[name] and targets[name] is None]
        if missing and any(
            [is_made[n] or targets[n] is not None for n in named_outputs]
        ):
            inputs = {k: v for k, v in given.items() if k != "unnamed_output"}
            for name, empty in zip(targets, packet.empty(**inputs)):  # noqa: B905
                if name in missing:
                    targets[name] = empty
            missing = []
        is_pure = mutates_with and all([given.get(n) is None for n in mutates_with])
        if not missing and any([t is not None for t in targets.values()]):
            given.update(targets)
            positional = [given.pop(name, default) for name, default in out_form]
            (packet.pure_out if is_pure else packet.out)(*positional, **given)
        else:
            for name, flags in outputs:
                if flags and targets[name] is not None:
                    plain[flags[0]] = True
            made = (packet.pure if is_pure else packet.default)(**plain)
            made = made if results_count > 1 else [made] * results_count
            for name, result in zip(targets, made):  # noqa: B905
                if targets[name] is not None:
                    _fill(targets[name], result, f"{function_name}: `{name}`")
                elif is_made[name]:
                    targets[name] = result
        results = tuple([t for t in targets.values() if t is not None])
        return results if len(results) > 1 else results[0] if results else None

    return traceable
