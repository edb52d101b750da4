"""Puts these operators into a model of the transformers library.

Importing this registers "infini" as an `attn_implementation` and as an
`experts_implementation`. `swap` turns both on, and replaces the model's other layers too.
"""

import copy
import functools
from typing import Any, TypeVar

import torch
import transformers
from transformers.integrations.moe import ExpertsInterface

from infini.ops.transformers import _attention as attention
from infini.ops.transformers import _batching as batching
from infini.ops.transformers import _experts as experts
from infini.ops.transformers import _layers as layers
from infini.ops.transformers import _masks as masks
from infini.ops.transformers import _mixers as mixers
from infini.ops.transformers._guards import FAMILIES, NAME, family_of, has_own_functions

__all__ = ["swap"]

_Model = TypeVar("_Model", bound=torch.nn.Module)

# The first ending of a class's name that fits counts.
_BY_ENDING = {
    "Gemma3RMSNorm": layers.ZeroCenteredNorm,
    "Qwen3NextRMSNorm": layers.ZeroCenteredNorm,
    "RMSNorm": layers.Norm,
    "RMSNormGated": layers.GatedNorm,
    "GptOssMLP": None,  # It holds a router and experts.
    "MLP": layers.Mlp,
    "DeepseekV3TopkRouter": layers.GroupedRouter,
    "TopKRouter": layers.SoftmaxRouter,
    "RotaryEmbedding": layers.RotaryEmbedding,
    "DeepseekV3Attention": mixers.LatentAttention,
    "GptOssAttention": mixers.SinkAttention,
    "MistralAttention": mixers.MistralAttention,
    "Qwen3NextAttention": mixers.GatedAttention,
    "Attention": mixers.Attention,
    "GatedDeltaNet": mixers.GatedDeltaNet,
}
# Those that need no kernel of anyone else. Any other is its user's choice.
_STOCK_EXPERTS = ("auto", "batched_mm", "eager", "grouped_mm")


def _unpickled(theirs: Any) -> Any:
    return object.__new__(_swapped(theirs))


def _reduce(module: Any, _: object) -> Any:
    return _unpickled, (module._theirs,), module.__getstate__()


@functools.cache
def _swapped(theirs: Any) -> Any:
    """Returns the subclass with our forward, or `theirs` if there is none."""
    fitting = (
        kind for end, kind in _BY_ENDING.items() if theirs.__name__.endswith(end)
    )
    ours = next(fitting, None) if family_of(theirs) else None
    if ours is None:
        return theirs
    members = {"__module__": __name__, "__reduce_ex__": _reduce, "_theirs": theirs}
    return type(theirs.__name__, (ours, theirs), members)


def _unshare_configs(model: torch.nn.Module) -> None:
    """Gives the model copies, since another one may have been made from its config."""
    copies: dict[int, Any] = {}
    for module in model.modules():
        config = vars(module).get("config")
        if isinstance(config, transformers.PreTrainedConfig):
            vars(module)["config"] = copy.deepcopy(config, copies)


def _needs_eager(model: Any) -> bool:
    """Whether a user's code may count on eager attention, or on its additive masks."""
    for layer in model.modules():
        inner = layer._modules.get("self_attn")
        if inner is not None and (
            not isinstance(inner, layers.Swapped)
            or layer._forward_pre_hooks
            or inner._forward_pre_hooks
            or not has_own_functions(
                inner._theirs.__module__, ("eager_attention_forward",)
            )
        ):
            return True
    return bool(model.config.output_attentions)  # No other attention may have this.


def _turn_on(model: Any) -> None:
    """Chooses our attention and experts for a `PreTrainedModel` of our families."""
    config = model.config
    own: Any = [m for m in model.modules() if vars(m).get("config") is config]
    name = config._attn_implementation
    attentions = [module for module in own if hasattr(module, "was_eager")]
    if attentions and (name == "sdpa" or (name == "eager" and not _needs_eager(model))):
        config._attn_implementation = NAME
        for module in attentions:
            module.was_eager = name == "eager"
    # A quantizer brings experts of its own, which do not know our name.
    mixtures = [module for module in own if hasattr(module, "_apply_gate")]
    if mixtures and all(family_of(type(module)) for module in mixtures):
        if config._experts_implementation in _STOCK_EXPERTS:
            config._experts_implementation = NAME
        if config._experts_implementation == NAME:
            for module in mixtures:
                experts.lay_out(module)


def swap(model: _Model) -> _Model:
    """Has a model of one of our families run on our operators, and returns it.

    No weight changes its value. A model that is refused stays as it was.
    """
    kinds = {module: _swapped(type(module)) for module in model.modules()}  # type: ignore[arg-type]
    swaps = {m: kind for m, kind in kinds.items() if issubclass(kind, layers.Swapped)}
    if not swaps:
        raise ValueError(
            f"swap takes a model of the families {', '.join(FAMILIES)}, "
            f"got {type(model).__name__}"
        )
    for module in swaps:
        if "forward" in vars(module):
            raise ValueError(
                f"another library has replaced the forward of {type(module).__name__}"
            )
    for module, kind in swaps.items():
        module.__class__ = kind
    models = [m for m in kinds if isinstance(m, transformers.PreTrainedModel)]
    if models:
        _unshare_configs(model)
    for inner in models:
        _turn_on(inner)
    return model


transformers.AttentionInterface.register(NAME, attention.attend)
transformers.AttentionMaskInterface.register(NAME, masks.create)
ExpertsInterface.register(NAME, experts.run)
if "paged|sdpa" in transformers.AttentionInterface():
    transformers.AttentionInterface.register(f"paged|{NAME}", attention.attend_paged)
else:
    batching.admit()
