"""The input of one forward pass."""

import dataclasses

import torch


@dataclasses.dataclass(frozen=True)
class Batch:
    """T new tokens of B sequences, packed end to end.

    Padding is a sequence of one token, with a slot and a seat of -1 and a length of 0.
    """

    tokens: torch.Tensor  # [T]
    positions: torch.Tensor  # [T]
    slots: torch.Tensor  # [T], each token's place in the paged caches.
    starts: torch.Tensor  # [B + 1], where each sequence's tokens are.
    lengths: torch.Tensor  # [B], of the sequences with these tokens.
    block_table: torch.Tensor  # [B, pages]
    seats: torch.Tensor  # [B], each sequence's place among the recurrent states.
    max_query: int  # The most new tokens of a sequence.
    # These two are None in a decode, where every sequence goes on by one token.
    has_state: torch.Tensor | None  # [B], whether earlier tokens have run.
    logit_rows: torch.Tensor | None  # The tokens whose logits are wanted.

    @property
    def is_decode(self) -> bool:
        return self.has_state is None
