"""An operator as the templates see it."""

import dataclasses
import enum


class Role(enum.IntEnum):
    """Parameters come in this order."""

    INPUT = 0
    ATTRIBUTE = 1
    OUTPUT = 2


@dataclasses.dataclass(frozen=True)
class Kind:
    """What one annotation of a schema becomes in each language."""

    roles: tuple[Role, ...]  # Where it may stand.
    cpp_type: str
    python_type: str
    binding: str  # Its Kind in the Python binding.
    summary: str
    traits: tuple[str, ...] = ()  # Those of a TensorArgument.
    default_types: tuple[type, ...] = ()
    optional: bool = False

    @property
    def fits(self) -> set[str]:
        """The objects that select a form, as `Fits` in the Python binding sees them."""
        return {
            "Tensor": {"tensor"},
            "Output": {"tensor"},
            "Operand": {"tensor", "bool", "other"},
            "Float": {"other"},
        }.get(self.binding, {"bool", "other"})

    def or_none(self) -> "Kind":
        # A tensor that is left out is an undefined one.
        cpp_type = self.cpp_type if self.traits else f"std::optional<{self.cpp_type}>"
        return dataclasses.replace(
            self,
            cpp_type=cpp_type,
            python_type=f"{self.python_type} | None",
            summary=f"{self.summary}, or none",
            traits=self.traits and (*self.traits, "kOptional"),
            default_types=(*self.default_types, type(None)),
            optional=True,
        )


def _tensor(roles: tuple[Role, ...], summary: str, trait: str) -> Kind:
    return Kind(roles, "const Tensor&", "Tensor", "Tensor", summary, (trait,))


def _output(summary: str, *traits: str) -> Kind:
    types = ("const Tensor&", "_T | None", "Output")
    return Kind((Role.OUTPUT,), *types, summary, ("kOutput", *traits), optional=True)


def _attribute(
    cpp: str, python: str, binding: str, summary: str, *defaults: type
) -> Kind:
    return Kind((Role.ATTRIBUTE,), cpp, python, binding, summary, (), defaults)


KINDS = {
    "Tensor": _tensor((Role.INPUT,), "tensor", "kInput"),
    "Mutable": _tensor(
        (Role.INPUT, Role.OUTPUT), "tensor, changed in place", "kMutable"
    ),
    "Operand": Kind(
        (Role.INPUT, Role.ATTRIBUTE),
        "const Operand&",
        "Tensor | float",
        "Operand",
        "tensor or number",
        ("kOperand",),
    ),
    "bool": _attribute("bool", "bool", "Bool", "bool", bool),
    "int": _attribute("int64_t", "int", "Int", "integer", int),
    "float": _attribute("double", "float", "Float", "float", float, int),
    "DType": _attribute("DataType", "object", "DataType", "dtype"),
    "str": _attribute("std::string_view", "str", "Text", "string", str),
}
KINDS |= {f"{name} | None": kind.or_none() for name, kind in KINDS.items()}
KINDS |= {
    "list[Tensor]": Kind(
        (Role.INPUT,),
        "const TensorList&",
        "Sequence[Tensor]",
        "TensorList",
        "list of tensors",
        ("kInput",),
    ),
    "Scalar": _attribute("Scalar", "float", "Scalar", "number", bool, int, float),
    "Sequence[int]": _attribute(
        "const Integers&", "Sequence[int]", "Integers", "list of integers", tuple
    ),
    "Sizes": _attribute(
        "const Integers&",
        "int | Sequence[int]",
        "Sizes",
        "integer, or list of them",
        int,
    ),
    "Padding": _attribute(
        "Padding",
        "int | Sequence[int] | str",
        "Padding",
        "integer, list of them, or string",
        int,
    ),
    "Output": _output("output"),
    "Output | None": _output("output, or none", "kOptional"),
    "CastOutput": _output("output, of any dtype that the result casts to", "kCastable"),
}

