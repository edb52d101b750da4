import functools

import torch

from ops.kernels.recurrent.prefill_testing import PrefillTest
from ops.kernels.recurrent.scan_testing import (
    delta_rule,
    delta_sample,
    raw_gates,
    states,
)
from ops.kernels.recurrent.sequences_testing import flags
from tests.harness import Given, N, Refused, T


def packed(**others):
    """It has tokens in no sequence, an empty sequence, and two of padding."""
    return (
        delta_sample(
            (1, 20),
            2,
            6,
            24,
            7,
            initial_state=states(7, 6, 7, 24),
            cu_seqlens=Given([1, 3, 3, 12, 13, 15, 16, 18]),
            ssm_state_indices=Given([4, 2, 2, -1, 0, 6, 1]),
            has_initial_state=flags(1, 1, 1, 1, 1, 0, 1),
            null_block_id=0,
            output_final_state=True,
        )
        | others
    )


def run(part, **arguments):
    out, final, pool = (result[part] for result in delta_rule(**arguments))
    if not arguments.get("output_final_state"):
        final = final.new_empty(0)
    return out, final, *[pool] * (arguments.get("ssm_state_indices") is not None)


class TestChunkGatedDeltaRule(PrefillTest):
    keys, by_token = "k", ("q", "k", "v", "g", "beta")
    roundings = 5
    pool = "initial_state", "ssm_state_indices"
    reference = staticmethod(functools.partial(run, 0))
    magnitude = staticmethod(functools.partial(run, 1))
    samples = (
        delta_sample(
            (N, 6),
            2,
            4,
            32,
            16,
            initial_state=states(N, 4, 16, 32),
            output_final_state=True,
            use_qk_l2norm_in_kernel=True,
        ),
        packed(),
        delta_sample((N, 2), 1, 1, 3, 2, scale=0.5, output_final_state=True),
        delta_sample(
            (1, 9), 1, 2, 128, 128, **raw_gates(2), use_qk_l2norm_in_kernel=True
        ),  # Qwen3-Next.
        packed(ssm_state_indices=None, initial_state=T(7, 6, 7, 24)),
        delta_sample(  # Several chunks, on tensor cores.
            (1, 110),
            1,
            2,
            40,
            72,
            initial_state=T(5, 2, 72, 40),
            cu_seqlens=Given([2, 67, 67, 70, 104]),
            ssm_state_indices=Given([4, 2, -1, 1]),
            has_initial_state=flags(1, 1, 1, 0),
            output_final_state=True,
        ),
        delta_sample((1, 34), 1, 1, 136, 8, use_qk_l2norm_in_kernel=True),
        delta_sample((1, 3), 1, 1, 8, 8, cu_seqlens=Given([2])),
    )
    refused = (
        Refused(
            ValueError, "`k` must have shape (1, 20, 2, 24)", **packed(k=T(1, 20, 2, 8))
        ),
        Refused(
            ValueError, "`v` must have shape (1, 20, 6, 7)", **packed(v=T(1, 21, 6, 7))
        ),
        Refused(
            ValueError,
            "number of heads that divides 5, got 2",
            **packed(v=T(1, 20, 5, 7)),
        ),
        Refused(ValueError, "`g` must have shape (1, 20, 6)", **packed(g=T(1, 20, 2))),
        Refused(
            ValueError,
            "`beta` must have shape (1, 20, 6)",
            **packed(beta=T(1, 20, 6, 7)),
        ),
        Refused(
            ValueError,
            "`A_log` and `dt_bias` must be given together",
            **packed(A_log=T(6)),
        ),
        Refused(ValueError, "`scale` must be finite", **packed(scale=1e300)),
        Refused(
            ValueError,
            "`initial_state` must have shape (7, 6, 7, 24)",
            **packed(initial_state=T(7, 6, 24, 7)),
        ),
        Refused(
            ValueError,
            "`cu_seqlens` needs a batch of 1",
            **delta_sample((2, 4), 1, 1, 8, 8, cu_seqlens=Given([0, 4])),
        ),
    )

    @staticmethod
    def prompt(tokens, slots):
        return delta_sample(
            (1, tokens),
            1,
            2,
            128,
            128,
            initial_state=states(slots, 2, 128, 128),
            A_log=Given([-6, -1], torch.float32),
            dt_bias=T(2),
            output_final_state=True,
            use_qk_l2norm_in_kernel=True,
        )

    def test_steep_decays_stay_finite(self, op, float_dtype):
        values = op.values(
            delta_sample((2, 70), 1, 2, 16, 16, output_final_state=True), float_dtype
        )
        values["g"][0] *= 1e4
        values["g"][1, ::3] = -torch.inf
        results = op.results(values)
        assert all(result.isfinite().all() for result in results.values())
        op.check(values, results)
