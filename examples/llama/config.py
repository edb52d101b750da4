"""A checkpoint's settings as transformers reads them. What we lack is refused."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import transformers

Config: TypeAlias = Any  # A `PreTrainedConfig`, whose attributes depend on the family.

FULL, SLIDING, LINEAR = "full_attention", "sliding_attention", "linear_attention"
SILU = ["silu", "swish"]

# The values that we implement, of the settings that change the tokens.
_MODEL: dict[str, list[object]] = {
    "is_causal": [None, True],
    "attention_chunk_size": [None],
    "num_kv_shared_layers": [None, 0],
    "per_layer_config": [None, {}],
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


def check(settings: Mapping[str, Any], known: Mapping[str, Sequence[object]]) -> None:
    for key, values in known.items():
        if settings.get(key) not in values:
            raise ValueError(
                f"`{key}` must be one of {values}, got {settings.get(key)!r}"
            )


def read(model: Path | str) -> Config:
    config: Config = transformers.AutoConfig.from_pretrained(
        model, trust_remote_code=False
    )
    if config.model_type == "gemma3":  # We run its text model.
        whole, config = config, config.text_config
        check(whole.to_dict(), _MODEL)
        config.tie_word_embeddings = whole.tie_word_embeddings
        config.quantization_config = getattr(whole, "quantization_config", None)
    check(config.to_dict(), _MODEL)
    return config


def head_size(config: Config) -> int:
    size = getattr(config, "head_dim", None)
    return int(size or config.hidden_size // config.num_attention_heads)


def layer_types(config: Config, known: Collection[str]) -> list[str]:
    window = getattr(config, "sliding_window", None)
    kinds = getattr(config, "layer_types", None)
    if not kinds and window is not None and SLIDING not in known:
        # transformers would apply it to the cache, and not to the prompt.
        raise ValueError(f"a {config.model_type} must have no `sliding_window`")
    kinds = kinds or [FULL if window is None else SLIDING] * config.num_hidden_layers
    if others := set(kinds) - set(known):
        raise ValueError(f"`layer_types` must be among {list(known)}, got {others}")
    return list(kinds)


def windows(config: Config) -> list[int | None]:
    """Returns how many of the last tokens each layer sees, or None for all."""
    kinds = layer_types(config, [FULL, SLIDING])
    window = getattr(config, "sliding_window", None)
    if SLIDING in kinds and (window is None or window < 2):
        raise ValueError(
            f"`layer_types` has {SLIDING}, which needs a `sliding_window` above 1 "
            f"(and in a Qwen `use_sliding_window`), got {window}"
        )
    return [window if kind == SLIDING else None for kind in kinds]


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
    check(vars(config), _GENERATION)
    ids, penalty = config.eos_token_id, config.repetition_penalty
    stops = ids if isinstance(ids, list) else [] if ids is None else [ids]
    if not all(isinstance(token, int) for token in stops):
        raise ValueError(f"`eos_token_id` must hold numbers of tokens, got {ids!r}")
    if not (penalty is None or (isinstance(penalty, int | float) and penalty > 0)):
        raise ValueError(f"`repetition_penalty` must be above 0, got {penalty!r}")
    return Decoding(frozenset(stops), penalty or 1)
