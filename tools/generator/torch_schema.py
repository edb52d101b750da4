"""Describes an operator as `infini.ops.torch` registers it."""

import re
import string
from collections.abc import Iterator

from tools.generator import model

# By the Kind in the Python binding.
_TYPES = {
    "Tensor": "Tensor",
    "Output": "Tensor",
    "Operand": "Tensor",
    "TensorList": "Tensor[]",
    "Bool": "bool",
    "Int": "int",
    "Float": "float",
    "Scalar": "Scalar",
    "Text": "str",
    "DataType": "ScalarType",
    "Integers": "int[]",
    "Sizes": "int[1]",
    "Padding": "int[1]",
}


def _is_operand(parameter: model.Parameter) -> bool:
    return parameter.kind.binding == "Operand"


def _paddings(op: model.Operator) -> list[str]:
    return [p.name for p in op.parameters if p.kind.binding == "Padding"]


def _declarations(op: model.Operator, variant: str) -> Iterator[str]:
    out, pure = variant.endswith("out"), variant.startswith("pure")
    aliases = iter(string.ascii_lowercase)

    def is_written(p: model.Parameter) -> bool:
        return variant != "empty" and bool(
            p.is_written or (p.mutable_with and not pure)
        )

    def declare(p: model.Parameter, with_default: bool) -> str:
        text = _TYPES[p.kind.binding] + (f"({next(aliases)}!)" if is_written(p) else "")
        text += "?" * (p.kind.optional or _is_operand(p)) + f" {p.name}"
        default = re.sub(r"^\((.*?),?\)$", r"[\1]", p.python_default or "")
        return f"{text}={default}" if with_default and default else text

    inputs = [p for p in op.parameters if not p.is_output]
    # The results of these overloads never grow, so they cannot ask for a Named output.
    if variant in ("", "pure"):
        flags = {flag for p in op.named for flag in p.allocated_with}
        flags -= {flag for p in op.positional for flag in p.allocated_with}
        inputs = [p for p in inputs if p.name not in flags]
    outputs = op.outputs if out else []
    # What is written after a parameter with a default goes by name.
    positional = [p for p in inputs if not p.named]
    while positional[-1].is_written and any(p.default for p in positional):
        positional.pop()
    for i, p in enumerate(positional):
        yield declare(p, all(later.default for later in positional[i:]))
    # torch.compile refuses an `out` with gaps if it comes by name.
    yield from (declare(p, True) for p in outputs if not p.named)
    yield "*"
    yield from (declare(p, True) for p in inputs[len(positional) :])
    yield from (declare(p, True) for p in outputs if p.named)
    # A schema has no type for a tensor or a number.
    yield from (f"Scalar? {p.name}_number=None" for p in inputs if _is_operand(p))
    yield from (f"str? {name}_name=None" for name in _paddings(op))
    # Whether the output came by position, where it may also be meant as an input.
    if out and op.input_or_output:
        yield "bool unnamed_output=False"
    # With this, the written tensors stand for views of themselves.
    if out or any(map(is_written, inputs)):
        yield "SymInt[]? written_views=None"
    yield "int? implementation_index=None"


def registration(op: model.Operator) -> dict[str, object]:
    """Returns the fields of `infini.ops._torch_schema.Schema`."""
    causes = {p.name: p.mutable_with.name for p in op.parameters if p.mutable_with}
    made = [p for p in op.outputs if not p.named]
    results = {"": made, "pure": made} if causes else {"": made}
    if op.outputs:
        results |= {f"{variant}_out".lstrip("_"): [] for variant in results}
    schemas = {
        variant: f"({', '.join(_declarations(op, variant))})"
        f" -> ({', '.join(['Tensor'] * len(tensors))})"
        for variant, tensors in results.items()
    }
    if made != op.outputs:
        schemas["empty"] = f"({', '.join(_declarations(op, 'empty'))}) -> Tensor[]"
    return {
        "name": op.name,
        "class_name": op.class_name,
        "overloads": schemas,
        "operands": [p.name for p in op.parameters if _is_operand(p)],
        "paddings": _paddings(op),
        "defaulted_lists": [p.name for p in op.parameters if p.is_defaulted_list],
        "shapes": op.shapes.python if op.shapes else None,
        "outputs": [[p.name, p.allocated_with] for p in op.outputs],
        "named_outputs": [p.name for p in op.outputs if p.named],
        "mutates_with": causes,
        "input_or_output": op.input_or_output,
    }