CPP_DTYPES = {
    "bool": "kBool",
    **{f"int{bits}": f"kInt{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"kUInt{bits}" for bits in (8, 16, 32, 64)},
    "float8_e4m3fn": "kFloat8E4M3",
    "float8_e5m2": "kFloat8E5M2",
    "bfloat16": "kBFloat16",
    **{f"float{bits}": f"kFloat{bits}" for bits in (16, 32, 64)},
}


@dataclasses.dataclass(frozen=True)
class Parameter:
    name: str
    kind: Kind
    default: str | None = None  # As Python source.
    per_call: bool = False
    in_place: bool = False
    mutable_with: "Parameter | None" = None
    allocated_with: tuple[str, ...] = ()  # Any of these flags asks for the output.
    dtypes: tuple[str, ...] = ()  # If they are not the operator's.
    named: bool = False  # It is in no positional form.

    @property
    def is_tensor(self) -> bool:
        return bool(self.kind.traits)

    @property
    def is_list(self) -> bool:
        return self.kind.binding == "TensorList"

    @property
    def is_output(self) -> bool:
        return "kOutput" in self.kind.traits

    @property
    def is_optional_output(self) -> bool:
        return self.is_output and "kOptional" in self.kind.traits

    @property
    def is_written(self) -> bool:
        return self.is_output or "kMutable" in self.kind.traits

    @property
    def is_in_key(self) -> bool:
        return self.is_tensor or not self.per_call

    @property
    def is_defaulted_list(self) -> bool:
        """In Python, None stands for the default of such a list of integers."""
        return self.kind.binding == "Integers" and bool(self.default)

    @property
    def takes_none(self) -> bool:
        return self.kind.optional or self.is_defaulted_list

    @property
    def python_type(self) -> str:
        return self.kind.python_type + " | None" * self.is_defaulted_list

    @property
    def python_default(self) -> str | None:
        return "None" if self.is_output else self.default

    @property
    def cpp_default(self) -> str | None:
        words = {"None": "std::nullopt", "True": "true", "False": "false"}
        if self.default and self.kind.binding == "Integers":
            return f"Integers{{{self.default[1:-1]}}}"
        if self.default and self.kind.binding in ("Sizes", "Padding"):
            return f"Integers{{{self.default}}}"
        return self.default and words.get(self.default, self.default)

    @property
    def cpp_value_type(self) -> str:
        return self.kind.cpp_type.removeprefix("const ").removesuffix("&")

    @property
    def cpp_traits(self) -> str:
        names = self.kind.traits + (("kInPlace",) if self.in_place else ())
        traits = [f"TensorArgument::{name}" for name in names]
        if cause := self.mutable_with:
            given = f"args.{cause.name}{'.defined()' if cause.is_tensor else ''}"
            traits.append(f"({given} ? TensorArgument::kMutable : 0u)")
        if "kOperand" in names:
            traits.append(
                f"(args.{self.name}.is_number() ? TensorArgument::kNumber : 0u)"
            )
        return " | ".join(traits)


def class_name(name: str) -> str:
    return "".join(piece.capitalize() for piece in name.split("_"))


Form = tuple[Parameter, ...]


def hides(earlier: Form, form: Form) -> bool:
    """Whether a Python call in `form` would give `earlier` other parameters."""
    return len(earlier) == len(form) and all(
        a.kind.fits >= b.kind.fits for a, b in zip(earlier, form, strict=True)
    )


@dataclasses.dataclass(frozen=True)
class Shapes:
    """The body of a schema."""

    python: str
    cpp_statements: tuple[str, ...]
    cpp_outputs: dict[str, str]  # Each one's shape. Empty if only Python has them.


@dataclasses.dataclass(frozen=True)
class Operator:
    name: str
    doc: str
    dtypes: tuple[str, ...]
    parameters: Form
    short_forms: tuple[Form, ...]
    shapes: Shapes | None = None
    input_or_output: str | None = None

    @property
    def class_name(self) -> str:
        return class_name(self.name)

    def index_of(self, name: str | None) -> int:
        """Returns a parameter's position, or -1."""
        return next((i for i, p in enumerate(self.parameters) if p.name == name), -1)

    @property
    def seed(self) -> str | None:
        """The parameter that the tensors' library fills if a call leaves it out."""
        seeds = [p for p in self.parameters if p.kind == KINDS["Operand | None"]]
        return next((p.name for p in seeds if p.name == "seed"), None)

    @property
    def positional(self) -> Form:
        """The full form."""
        return tuple(p for p in self.parameters if not p.named)

    @property
    def named(self) -> list[Parameter]:
        return [p for p in self.parameters if p.named]

    @property
    def forms(self) -> tuple[Form, ...]:
        return (self.positional, *self.short_forms)

    @property
    def python_forms(self) -> list[Form]:
        """The forms that the defaults of the full one do not give."""
        others = [f for f in self.short_forms if f != self.positional[: len(f)]]
        return [self.positional, *others]

    @property
    def tensors(self) -> list[Parameter]:
        return [p for p in self.parameters if p.is_tensor]

    @property
    def outputs(self) -> list[Parameter]:
        return [p for p in self.parameters if p.is_output]

    @property
    def required_outputs(self) -> list[Parameter]:
        return [p for p in self.outputs if not p.is_optional_output]
