"""Turns an operator into the text of each generated file."""

from collections.abc import Mapping, Sequence

from tools.generator import c_abi, model, templating, torch_schema
from tools.generator.triton_source import TritonSource

_ENVIRONMENT = templating.environment(__file__)


def _cpp_arguments(op: model.Operator, form: model.Form) -> str:
    def default(p: model.Parameter) -> str:
        return "std::nullopt" if p.is_output else str(p.cpp_default)

    values = [p.name if p in form else default(p) for p in op.positional]
    return f"Args{{{', '.join(values)}}}"


def _cpp_member(p: model.Parameter) -> str:
    """Declares a member of `Args`. A reference's default must outlive it."""
    default = p.cpp_default
    if p.kind.cpp_type in ("const Tensor&", "const Operand&"):
        default = f"internal::None<{p.cpp_value_type}>()"
    elif default and p.cpp_value_type == "Integers":
        items = default.removeprefix("Integers{").rstrip(",}")
        default = f"internal::IntegersOf<{items}>()"
    return f"{p.kind.cpp_type} {p.name}" + (f" = {default}" if default else "")


def _cpp_value(p: model.Parameter) -> str:
    """Declares a member of `Params`."""
    blank = {"Operand": "std::nullopt", "Scalar": "0"}.get(p.kind.binding, "{}")
    return f"{p.cpp_value_type} {p.name} = {p.cpp_default or blank}"


def _cpp_dtypes(dtypes: Sequence[str]) -> str:
    return (
        "{" + ", ".join(f"DataType::{model.CPP_DTYPES[name]}" for name in dtypes) + "}"
    )


def _cpp_parameters(form: model.Form) -> str:
    return ", ".join(f"{p.kind.cpp_type} {p.name}" for p in form)


def _python_parameters(op: model.Operator, form: model.Form, typed: bool) -> list[str]:
    """Lists the form's parameters, `*`, and those that it leaves out."""

    def declare(p: model.Parameter, with_default: bool) -> str:
        # The first input's type is that of the outputs that the call allocates.
        python_type = p.python_type
        if p is op.parameters[0]:
            python_type = python_type.replace("Tensor", "_T")
        text = f"{p.name}: {python_type}" if typed else p.name
        equals = " = " if typed else "="
        return f"{text}{equals}{p.python_default}" if with_default else text

    positional = [
        declare(p, all(later.python_default for later in form[i:]))
        for i, p in enumerate(form)
    ]
    by_name = [declare(p, True) for p in op.parameters if p not in form]
    return [*positional, "*", *by_name]


def _writes(op: model.Operator) -> str:
    """Says which arguments a call writes."""
    names = [f"`{p.name}`" for p in op.parameters if p.is_written]
    names += [
        f"`{p.name}` if `{p.mutable_with.name}` is given"
        for p in op.parameters
        if p.mutable_with
    ]
    return f"It writes {', '.join(names)}, and no other argument."


def render(
    op: model.Operator,
    kernels: Mapping[str, str],
    variants: Mapping[str, int] | None = None,
    triton: TritonSource | None = None,
    aten: str = "",
    checks: str = "checks.cc",
    host_only: bool = False,
) -> dict[str, str]:
    """Returns each file's text by its name.

    Args:
        op: The operator.
        kernels: The kernel source for each platform of the build, by its name.
        variants: How many variants a platform's kernel has, if any.
        triton: Its Triton kernel, if it has one and the build runs it.
        aten: Its implementation 8, if it has one: a source, or an overload's name.
        checks: The source of its checks.
        host_only: Whether its kernel is plain C++, which the operator's own unit compiles.
    """
    backends = {"cpu" if name == "cpu" else "gpu": name for name in kernels}
    implementations = [
        (
            backend,
            platform,
            "kNativeImplementation" + (f" + {variant}" if variant else ""),
        )
        for backend, platform in backends.items()
        for variant in range(1 + (variants or {}).get(platform, 0))
    ]
    if aten:
        implementations.append(("aten", "cpu", "kAtenImplementation"))
    if triton:
        implementations.append(("triton", backends["gpu"], "kTritonImplementation"))
    context = {
        "aten": aten,
        "checks": checks,
        "host_only": host_only,
        "torch_registration": torch_schema.registration,
        "triton": triton,
        "op": op,
        "kernels": kernels,
        "backends": backends,
        "implementations": implementations,
        "class_name": model.class_name,
        "cpp_dtypes": _cpp_dtypes,
        "cpp_arguments": _cpp_arguments,
        "cpp_member": _cpp_member,
        "cpp_value": _cpp_value,
        "c_abi": c_abi,
        "c": c_abi.Functions(op),
        "cpp_parameters": _cpp_parameters,
        "python_parameters": _python_parameters,
        "writes": _writes(op),
    }
    return templating.render(_ENVIRONMENT, "op", op.name, context)
