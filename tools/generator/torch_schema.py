"""Describes an operator as `infini.ops.torch` registers it."""

import string
from collections.abc import Iterator

from tools.generator import model

# By the Kind in the Python binding.
_TYPES = {
    "Tensor": "Tensor",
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


def _declarations(op: model.Operator, out: bool, pure: bool) -> Iterator[str]:
    aliases = iter(string.ascii_lowercase)

    def declare(p: model.Parameter, with_default: bool) -> str:
        is_written = p.is_written or (p.mutable_with and not pure)
        text = _TYPES[p.kind.binding] + (f"({next(aliases)}!)" if is_written else "")
        text += "?" * (p.kind.optional or _is_operand(p)) + f" {p.name}"
        default = (p.default or "").replace("(", "[").replace(")", "]")
        return f"{text}={default}" if with_default and default else text

    inputs = [p for p in op.parameters if not p.is_output]
    # What is written after a parameter with a default goes by name.
    positional = inputs.copy()
    while positional[-1].is_written and any(p.default for p in positional):
        positional.pop()
    for i, p in enumerate(positional):
        yield declare(p, all(later.default for later in positional[i:]))
    # torch.compile refuses an `out` with gaps if it comes by name.
    if out:
        yield from (f"Tensor({next(aliases)}!)? {p.name}=None" for p in op.outputs)
    yield "*"
    yield from (declare(p, True) for p in inputs[len(positional) :])
    # A schema has no type for a tensor or a number.
    yield from (f"Scalar? {p.name}_number=None" for p in inputs if _is_operand(p))
    yield from (f"str? {name}_name=None" for name in _paddings(op))
    # Whether the output came by position, where it may also be meant as an input.
    if out and op.input_or_output:
        yield "bool unnamed_output=False"
    # With this, the written tensors stand for views of themselves.
    if out or any(p.is_written or (p.mutable_with and not pure) for p in inputs):
        yield "SymInt[]? written_views=None"
    yield "int? implementation_index=None"


def registration(op: model.Operator) -> dict[str, object]:
    """Returns the fields of `infini.ops._torch_schema.Schema`."""
    causes = {p.name: p.mutable_with.name for p in op.parameters if p.mutable_with}
    results = ", ".join(["Tensor"] * len(op.outputs))
    schemas = {}
    for pure in (False, True) if causes else (False,):
        for out in (False, True) if op.outputs else (False,):
            name = "_".join(["pure"] * pure + ["out"] * out)
            parameters = ", ".join(_declarations(op, out, pure))
            schemas[name] = f"({parameters}) -> ({'' if out else results})"
    return {
        "name": op.name,
        "class_name": op.class_name,
        "overloads": schemas,
        "operands": [p.name for p in op.parameters if _is_operand(p)],
        "paddings": _paddings(op),
        "defaulted_lists": [p.name for p in op.parameters if p.is_defaulted_list],
        "divided_by": op.divided_by,
        "outputs": [[p.name, p.allocated_with] for p in op.outputs],
        "mutates_with": causes,
        "input_or_output": op.input_or_output,
    }
