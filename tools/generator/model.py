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

    role: Role
    cpp_type: str
    python_type: str
    binding: str  # Its Kind in the Python binding.
    summary: str
    traits: tuple[str, ...] = ()  # Those of a TensorArgument.
    default_types: tuple[type, ...] = ()

    @property
    def accessor(self) -> str:
        """The member of the Python binding's Slot that gives the C++ value."""
        return {
            "const Tensor&": "tensor",
            "const Operand&": "operand.value()",
            "bool": "number.AsInteger() != 0",
            "int64_t": "number.AsInteger()",
            "double": "number.AsDouble()",
            "Scalar": "number",
        }[self.cpp_type]


_TENSOR = "const Tensor&"
_OUTPUT = "_T | None"

KINDS = {
    "Tensor": Kind(Role.INPUT, _TENSOR, "Tensor", "Tensor", "tensor", ("kInput",)),
    "Tensor | None": Kind(
        Role.INPUT,
        _TENSOR,
        "Tensor | None",
        "OptionalTensor",
        "tensor or none",
        ("kOptional",),
        (type(None),),
    ),
    "Mutable": Kind(
        Role.INPUT,
        _TENSOR,
        "Tensor",
        "Tensor",
        "tensor, changed in place",
        ("kMutable",),
    ),
    "Operand": Kind(
        Role.INPUT,
        "const Operand&",
        "Tensor | float",
        "Operand",
        "tensor or number",
        ("kOperand",),
    ),
    "Output": Kind(Role.OUTPUT, _TENSOR, _OUTPUT, "Output", "output", ("kOutput",)),
    "CastOutput": Kind(
        Role.OUTPUT,
        _TENSOR,
        _OUTPUT,
        "Output",
        "output, of any dtype that the result casts to",
        ("kOutput", "kCastable"),
    ),
    "bool": Kind(Role.ATTRIBUTE, "bool", "bool", "Bool", "bool", (), (bool,)),
    "int": Kind(Role.ATTRIBUTE, "int64_t", "int", "Int", "integer", (), (int,)),
    "float": Kind(
        Role.ATTRIBUTE, "double", "float", "Float", "float", (), (float, int)
    ),
    "Scalar": Kind(
        Role.ATTRIBUTE, "Scalar", "float", "Scalar", "number", (), (bool, int, float)
    ),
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

    @property
    def is_tensor(self) -> bool:
        return self.kind.role != Role.ATTRIBUTE

    @property
    def python_default(self) -> str | None:
        return "None" if self.kind.role == Role.OUTPUT else self.default

    @property
    def cpp_default(self) -> str | None:
        words = {"None": "Tensor()", "True": "true", "False": "false"}
        return self.default and words.get(self.default, self.default)

    @property
    def traits(self) -> tuple[str, ...]:
        return self.kind.traits + (("kInPlace",) if self.in_place else ())


Form = tuple[Parameter, ...]


@dataclasses.dataclass(frozen=True)
class Operator:
    name: str
    doc: str
    dtypes: tuple[str, ...]
    parameters: Form
    short_forms: tuple[Form, ...]

    @property
    def class_name(self) -> str:
        return "".join(piece.capitalize() for piece in self.name.split("_"))

    @property
    def forms(self) -> tuple[Form, ...]:
        return (self.parameters, *self.short_forms)

    @property
    def tensors(self) -> list[Parameter]:
        return [p for p in self.parameters if p.is_tensor]

    @property
    def outputs(self) -> list[Parameter]:
        return [p for p in self.parameters if p.kind.role == Role.OUTPUT]
