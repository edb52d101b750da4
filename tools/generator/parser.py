"""Reads a schema file, and names the line of any mistake in it."""

import ast
import dataclasses
import inspect
import json
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from tools.generator import model, schema, shapes

_DTYPE_SETS = {
    name: value for name, value in vars(schema).items() if type(value) is tuple
}
_OPTIONS = tuple(inspect.signature(schema.operator).parameters)
_MOST_PARAMETERS = 64  # The Python binding has a bit for each.
# The options of every call, a C struct's first field, and the C++ keywords that read like
# parameters.
_RESERVED = """
    stream handle config implementation_index struct_size
    auto bool case char const default delete double float inline int long namespace new
    operator register short signed static switch template this union unsigned
""".split()  # noqa: SIM905
# The tensors that each option may name.
_TARGETS: dict[str, tuple[str, Callable[[model.Parameter], bool]]] = {
    "dtypes_of": ("tensors", lambda p: True),
    "in_place": ("inputs", lambda p: not p.is_output),
    "mutable_with": ("inputs", lambda p: not p.is_output),
    "allocated_with": ("optional outputs", lambda p: p.is_optional_output),
}


class SchemaError(Exception):
    """A mistake in a schema. The message starts with its file and line."""


def read(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes(), str(path))
    except SyntaxError as error:
        raise SchemaError(f"{path}:{error.lineno or 1}: {error.msg}") from None


def parse(path: Path, name: str) -> model.Operator:
    """Returns the operator `name`, which the file at `path` must describe."""
    return Parser(path).operator(read(path), name)


