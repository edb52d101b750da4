"""Batch invariance. vLLM's switch covers the layers that stay its own, and ours the rest."""

import os

from vllm import envs

from infini import ops


def link_switches() -> None:
    """Turns both on if either is, here and in the processes that vLLM starts."""
    if envs.VLLM_BATCH_INVARIANT or ops.is_batch_invariant():
        os.environ["VLLM_BATCH_INVARIANT"] = "1"
        ops.set_batch_invariant(True)
