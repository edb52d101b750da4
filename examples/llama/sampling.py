"""From logits to tokens."""

import dataclasses

import torch

from infini import ops


@dataclasses.dataclass(frozen=True)
class Sampling:
    temperature: float = 0  # 0 takes the likeliest token, and the first of a tie.
    top_k: int = 50
    top_p: float = 1
    repetition_penalty: float = 1  # Above 1, tokens already in a text are less likely.

    def penalize(self, logits: torch.Tensor, texts: torch.Tensor) -> torch.Tensor:
        """`texts` has each row's tokens so far, padded with -1."""
        logits = ops.cast(logits, torch.float32)  # As transformers does.
        ops.apply_penalties(logits, texts, texts[:, :0], 0, 0, self.repetition_penalty)
        return logits

    def draw(
        self, logits: torch.Tensor, seeds: torch.Tensor, offsets: torch.Tensor
    ) -> torch.Tensor:
        """With a seed for each row, a draw does not depend on the batch."""
        if self.temperature == 0:
            return ops.argmax(logits, dim=1)
        tokens: torch.Tensor = ops.top_k_top_p_sampling_from_logits(
            logits,
            self.top_k,
            self.top_p,
            seed=seeds,
            offset=offsets,
            temperature=self.temperature,
        )
        return ops.cast(tokens, dtype=torch.int64)
