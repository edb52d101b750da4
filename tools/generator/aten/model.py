"""The operators that only ATen has, derived from torch's schemas and a list of names."""

import ast
import dataclasses
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli

from tools.generator import model as native

# By torch's type, without its length and its `?`: the Kind, and the types in C++ and Python.
_TYPES = {
    "Tensor": ("Tensor", "const Tensor&", "Tensor"),
    "Tensor[]": ("Tensors", "const TensorList&", "Sequence[Tensor]"),
    "Tensor?[]": ("Tensors", "const TensorList&", "Sequence[Tensor | None]"),
    "bool": ("Bool", "bool", "bool"),
    "int": ("Int", "int64_t", "int"),
    "float": ("Float", "double", "float"),
    "Scalar": ("Scalar", "Scalar", "_Number"),
    "str": ("Text", "std::string_view", "str"),
    "ScalarType": ("DataType", "DataType", "object"),
    "int[]": ("Integers", "const Integers&", "int | Sequence[int]"),
    "float[]": ("Floats", "std::vector<double>", "Sequence[float]"),
    "int[][]": ("Axes", "", "Sequence[Sequence[int]]"),
}
_TRAITS = {
    "pointwise": "kPointwise",
    "dynamic_output_shape": "kShapeByValues",
}
TAGS = tuple(_TRAITS)


def class_name(name: str) -> str:
    return native.class_name(name) + "InPlace" * name.endswith("_")


@dataclasses.dataclass(frozen=True)
class Parameter:
    name: str
    type: str  # A key of _TYPES.
    position: int  # In torch's schema.
    length: int  # That of an `int[2]`.
    optional: bool
    default: str | None  # As Python source.
    is_positional: bool  # In torch.
    is_mutable: bool
    is_output: bool

    @property
    def kind(self) -> str:
        written = "Output" if self.is_output else "Mutable" if self.is_mutable else ""
        return written or _TYPES[self.type][0]

    @property
    def cpp_type(self) -> str:
        plain = _TYPES[self.type][1]
        if not self.optional or self.type == "Tensor":
            return plain
        if self.type == "int[]":
            return "const aten::OptionalIntegers&"
        return f"std::optional<{plain}>"

    @property
    def python_type(self) -> str:
        return _TYPES[self.type][2] + " | None" * (self.optional or self.is_output)

    @property
    def is_required(self) -> bool:
        return self.default is None and not self.is_output


@dataclasses.dataclass(frozen=True)
class Form:
    name: str
    overload: str  # Such as "sub.out".
    parameters: tuple[Parameter, ...]
    writes: bool = True  # Whether `overload` may be called.
    functional: str = ""
    composed: str = ""  # The function that stands in for both.
    tags: tuple[str, ...] = ()
    further_traits: tuple[str, ...] = ()

    @property
    def outputs(self) -> list[Parameter]:
        return [p for p in self.parameters if p.is_output]

    @property
    def positional_count(self) -> int:
        """How many of the parameters torch takes by position."""
        return sum(p.is_positional for p in self.parameters)

    @property
    def shortest(self) -> tuple[Parameter, ...]:
        """The parameters that have no default, with the outputs."""
        needed = [i for i, p in enumerate(self.parameters) if p.is_required]
        return tuple(
            p for i, p in enumerate(self.parameters) if i <= needed[-1] or p.is_output
        )

    @property
    def traits(self) -> list[str]:
        if any(p.type == "Tensor?[]" for p in self.parameters):
            return ["kShapeByMasks"]
        return [*(_TRAITS[tag] for tag in self.tags), *self.further_traits]


@dataclasses.dataclass(frozen=True)
class Operator:
    name: str
    forms: tuple[Form, ...]
    rivals: tuple[Form, ...]
    check: str  # A function of checks.cc, if it needs one.

    @property
    def class_name(self) -> str:
        return class_name(self.name)


