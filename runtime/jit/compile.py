"""Compiles one kernel with Triton. compiler.cc holds this text, and runs it.

The request on stdin is a kernel's identity (identity.cc), or null to ask for
Triton's version alone. The reply on stdout is JSON too: the version, and either the
kernel or the reason why Triton refuses it. Any other failure ends the process.
"""

import importlib
import json
import os
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

Json = dict[str, Any]

_MODULE = "infini_ops_kernel"

# These find programs. Triton reads many others, which the identity leaves out.
_KEPT_VARIABLES = re.compile(
    r"PATH|HOME|TMPDIR|LANG|LC_\w+|LD_\w+|CONDA_PREFIX|CUDA_HOME|TRITON_PTXAS\w*_PATH"
)


class Signature:
    """The arguments, in the three parts that Triton takes them in."""

    def __init__(self, function: Any, request: Json) -> None:
        self.types: Json = {}
        self.constants: dict[tuple[int, ...], Any] = {}
        self.attributes: dict[tuple[int, ...], Any] = {}
        self.passed = 0  # How many reach the kernel at run time.

        given, constexprs = list(request["arguments"]), dict(request["constexprs"])
        # A module may have values of any type for the constexprs.
        constexprs = function.__globals__.get("INFINI_OPS_CONSTEXPRS", {}) | constexprs
        wanted = [p.name for p in function.params if not p.is_constexpr]
        if len(given) != len(wanted):
            raise TypeError(
                f"it takes ({', '.join(wanted)}), got {len(given)} arguments"
            )
        for p in function.params:
            if not p.is_constexpr:
                argument = given.pop(0)
                if p.is_const and "type" in argument:
                    argument["type"] = argument["type"].replace("*", "*k")
            elif p.name in constexprs or p.has_default:
                argument = {"value": constexprs.pop(p.name, p.default)}
            else:
                raise TypeError(f"`constexprs` lacks `{p.name}`")
            self.types[p.name] = self._add((p.num,), argument)
        if constexprs:
            raise TypeError(f"it has no constexpr `{min(constexprs)}`")

    def _add(self, path: tuple[int, ...], argument: Any) -> Any:
        import triton.language as tl

        if isinstance(argument, list):
            return tuple(self._add((*path, i), x) for i, x in enumerate(argument))
        if "type" not in argument:
            dtype = argument.get("dtype")
            self.constants[path] = (
                tl.str_to_ty(dtype, None) if dtype else argument["value"]
            )
            return "constexpr"
        if argument["multiple_of_16"]:
            self.attributes[path] = [["tt.divisibility", 16]]
        self.passed += 1
        return argument["type"]


def _load(source: Json, folder: Path) -> Any:
    """Triton reads a function's text from its file."""
    for name, text in {**source["modules"], _MODULE: source["text"]}.items():
        path = folder.joinpath(*name.split(".")).with_suffix(".py")
        path.parent.mkdir(parents=True, exist_ok=True)
        for package in list(path.relative_to(folder).parents)[:-1]:
            (folder / package / "__init__.py").touch()
        path.write_text(text, encoding="utf-8")
    sys.path.insert(0, str(folder))
    return getattr(importlib.import_module(_MODULE), source["function"])


def _compile(request: Json, folder: Path) -> Json:
    import triton
    from triton.backends.compiler import GPUTarget

    # Its cache is not kept, and this key would hash all of its files: a third of the time.
    triton.runtime.cache.triton_key = lambda: ""
    function = _load(request["source"], folder)
    signature = Signature(function, request)
    backend, arch, warp_size = request["target"]
    options = {name: request[name] for name in ("num_warps", "num_stages")}
    options["debug"] = bool(function.debug)
    if request["source"]["strict_floats"]:
        options |= {"enable_fp_fusion": False, "enable_reflect_ftz": False}
    kernel = triton.compile(
        triton.compiler.ASTSource(
            function, signature.types, signature.constants, signature.attributes
        ),
        GPUTarget(backend, int(arch) if arch.isdigit() else arch, warp_size),
        options,
    )
    metadata = kernel.metadata
    (parameters,) = re.findall(r"define \w+_kernel void .*", kernel.asm["llir"])
    return {
        "name": metadata.name,
        "threads": metadata.num_warps * warp_size,
        "shared_bytes": metadata.shared,
        "scratch_bytes": getattr(metadata, "global_scratch_size", 0),
        "scratch_alignment": getattr(metadata, "global_scratch_align", 1),
        "added_pointers": parameters.count("%") - signature.passed,
        "binary": kernel.kernel.hex(),
    }


def _reply(request: Json | None, folder: Path) -> Json:
    import triton

    reply: Json = {"version": triton.__version__}
    if request:
        try:
            reply["kernel"] = _compile(request, folder)
        except (OSError, MemoryError, triton.runtime.errors.PTXASError):
            raise  # These may be the machine's fault.
        except Exception as error:
            causes = [error]
            while isinstance(cause := causes[-1].__cause__, Exception):
                causes.append(cause)
            reply["refusal"] = "\n".join(map(str, causes))
    return reply


def main() -> None:
    with os.fdopen(os.dup(1), "w") as output, tempfile.TemporaryDirectory() as folder:
        os.dup2(2, 1)  # Triton prints too.
        for name in [n for n in os.environ if not _KEPT_VARIABLES.fullmatch(n)]:
            del os.environ[name]
        os.environ["TRITON_CACHE_DIR"] = f"{folder}/.cache"
        json.dump(_reply(json.load(sys.stdin), Path(folder)), output)


if __name__ == "__main__":
    main()
