"""The vLLM plug-in: `INFINI_OPS_VLLM=1 vllm serve MODEL`.

vLLM imports this package in each of its processes, whether or not the variable is set.
So it lies beside `infini.ops`, and loads neither that nor torch until it is asked to.
"""

import functools
import importlib

from infini.ops_vllm import _parts, _releases


def platform() -> str | None:
    """The entry point in `vllm.platform_plugins`."""
    return f"{__name__}._platform.Platform" if _parts.is_on() else None


@functools.cache
def attach() -> None:
    """The entry point in `vllm.general_plugins`."""
    if not _parts.is_on():
        return
    modules = [_parts.MODULES[part] for part in _parts.chosen()]
    with _releases.blamed():
        if importlib.import_module(f"{__name__}._invariance").link_switches():
            modules.append("_router")
        # vLLM must choose first, or it could ask for our platform in mid-import.
        current = importlib.import_module("vllm.platforms").current_platform
        importlib.import_module(f"{__name__}._platform").check(current)
        importlib.import_module("infini.ops.torch")
        for module in dict.fromkeys(modules):
            importlib.import_module(f"{__name__}.{module}").register()