def _parameters(schema: str) -> Iterator[Parameter]:
    listed = schema[schema.index("(") + 1 : -1]
    texts = re.split(r", (?![^\[]*\])", listed)
    by_name_from = texts.index("*") if "*" in texts else len(texts)
    for position, text in enumerate(text for text in texts if text != "*"):
        declared, _, default = text.partition("=")
        full_type, name = declared.split(" ")
        optional, written = full_type.endswith("?"), "!" in full_type
        plain = re.sub(r"\(.*\)|\d|\?$", "", full_type).replace("SymInt", "int")
        if plain == "Generator":
            continue
        value = ast.literal_eval(default or "None")
        yield Parameter(
            name="input" if name == "self" else name,
            type=plain,
            position=position,
            length=int(re.sub(r"\D", "", full_type) or 0),
            optional=optional,
            default=repr(tuple(value) if type(value) is list else value)
            if default or optional
            else None,
            is_positional=position < by_name_from,
            is_mutable=written and position < by_name_from,
            is_output=written and position >= by_name_from,
        )


def _form(schema: str, **fields: Any) -> Form:
    """Applies the rule."""
    overload = schema.partition("(")[0]
    name = re.sub("^_", "internal_", overload.partition(".")[0])
    ordered = sorted(
        _parameters(schema),
        key=lambda p: (p.is_output, not p.type.startswith("Tensor")),
    )
    return Form(name, overload, tuple(ordered), **fields)


def _reordered(form: Form, orders: Sequence[str]) -> list[Form]:
    by_name = {p.name: p for p in form.parameters}
    return [
        dataclasses.replace(form, parameters=tuple(by_name[n] for n in order.split()))
        for order in orders
    ]


def _excepted(form: Form, exception: Mapping[str, Any]) -> list[Form]:
    changed = exception.get("changes", "").split()
    form = dataclasses.replace(
        form,
        name=exception.get("name", form.name),
        further_traits=tuple(exception.get("traits", [])),
        parameters=tuple(
            dataclasses.replace(p, is_mutable=p.is_mutable or p.name in changed)
            for p in form.parameters
        ),
    )
    return _reordered(form, exception.get("orders", [])) or [form]


def read_names(path: Path) -> dict[str, Any]:
    """Returns the list, with all that it takes from torch among its `exceptions`."""
    names = tomli.loads(path.read_text("utf-8"))
    regular = [{"overload": overload} for overload in names["overloads"].split()]
    return names | {"exceptions": regular + names["exceptions"]}


def read(names_path: Path, schemas_path: Path) -> list[Operator]:
    names = read_names(names_path)
    pinned = {}
    for line in schemas_path.read_text("utf-8").splitlines()[1:]:
        schema, functional, tags = (f if f != "-" else "" for f in line.split("\t"))
        form = _form(schema, functional=functional, tags=tuple(tags.split()))
        writes = form.overload not in names["functional_only"].split()
        pinned[form.overload] = dataclasses.replace(form, writes=writes)

    forms = []
    for exception in names["exceptions"]:
        if exception["overload"] not in pinned:
            raise ValueError(
                f"{schemas_path} lacks {exception['overload']}; run //ops/aten:pin"
            )
        forms += _excepted(pinned[exception["overload"]], exception)
    for entry in names["composed"]:
        function = entry["schema"].partition(".")[2].partition("(")[0]
        form = _form(entry["schema"], writes=False, composed=function)
        forms += [form, *_reordered(form, entry.get("orders", []))]
    rivals = [_form(schema, writes=False) for schema in names["rivals"]]
    checks = {
        name: check
        for check, guarded in names["checks"].items()
        for name in guarded.split()
    }
    known = {form.name for form in forms}
    if unknown := {*checks, *(rival.name for rival in rivals)} - known:
        raise ValueError(f"{names_path} has no form of {', '.join(sorted(unknown))}")
    return [
        Operator(
            name,
            tuple(form for form in forms if form.name == name),
            tuple(rival for rival in rivals if rival.name == name),
            checks.get(name, ""),
        )
        for name in sorted(known)
    ]
