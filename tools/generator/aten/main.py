"""Writes the table, the headers, the stub and the reference of the ATen operators."""

import keyword
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from absl import app, flags

from tools.generator import templating
from tools.generator.aten import model

_NAMES = flags.DEFINE_string("names", None, "The list of overloads.", required=True)
_SCHEMAS = flags.DEFINE_string("schemas", None, "Their schemas.", required=True)
_OUTPUT = flags.DEFINE_string("output", None, "The folder to write.", required=True)
_INCLUDE = flags.DEFINE_string("include", None, "That for headers.", required=True)


class _CppOverload(NamedTuple):
    form: int
    template: str
    parameters: str
    arguments: str


def _cpp_overloads(op: model.Operator) -> Iterator[_CppOverload]:
    """Yields each form, and then each one's shortest, unless their types repeat."""
    full = [(i, form, form.parameters) for i, form in enumerate(op.forms)]
    seen = set()
    for i, form, given in [*full, *((i, f, f.shortest) for i, f, _ in full)]:
        types = tuple(p.cpp_type for p in given)
        if types in seen or not all(types):
            continue
        seen.add(types)
        # A number that is meant for another form must not become a bool.
        strict = [
            p.type == "bool"
            and any(
                len(other) > n and other[n].type in ("Scalar", "float", "int", "int[]")
                for _, _, other in full
            )
            for n, p in enumerate(given)
        ]
        yield _CppOverload(
            i,
            "template <class Bool, class = aten::IfBool<Bool>> " * any(strict),
            ", ".join(
                f"{'Bool' if is_strict else p.cpp_type} {p.name}"
                for p, is_strict in zip(given, strict, strict=True)
            ),
            ", ".join(p.name if p in given else "{}" for p in form.parameters),
        )


def _python_parameters(given: Sequence[model.Parameter], typed: bool) -> list[str]:
    texts = []
    for i, p in enumerate(given):
        text = p.name + "_" * (typed and keyword.iskeyword(p.name))
        if typed:
            is_leader = p.is_output or (i == 0 and p.type.startswith("Tensor"))
            text += ": " + p.python_type.replace(
                "Tensor", "_T" if is_leader else "Tensor"
            )
        if not any(later.is_required for later in given[i:]):
            text += f"{' = ' if typed else '='}{p.default}"
        texts.append(text)
    return texts


def _python_overloads(op: model.Operator) -> list[tuple[list[str], str]]:
    """Returns the parameters and the result of each."""
    overloads = []
    for form in op.forms:
        count = len(form.outputs)
        result = f"tuple[{', '.join(['_T'] * count)}]" if count > 1 else "_T"
        as_in_torch = tuple(sorted(form.parameters, key=lambda p: p.position))
        for given in dict.fromkeys([form.parameters, form.shortest, as_in_torch]):
            overloads.append((_python_parameters(given, True), result))
    return overloads


def _summary(op: model.Operator, form: model.Form) -> tuple[str, str]:
    """Returns how a form is called, and what it runs."""
    call = f"{op.name}({', '.join(_python_parameters(form.parameters, False))})"
    if form.composed:
        return call, f"composed, as torch's {form.overload.partition('.')[0]}"
    return call, f"aten::{form.overload}" + ", in place" * (not form.outputs)


def _signature(op: model.Operator) -> str:
    """Returns what `inspect` is told, which has no way to say that there are several."""
    first, *others = op.forms
    if others:
        return "(*args, **kwargs)"
    options = "stream=None, handle=None, config=None, implementation_index=None"
    return f"({', '.join(_python_parameters(first.parameters, False))}, *, {options})"


def main(_: Sequence[str]) -> None:
    try:
        operators = model.read(Path(_NAMES.value), Path(_SCHEMAS.value))
    except ValueError as error:
        sys.exit(str(error))
    environment = templating.environment(__file__)
    environment.globals |= {
        "operators": operators,
        "cpp_overloads": _cpp_overloads,
        "python_overloads": _python_overloads,
        "signature": _signature,
        "summary": _summary,
    }

    def write(path: Path, template: str, **context: object) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        text = environment.get_template(f"{template}.jinja").render(context)
        path.write_text(text, encoding="utf-8")

    for name in ["table.cc", "_aten_operators.pyi", "aten.md"]:
        write(Path(_OUTPUT.value, name), name)
    headers = Path(_INCLUDE.value, "infini", "ops")
    write(headers / "aten.h", "aten.h")
    for op in operators:
        write(headers / f"{op.name}.h", "op.h", op=op)


if __name__ == "__main__":
    app.run(main)
