"""MLA's prefill in torch, since vLLM 0.26 has none for a CPU."""

import itertools

import torch
from vllm.v1.attention.backends.mla.prefill import base


class Backend(base.MLAPrefillBackend):
    @staticmethod
    def get_name():
        return "FLASH_ATTN"

    def run_prefill_new_tokens(self, q, k, v, return_softmax_lse, **_):
        assert not return_softmax_lse
        starts = self._prefill_metadata.query_start_loc.tolist()
        parts = [
            torch.nn.functional.scaled_dot_product_attention(
                *(x[start:end].transpose(0, 1) for x in (q, k, v)),
                is_causal=True,
                scale=self.scale,
            )
            for start, end in itertools.pairwise(starts)
        ]
        return torch.cat(parts, dim=1).transpose(0, 1)

    def run_prefill_context_chunk(self, *_):
        raise AssertionError("On a CPU, vLLM runs MLA's prompts whole.")
