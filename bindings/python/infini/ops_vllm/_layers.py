"""Subclasses of vLLM's layers, which it then builds in their place."""

from collections.abc import Callable
from typing import Any

from infini.ops_vllm import _parts, _releases


def substitute(theirs: Any, ours: type) -> None:
    """Has vLLM build `ours` where a model asks for exactly `theirs`.

    It keeps their names, by which checkpoints and vLLM's options pick layers.
    """
    ours.__name__ = theirs.__name__
    theirs.register_oot(_releases.checked(ours))
    ours.name = theirs.name  # type: ignore[attr-defined]


def substitute_forward(part: str, theirs: Any, forward: Callable[..., Any]) -> None:
    """Gives `forward` to each instance of a `CustomOp`, as a layer of `part`.

    It does so under Inductor too, where vLLM would turn a custom operator off.
    """

    class Ours(theirs):
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs)
            if _parts.takes(part):
                self._forward_method = self.forward_infini

        forward_infini = forward

    substitute(theirs, Ours)
