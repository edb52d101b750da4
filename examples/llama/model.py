"""The decoder that all families share. torch only holds the memory."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Protocol

import torch

from examples.llama.batch import Batch
from examples.llama.cache import Cache, Memory
from examples.llama.checkpoint import Weights
from examples.llama.config import Config
from examples.llama.layers.linear import Linear
from examples.llama.layers.norm import Norm
from examples.llama.parallel import summed
from infini import ops


class Mixer(Protocol):
    """The block through which a token learns of earlier ones, such as attention."""

    def allocate(self, memory: Memory) -> Cache: ...

    def __call__(self, x: torch.Tensor, batch: Batch, cache: Cache) -> torch.Tensor:
        """Adds the tokens to the cache, and returns this rank's part of the result."""


FeedForward = Callable[[torch.Tensor], torch.Tensor]


@dataclasses.dataclass
class Layer:
    mixer_norm: Norm
    mixer: Mixer
    mlp_norm: Norm
    mlp: FeedForward
    after_mixer: Norm | None = None  # Gemma also norms each block's result.
    after_mlp: Norm | None = None

    @classmethod
    def pre_norm(
        cls,
        config: Config,
        weights: Weights,
        mixer: Mixer,
        mlp: FeedForward,
        zero_centered: bool = False,
    ) -> "Layer":
        """Puts Llama's two norms before the blocks."""
        first, second = (
            Norm.read(config, weights / name, zero_centered)
            for name in ("input_layernorm", "post_attention_layernorm")
        )
        return cls(first, mixer, second, mlp)

    def __call__(
        self, x: torch.Tensor, residual: torch.Tensor, batch: Batch, cache: Cache
    ) -> torch.Tensor:
        """Returns a result that the next norm has yet to add to `residual`."""
        x = summed(self.mixer(self.mixer_norm.after_add(x, residual), batch, cache))
        if self.after_mixer:
            x = self.after_mixer(x)
        x = summed(self.mlp(self.mlp_norm.after_add(x, residual)))
        return self.after_mlp(x) if self.after_mlp else x


class Model:
    def __init__(
        self,
        config: Config,
        weights: Weights,
        layer: Callable[[int, Weights], Layer],
        zero_centered: bool = False,
        embedding_scale: float = 1,
    ) -> None:
        self.layers = [
            layer(i, weights / f"model.layers.{i}")
            for i in range(config.num_hidden_layers)
        ]
        self.norm = Norm.read(config, weights / "model.norm", zero_centered)

        shape = config.vocab_size, config.hidden_size
        table = weights.matrix("model.embed_tokens", *shape)
        is_tied = config.tie_word_embeddings and not weights.has("lm_head")
        self.head = Linear(table if is_tied else weights.matrix("lm_head", *shape))
        self.embedding = (
            self.head.parts[0].weight
            if is_tied and table.format is None
            else table.plain(weights.dtype).pack()
        )
        # transformers rounds it too.
        self.embedding_scale = torch.tensor(embedding_scale).to(weights.dtype).item()

    def allocate(self, memory: Memory) -> list[Cache]:
        return [layer.mixer.allocate(memory) for layer in self.layers]

    def logits(self, batch: Batch, caches: Sequence[Cache]) -> torch.Tensor:
        x = ops.embedding(batch.tokens, self.embedding)
        if self.embedding_scale != 1:
            ops.mul(x, self.embedding_scale, x)
        residual = ops.fill(x, 0)
        for layer, cache in zip(self.layers, caches, strict=True):
            x = layer(x, residual, batch, cache)
        x = self.norm.after_add(x, residual)
        if batch.logit_rows is not None:
            x = ops.embedding(batch.logit_rows, x)
        return self.head(x)
