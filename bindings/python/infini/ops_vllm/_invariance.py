"""Batch invariance. vLLM's switch covers the layers that stay its own, and ours the rest."""

import os

from vllm import envs

from infini import ops


def link_switches() -> bool:
    """Turns both on if either is, also for vLLM's workers. Says whether they are."""
    if envs.VLLM_BATCH_INVARIANT or ops.is_batch_invariant():
        os.environ["VLLM_BATCH_INVARIANT"] = "1"
        ops.set_batch_invariant(True)
    return ops.is_batch_invariant()
