"""An operator's C functions, and the struct that names their arguments.

The struct has the positional function's parameters, and then the `Named` ones. Those are
pointers, of which null gives the default. So the struct grows with no padding, and what
a caller has left unset is all zeros.
"""

import ast
import dataclasses

from tools.generator import model

# By a kind's binding. A list is the address of its items, and their count.
_ITEMS = {"TensorList": "DLTensor"} | dict.fromkeys(
    ["Integers", "Sizes", "Padding"], "int64_t"
)
_POINTERS = dict.fromkeys(["Tensor", "Output"], "const DLTensor*") | {
    "Text": "const char*"
}
_VALUES = {
    "Operand": "infini_ops_value",
    "Scalar": "infini_ops_value",
    "Bool": "bool",
    "Int": "int64_t",
    "Float": "double",
    "DataType": "DLDataType",
}
_READERS = {"Output": "Tensor", "Sizes": "Integers"}
_OPTIONS = "const infini_ops_handle* handle, const infini_ops_config* config"


def _is_by_address(p: model.Parameter) -> bool:
    is_optional_attribute = p.kind.optional and not p.is_tensor
    return p.kind.binding in _VALUES and (p.named or is_optional_attribute)


def fields(p: model.Parameter) -> list[tuple[str, str]]:
    """The type and name of each field that a parameter becomes."""
    binding = p.kind.binding
    if binding in _ITEMS:
        rule = [("const char*", f"{p.name}_name")] * (binding == "Padding")
        items = f"const {_ITEMS[binding]}*"
        return [(items, p.name), ("size_t", f"{p.name}_count"), *rule]
    c_type = _POINTERS.get(binding) or _VALUES[binding]
    return [(f"const {c_type}*" if _is_by_address(p) else c_type, p.name)]


def set_default(p: model.Parameter) -> list[str]:
    """The statements that give a parameter of a zeroed `args` its default."""
    if p.named or p.default in (None, "None", "()"):
        return []
    value, field = ast.literal_eval(str(p.default)), f"args.{p.name}"
    constant = f"default_{p.name}"
    if p.kind.binding in _ITEMS:
        items = value if isinstance(value, tuple) else (value,)
        return [
            f"static const int64_t {constant}[] = {{{', '.join(map(str, items))}}};",
            f"{field} = {constant};",
            f"{field}_count = {len(items)};",
        ]
    if p.kind.binding == "Scalar":
        return [f"{field} = infini_ops_{type(value).__name__}({p.cpp_default});"]
    if _is_by_address(p):
        return [
            f"static const {_VALUES[p.kind.binding]} {constant} = {p.cpp_default};",
            f"{field} = &{constant};",
        ]
    return [f"{field} = {p.cpp_default};"]


def read(p: model.Parameter) -> str:
    """The C++ that has `reader` turn a parameter of `args` into its argument."""
    binding = p.kind.binding
    values = [f"args.{name}" for _, name in fields(p)]
    is_given = " || ".join(values)
    if _is_by_address(p):
        values = [f"*{values[0]}"]
    text = ", ".join(values)
    if binding not in ("Bool", "Int", "Float"):
        text = f'reader.As{_READERS.get(binding, binding)}("{p.name}", {text})'
    is_optional_attribute = p.kind.optional and not p.is_tensor
    if binding in ("Tensor", "Output") or not (p.named or is_optional_attribute):
        return text
    absent = "std::nullopt" if p.kind.optional else p.cpp_default
    return f"{is_given} ? {p.cpp_value_type}({text}) : {p.cpp_value_type}({absent})"


@dataclasses.dataclass(frozen=True)
class Functions:
    op: model.Operator

    @property
    def prefix(self) -> str:
        return f"infini_ops_{self.op.name}"

    @property
    def struct(self) -> str:
        return f"{self.prefix}_args"

    @property
    def positional_fields(self) -> list[tuple[str, str]]:
        return [field for p in self.op.positional for field in fields(p)]

    @property
    def first_size(self) -> str:
        """The size of the struct before it grew."""
        if self.op.named:
            return f"offsetof({self.struct}, {self.op.named[0].name})"
        return f"sizeof({self.struct})"

    @property
    def positional(self) -> str:
        own = ", ".join(" ".join(field) for field in self.positional_fields)
        return f"infini_ops_status {self.prefix}({_OPTIONS}, {own})"

    @property
    def call(self) -> str:
        args = f"const {self.struct}* args"
        return f"infini_ops_status {self.prefix}_call({_OPTIONS}, {args})"

    @property
    def workspace_size(self) -> str:
        args = f"const infini_ops_config* config, const {self.struct}* args"
        return f"infini_ops_status {self.prefix}_workspace_size({args}, size_t* size_in_bytes)"

    @property
    def output_shape(self) -> str:
        return (
            f"infini_ops_status {self.prefix}_output_shape(const {self.struct}* args, "
            "int32_t output, int64_t* shape, int32_t* ndim)"
        )