@dataclasses.dataclass
class Parser:
    path: Path

    def fail(self, node: ast.AST, message: str) -> NoReturn:
        raise SchemaError(f"{self.path}:{getattr(node, 'lineno', 1)}: {message}")

    def operator(self, module: ast.Module, name: str) -> model.Operator:
        functions = [n for n in module.body if isinstance(n, ast.FunctionDef)]
        if len(functions) != 1:
            where = functions[1] if functions else module
            self.fail(where, f"a schema has one function, got {len(functions)}")
        (function,) = functions
        if function.name != name:
            self.fail(function, f"the function must be `{name}`, got `{function.name}`")
        doc = ast.get_docstring(function)
        if not doc:
            self.fail(function, f"`{name}` needs a docstring")

        options = self.options(function)
        parameters = self.parameters(function)
        self.mark_tensors(options, parameters)
        for parameter in parameters.values():
            if parameter.is_optional_output and not parameter.allocated_with:
                self.fail(function, f"`allocated_with` must name `{parameter.name}`")
        forms = [tuple(p for p in parameters.values() if not p.named)]
        for node, text in self.strings(options.get("short_forms")):
            forms.append(self.short_form(node, text, parameters, forms))
        dtypes = self.dtypes(options["dtypes"])
        option = options.get("input_or_output")
        either = self.item(option)[0][1] if option else None
        translator = shapes.Translator(parameters, self.fail)
        stated = translator.translate(function.body[1:]) if function.body[1:] else None
        displaced = [forms[0][len(f) - 1].name for f in forms[1:] if f[-1].is_output]
        if either and (either not in displaced or not parameters[either].is_tensor):
            self.fail(
                options["input_or_output"],
                f"`{either}` must be a tensor that stands where a short form ends",
            )
        return model.Operator(
            name,
            doc,
            dtypes,
            tuple(parameters.values()),
            tuple(forms[1:]),
            stated,
            either,
        )

    def mark_tensors(
        self,
        options: dict[str | None, ast.expr],
        parameters: dict[str, model.Parameter],
    ) -> None:
        """Applies the options that name single tensors."""

        def mark(option: str, node: ast.expr, name: str, **change: Any) -> None:
            found = parameters.get(name)
            what, fits = _TARGETS[option]
            if not found or not found.is_tensor or not fits(found):
                self.fail(node, f"`{option}` must name {what}, got `{name}`")
            parameters[name] = dataclasses.replace(found, **change)

        for node, name in self.strings(options.get("in_place")):
            mark("in_place", node, name, in_place=True)
        for node, name in self.entries(options.get("dtypes_of")):
            mark("dtypes_of", node, name, dtypes=self.dtypes(node))
        for node, name in self.entries(options.get("mutable_with")):
            cause = self.item(node)[0][1]
            found = parameters.get(cause)
            if not found or found.is_output or not found.kind.optional:
                self.fail(node, f"`{cause}` must be an optional attribute or input")
            mark("mutable_with", node, name, mutable_with=found)
        for node, name in self.entries(options.get("allocated_with")):
            items = (
                self.strings(node) if isinstance(node, ast.List) else self.item(node)
            )
            flags = tuple(flag for _, flag in items)
            for flag in flags:
                found = parameters.get(flag)
                if not found or found.kind != model.KINDS["bool"]:
                    self.fail(node, f"`{flag}` must be a bool attribute")
                # Else a call that was written before would return one more tensor.
                if found.named and found.default != "False":
                    self.fail(node, f"`{flag}` must default to False")
                if name in parameters and parameters[name].named and not found.named:
                    self.fail(node, f"`{flag}` must be Named, as `{name}` is")
            mark("allocated_with", node, name, allocated_with=flags)

    def entries(self, node: ast.expr | None) -> list[tuple[ast.expr, str]]:
        """Returns each value of a dict, with its key."""
        match node:
            case None:
                return []
            case ast.Dict(keys=keys, values=values):
                pairs = zip(keys, values, strict=True)
                return [(value, self.item(key or value)[0][1]) for key, value in pairs]
        self.fail(node, f"expected a dict, got `{ast.unparse(node)}`")

    def options(self, function: ast.FunctionDef) -> dict[str | None, ast.expr]:
        match function.decorator_list:
            case [ast.Call(func=ast.Name(id="operator"), args=[]) as call]:
                for option in call.keywords:
                    if option.arg not in _OPTIONS:
                        self.fail(
                            option,
                            f"unknown option `{option.arg}`; use {', '.join(_OPTIONS)}",
                        )
                if any(option.arg == "dtypes" for option in call.keywords):
                    return {option.arg: option.value for option in call.keywords}
        self.fail(function, "the function needs one decorator: @operator(dtypes=...)")

    def strings(self, node: ast.expr | None) -> list[tuple[ast.expr, str]]:
        match node:
            case None:
                return []
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return [pair for item in items for pair in self.item(item)]
        self.fail(node, f"expected a list of strings, got `{ast.unparse(node)}`")

    def item(self, node: ast.expr) -> list[tuple[ast.expr, str]]:
        match node:
            case ast.Constant(value=str(text)):
                return [(node, text)]
            case ast.Starred(value=ast.Name(id=name)) if name in _DTYPE_SETS:
                return [(node, dtype) for dtype in _DTYPE_SETS[name]]
        self.fail(node, f"expected a string, got `{ast.unparse(node)}`")

    def dtypes(self, node: ast.expr) -> tuple[str, ...]:
        if isinstance(node, ast.Name):
            if node.id not in _DTYPE_SETS:
                self.fail(
                    node, f"unknown set `{node.id}`; use {', '.join(_DTYPE_SETS)}"
                )
            return tuple(_DTYPE_SETS[node.id])
        items = self.strings(node)
        for item, dtype in items:
            if dtype not in model.CPP_DTYPES:
                self.fail(item, f"unknown dtype `{dtype}`")
        if not items:
            self.fail(node, "`dtypes` is empty")
        return tuple(dtype for _, dtype in items)

    def parameters(self, function: ast.FunctionDef) -> dict[str, model.Parameter]:
        args = function.args
        if extra := args.vararg or args.kwarg or next(iter(args.posonlyargs), None):
            self.fail(extra, f"`{extra.arg}` must be a plain parameter")
        required = [None] * (len(args.args) - len(args.defaults))
        defaults = [*required, *args.defaults, *args.kw_defaults]
        parameters: dict[str, model.Parameter] = {}
        role = model.Role.INPUT
        for node, default in zip([*args.args, *args.kwonlyargs], defaults, strict=True):
            parameter = self.parameter(node, default)
            if node.arg in parameters:
                self.fail(node, f"`{node.arg}` is declared twice")
            follows_named = any(p.named for p in parameters.values())
            parameters[node.arg] = parameter
            if parameter.named and node in args.kwonlyargs:
                continue
            roles = [
                candidate
                for candidate in parameter.kind.roles
                if candidate >= role
                and (candidate == model.Role.OUTPUT) == (node in args.kwonlyargs)
            ]
            if not roles or parameter.named or follows_named:
                self.fail(
                    node,
                    f"`{node.arg}` is out of order: inputs, attributes, *, outputs, Named",
                )
            role = roles[0]
        if not any(p.is_tensor and not p.is_output for p in parameters.values()):
            self.fail(function, "an operator needs an input")
        if len(parameters) > _MOST_PARAMETERS:
            self.fail(
                function, f"an operator has at most {_MOST_PARAMETERS} parameters"
            )
        return parameters

    def parameter(self, node: ast.arg, default: ast.expr | None) -> model.Parameter:
        name = node.arg
        if name in _RESERVED:
            self.fail(node, f"the name `{name}` is reserved")
        annotation = ast.unparse(node.annotation) if node.annotation else ""
        named = re.fullmatch(r"Named\[(.*)\]", annotation)
        annotation = named[1] if named else annotation
        per_call = re.fullmatch(r"PerCall\[(.*)\]", annotation)
        kind = model.KINDS.get(per_call[1] if per_call else annotation)
        if not kind:
            self.fail(
                node,
                f"`{name}` must be one of {', '.join(model.KINDS)}; got `{annotation}`",
            )
        if per_call and model.Role.OUTPUT in kind.roles:
            self.fail(node, f"`{name}` is written, so it cannot be PerCall")
        text = self.default(default, name, kind) if default else None
        parameter = model.Parameter(
            name, kind, text, per_call=bool(per_call), named=bool(named)
        )
        if parameter.is_optional_output:
            return dataclasses.replace(parameter, default="None")
        if named and text is None:
            self.fail(
                node, f"`{name}` is Named, so it must be optional, with a default"
            )
        # In C, a null pointer stands for both.
        if named and kind.optional and text != "None":
            self.fail(
                node, f"`{name}` is Named and may be None, so that is its default"
            )
        return parameter

    def default(self, node: ast.expr, name: str, kind: model.Kind) -> str:
        try:
            value = ast.literal_eval(node)
        except ValueError:
            self.fail(node, f"the default of `{name}` must be a literal")
        if (
            type(value) not in kind.default_types
            or value in (math.inf, -math.inf)
            or (type(value) is tuple and any(type(item) is not int for item in value))
        ):
            self.fail(node, f"`{name}` ({kind.summary}) cannot default to {value!r}")
        # Double quotes suit C++ too.
        return json.dumps(value) if isinstance(value, str) else repr(value)

    def short_form(
        self,
        node: ast.expr,
        text: str,
        parameters: dict[str, model.Parameter],
        earlier: list[model.Form],
    ) -> model.Form:
        names = [name.strip() for name in text.split(",")]
        for name in names:
            if name not in parameters or names.count(name) > 1:
                self.fail(node, f"the form has an unknown or repeated name, `{name}`")
            if parameters[name].named:
                self.fail(node, f"`{name}` is Named, so no form may have it")
        for name, parameter in parameters.items():
            if name not in names and parameter.default is None:
                self.fail(node, f"the form leaves out `{name}`, which has no default")
        form = tuple(parameters[name] for name in names)
        types = [p.kind.cpp_type for p in form]
        if any(types == [p.kind.cpp_type for p in other] for other in earlier):
            self.fail(node, "the form has the same types as an earlier one")
        if any(model.hides(other, form) for other in earlier):
            self.fail(node, "Python would read the form as an earlier one")
        return form
