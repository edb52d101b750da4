"""Turns the body of a schema, which states its outputs' shapes, into C++.

torch.compile runs the same statements as Python, on symbolic sizes. schema.py lists what
they may use.
"""

import ast
import dataclasses
import enum
from collections.abc import Callable, Mapping, Sequence
from typing import NoReturn

from tools.generator import model

# Functions that only Python has. The checks then give the shapes too.
_PYTHON_ONLY = ("concatenated", "convolved", "reduced")
_ARITHMETIC = {
    ast.Add: "({} + {})",
    ast.Sub: "({} - {})",
    ast.Mult: "({} * {})",
    ast.FloorDiv: "shapes::FloorDivide({}, {})",
}
_COMPARISONS = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}


class _Type(enum.Enum):
    SHAPE = "Tensor::Shape"
    INTEGER = "int64_t"  # A bool is one too.


_Code = tuple[_Type, str]


@dataclasses.dataclass
class Translator:
    parameters: Mapping[str, model.Parameter]
    fail: Callable[[ast.AST, str], NoReturn]
    variables: dict[str, _Type] = dataclasses.field(default_factory=dict)
    has_cpp: bool = True

    def translate(self, body: Sequence[ast.stmt]) -> model.Shapes:
        statements: list[str] = []
        outputs: dict[str, str] = {}
        for node in body:
            match node:
                case ast.Assign([ast.Name(name)], value):
                    if name in self.variables or name in self.parameters:
                        self.fail(node, f"`{name}` has a value already")
                    kind, code = self.expression(value)
                    self.variables[name] = kind
                    statements.append(
                        f"[[maybe_unused]] const {kind.value} {name}_ = {code};"
                    )
                case ast.Assign(targets, value):
                    for target in targets:
                        outputs[self.output(target, outputs)] = self.shape(value)
                case _:
                    self.fail(
                        node, "expected an assignment, such as `out.shape = x.shape`"
                    )
        for name, parameter in self.parameters.items():
            if parameter.is_output and name not in outputs:
                self.fail(body[0], f"`{name}.shape` is missing")
        python = "\n".join(map(ast.unparse, body))
        return model.Shapes(python, tuple(statements), outputs if self.has_cpp else {})

    def output(self, node: ast.expr, earlier: Mapping[str, str]) -> str:
        match node:
            case ast.Attribute(ast.Name(name), "shape") if name not in earlier:
                if name in self.parameters and self.parameters[name].is_output:
                    return name
        self.fail(node, f"expected an output's shape, once; got `{ast.unparse(node)}`")

    def shape(self, node: ast.expr) -> str:
        return self.typed(node, _Type.SHAPE)

    def integer(self, node: ast.expr) -> str:
        return self.typed(node, _Type.INTEGER)

    def typed(self, node: ast.expr, wanted: _Type) -> str:
        kind, code = self.expression(node)
        if kind != wanted:
            expected = "a shape" if wanted == _Type.SHAPE else "an integer"
            self.fail(node, f"expected {expected}, got `{ast.unparse(node)}`")
        return code

    def parameter(self, node: ast.expr) -> model.Parameter:
        found = self.parameters.get(ast.unparse(node))
        if not found or found.is_output or not found.is_in_key:
            self.fail(
                node,
                "expected an input, or an attribute that is not PerCall; "
                f"got `{ast.unparse(node)}`",
            )
        return found

    def tensor(self, node: ast.expr) -> str:
        found = self.parameter(node)
        if not found.is_tensor or found.is_list:
            self.fail(node, f"expected a tensor, got `{found.name}`")
        return f"args.{found.name}" + ".tensor()" * (found.kind.binding == "Operand")

    def attribute(self, node: ast.expr) -> _Code:
        found = self.parameter(node)
        if found.kind.binding == "Integers":
            return _Type.SHAPE, f"args.{found.name}"
        if found.kind.binding not in ("Int", "Bool"):
            self.fail(node, f"`{found.name}` is no integer, bool or list of integers")
        return (
            _Type.INTEGER,
            f"args.{found.name}" + ".value_or(0)" * found.kind.optional,
        )

    def is_given(self, node: ast.expr) -> str:
        found = self.parameter(node)
        if not found.kind.optional:
            self.fail(node, f"`{found.name}` is never None")
        if found.is_tensor:
            return f"{self.tensor(node)}.defined()"
        return f"args.{found.name}.has_value()"

    def expression(self, node: ast.expr) -> _Code:
        match node:
            case ast.Name(name) if name in self.variables:
                return self.variables[name], f"{name}_"
            case ast.Name():
                return self.attribute(node)
            case ast.IfExp(test, first, second):
                kind, code = self.expression(first)
                one, other = (
                    f"{kind.value}({c})" for c in (code, self.typed(second, kind))
                )
                return kind, f"({self.integer(test)} ? {one} : {other})"
        if shape := self.shape_expression(node):
            return _Type.SHAPE, shape
        if integer := self.integer_expression(node):
            return _Type.INTEGER, integer
        self.fail(node, f"a shape cannot use `{ast.unparse(node)}`")

    def shape_expression(self, node: ast.expr) -> str | None:
        match node:
            case ast.Attribute(tensor, "shape"):
                return f"{self.tensor(tensor)}.shape()"
            case ast.Subscript(shape, ast.Slice(lower, upper, None)):
                begin = self.integer(lower) if lower else "0"
                end = self.integer(upper) if upper else "INT64_MAX"
                return f"shapes::Slice({self.shape(shape)}, {begin}, {end})"
            case ast.Tuple(items) if not any(isinstance(i, ast.Starred) for i in items):
                return f"Tensor::Shape{{{', '.join(map(self.integer, items))}}}"
            case ast.Tuple(items):
                parts = [
                    self.shape(
                        i.value if isinstance(i, ast.Starred) else ast.Tuple([i])
                    )
                    for i in items
                ]
                return f"shapes::Join({{{', '.join(parts)}}})"
            case ast.Call(ast.Name("broadcast"), [first, second], []):
                return f"shapes::Broadcast({self.shape(first)}, {self.shape(second)})"
            case ast.Call(ast.Name(name), arguments, []) if name in _PYTHON_ONLY:
                for argument in arguments:
                    self.parameter(argument)
                self.has_cpp = False
                return name
        return None

    def integer_expression(self, node: ast.expr) -> str | None:
        match node:
            case ast.Constant(int(value)):
                return str(int(value))
            case ast.Attribute(tensor, "ndim"):
                return f"{self.tensor(tensor)}.rank()"
            case ast.Call(ast.Attribute(tensor, "numel"), [], []):
                return f"{self.tensor(tensor)}.numel()"
            case ast.Subscript(shape, index):
                return f"shapes::At({self.shape(shape)}, {self.integer(index)})"
            case ast.UnaryOp(ast.USub() | ast.Not() as sign, operand):
                return f"({'!' if isinstance(sign, ast.Not) else '-'}{self.integer(operand)})"
            case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
                return _ARITHMETIC[type(sign)].format(
                    self.integer(left), self.integer(right)
                )
            case ast.Call(ast.Name("min" | "max" as name), [first, second], []):
                return f"std::{name}<int64_t>({self.integer(first)}, {self.integer(second)})"
            case ast.Compare(
                left, [ast.Is() | ast.IsNot() as sign], [ast.Constant(None)]
            ):
                return f"({'!' * isinstance(sign, ast.Is)}{self.is_given(left)})"
            case ast.Compare(left, [sign], [right]) if type(sign) in _COMPARISONS:
                return f"({self.integer(left)} {_COMPARISONS[type(sign)]} {self.integer(right)})"
        return None
