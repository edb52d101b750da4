"""Registers the native operators as `torch.ops.infini.*`, for torch.compile.

Once this is imported, a call such as `infini.ops.rms_norm(x, weight)` in a compiled
function is part of its graph.
"""

import functools
import json
from pathlib import Path
from typing import Any

import torch
from torch._subclasses.functional_tensor import FunctionalTensorMode

from infini import ops
from infini.ops import _torch_autograd, _torch_fake, _torch_inductor
from infini.ops._torch_schema import Overload, Schema
from infini.ops._torch_stand_in import stand_in

_LIBRARY = torch.library.Library("infini", "FRAGMENT")


def _run(overload: Overload, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    arguments = overload.bind(args, kwargs)
    outputs = overload.schema.outputs
    positional = []
    if arguments.pop("unnamed_output", False):  # The function judges that call.
        position = overload.names.index(overload.schema.input_or_output or "")
        del arguments[overload.names[position]]
        names = [*overload.names[:position], outputs[0][0]]
        positional = [arguments.pop(name) for name in names]
    result = function(*positional, **arguments)
    if not overload.results:
        return None
    made = iter(result if isinstance(result, tuple) else [result])
    return overload.pack(
        arguments,
        [
            next(made) if not flags or any(map(arguments.get, flags)) else None
            for flags in overload.results.values()
        ],
    )


def _register(schema: Schema) -> None:
    function = getattr(ops, schema.name)
    for variant in schema.overloads:
        overload = Overload(schema, variant)
        # Such a call must not be folded into a constant.
        tags = [torch.Tag.nondeterministic_seeded] * ("seed" in overload.names)
        _LIBRARY.define(overload.text, tags=tags)
        fake = functools.partial(_torch_fake.run, overload)
        if variant == "empty":  # It leaves only allocations in a graph.
            _LIBRARY.impl(overload.name, fake, "CompositeImplicitAutograd")
            continue
        run = functools.partial(_run, overload, function)
        _LIBRARY.impl(overload.name, run, "CompositeExplicitAutograd")
        autograd = functools.partial(_torch_autograd.run, overload)
        _LIBRARY.impl(overload.name, autograd, "Autograd", with_keyset=True)
        name = f"infini::{overload.name}"
        torch.library.register_fake(name, fake, lib=_LIBRARY)
        if overload.mutables:
            rule = functools.partial(_torch_inductor.functionalize, overload)
            torch.library.register_torch_dispatch(
                name, FunctionalTensorMode, rule, lib=_LIBRARY
            )
    torch.compiler.substitute_in_graph(function, skip_signature_check=True)(
        stand_in(schema, torch.compiler.disable(function))
    )


_torch_inductor.install()
_torch_autograd.define_backward(_LIBRARY)
for _path in sorted((Path(__file__).parent / "_torch").glob("*.json")):
    _register(Schema(**json.loads(_path.read_text("utf-8"))))
