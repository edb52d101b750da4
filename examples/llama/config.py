"""A checkpoint's settings as transformers reads them. What we lack is refused."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import transformers

from examples.llama.checkpoint import Shape
from examples.llama.rotary import rotary_table

# The values that we implement, of the settings that change the tokens.
_MODEL: dict[str, list[object]] = {
    # "ministral" is transformers' name for a Mistral with `layer_types`.
    "model_type": ["llama", "ministral", "mistral", "qwen2"],
    "hidden_act": ["silu", "swish"],
    "is_causal": [None, True],
    "attention_chunk_size": [None],
    "num_kv_shared_layers": [None, 0],
    "per_layer_config": [None, {}],
    "quantization_config": [None],
    "transformers_weights": [None],
}
_GENERATION: dict[str, list[object]] = {
    "bad_words_ids": [None],
    "begin_suppress_tokens": [None, []],
    "constraints": [None],
    "dola_layers": [None],
    "encoder_no_repeat_ngram_size": [None, 0],
    "encoder_repetition_penalty": [None, 1],
    "exponential_decay_length_penalty": [None],
    "force_words_ids": [None],
    "forced_bos_token_id": [None],
    "forced_eos_token_id": [None],
    "guidance_scale": [None, 1],
    "min_length": [None, 0],
    "min_new_tokens": [None, 0],
    "no_repeat_ngram_size": [None, 0],
    "num_beams": [None, 1],
    "penalty_alpha": [None, 0],
    "sequence_bias": [None],
    "stop_strings": [None],
    "suppress_tokens": [None, []],
    "token_healing": [None, False],
    "watermarking_config": [None],
}
_FULL, _SLIDING = "full_attention", "sliding_attention"
_QKV = ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj")
_MLP = ("mlp.gate_proj", "mlp.up_proj", "mlp.down_proj")


def _check(settings: Mapping[str, Any], known: Mapping[str, Sequence[object]]) -> None:
    for key, values in known.items():
        if settings.get(key) not in values:
            raise ValueError(
                f"`{key}` must be one of {values}, got {settings.get(key)}"
            )


def _windows(config: Any) -> dict[int, int]:
    window = getattr(config, "sliding_window", None)
    everywhere = [_FULL if window is None else _SLIDING] * config.num_hidden_layers
    kinds = getattr(config, "layer_types", None) or everywhere
    if others := set(kinds) - {_FULL, _SLIDING}:
        raise ValueError(f"`layer_types` must be {_FULL} or {_SLIDING}, got {others}")
    windows: dict[int, Any] = {i: window for i, k in enumerate(kinds) if k == _SLIDING}
    if windows and config.model_type == "llama":
        # transformers would apply it to the cache, and not to the prompt.
        raise ValueError("a llama must have no `sliding_window`, nor layers with one")
    if windows and (window is None or window < 2):
        raise ValueError(
            f"`layer_types` has {_SLIDING}, which needs a `sliding_window` above 1 "
            f"(and in a qwen2 `use_sliding_window`), got {window}"
        )
    return windows


def _biased(config: Any) -> tuple[str, ...]:
    if config.model_type != "llama":
        return _QKV if config.model_type == "qwen2" else ()
    attention = (*_QKV, "self_attn.o_proj") if config.attention_bias else ()
    return attention + (_MLP if config.mlp_bias else ())


def read_shape(folder: Path) -> Shape:
    config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    _check(config.to_dict(), _MODEL)
    rope: Any = config.rope_parameters
    _check(rope, {"partial_rotary_factor": [None, 1], _FULL: [None], _SLIDING: [None]})
    heads, kv_heads = config.num_attention_heads, config.num_key_value_heads
    if heads % kv_heads:
        raise ValueError(f"`num_key_value_heads` must divide {heads}, got {kv_heads}")
    shape = Shape(
        vocabulary=config.vocab_size,
        hidden=config.hidden_size,
        intermediate=config.intermediate_size,
        layers=config.num_hidden_layers,
        heads=heads,
        kv_heads=kv_heads,
        head_size=getattr(config, "head_dim", None) or config.hidden_size // heads,
        tied=config.tie_word_embeddings,
        rope=rope,
        epsilon=config.rms_norm_eps,
        windows=_windows(config),
        biased=_biased(config),
    )
    rotary_table(shape, 1)  # Refuses a scaling before any weight is read.
    return shape


class Decoding(NamedTuple):
    stops: frozenset[int] = frozenset()
    repetition_penalty: float = 1


def read_decoding(folder: Path) -> Decoding:
    """Reads what the flags do not set: they say how to sample, and for how long."""
    reader: Any = transformers.GenerationConfig
    if (folder / "generation_config.json").exists():
        config = reader.from_pretrained(folder)
    else:
        settings, _ = transformers.PreTrainedConfig.get_config_dict(folder)
        config = reader.from_model_config(settings)
    _check(vars(config), _GENERATION)
    ids, penalty = config.eos_token_id, config.repetition_penalty
    stops = ids if isinstance(ids, list) else [] if ids is None else [ids]
    if not all(isinstance(token, int) for token in stops):
        raise ValueError(f"`eos_token_id` must hold numbers of tokens, got {ids!r}")
    if not (penalty is None or (isinstance(penalty, int | float) and penalty > 0)):
        raise ValueError(f"`repetition_penalty` must be above 0, got {penalty!r}")
    return Decoding(frozenset(stops), penalty or 1)
