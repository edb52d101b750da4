import functools

import torch

from ops.kernels.recurrent.prefill_testing import PrefillTest
from ops.kernels.recurrent.scan_testing import mamba2_sample, selective_scan, states
from ops.kernels.recurrent.sequences_testing import flags
from tests.harness import Given, N, Refused, T


def packed(tokens=(20,), **others):
    """It has tokens in no sequence, an empty sequence, and two of padding."""
    return (
        mamba2_sample(
            tokens,
            6,
            7,
            2,
            24,
            initial_states=states(7, 6, 7, 24),
            cu_seqlens=Given([1, 3, 3, 12, 13, 15, 16, 18]),
            state_batch_indices=Given([4, 2, 2, -1, 0, 6, 1]),
            has_initial_state=flags(1, 1, 1, 1, 1, 0, 1),
            null_block_id=0,
            return_final_states=True,
        )
        | others
    )


def run(
    part,
    x,
    dt,
    A,
    B,
    C,
    D=None,
    z=None,
    dt_bias=None,
    initial_states=None,
    cu_seqlens=None,
    state_batch_indices=None,
    has_initial_state=None,
    dt_softplus=False,
    dt_min=0.0,
    dt_max=None,
    return_final_states=False,
    null_block_id=None,
):
    def by_row(tensor):
        return tensor if tensor is None or x.dim() == 4 else tensor[None]

    results = selective_scan(
        by_row(x),
        by_row(dt),
        A,
        by_row(B),
        by_row(C),
        D,
        by_row(z),
        dt_bias,
        dt_softplus,
        (dt_min, dt_max),
        initial_states,
        starts=cu_seqlens,
        indices=state_batch_indices,
        has_state=has_initial_state,
        null=null_block_id,
    )
    out, final, pool = (result[part] for result in results)
    is_pooled = state_batch_indices is not None
    return out.view_as(x), *[final] * return_final_states, *[pool] * is_pooled


class TestMambaChunkScanCombined(PrefillTest):
    keys, by_token = "B", ("x", "dt", "B", "C")
    roundings = 2
    pool = "initial_states", "state_batch_indices"
    reference = staticmethod(functools.partial(run, 0))
    magnitude = staticmethod(functools.partial(run, 1))
    samples = (
        mamba2_sample(
            (N, 6),
            4,
            16,
            2,
            32,
            initial_states=states(N, 4, 16, 32),
            return_final_states=True,
        ),
        packed(),
        mamba2_sample((N, 2), 1, 2, 1, 3, D=None, dt_bias=None, dt_softplus=False),
        mamba2_sample(
            (1, 9), 2, 80, 1, 128, z=T(1, 9, 2, 80), D=T(2, 80), dt_min=0.01, dt_max=1.0
        ),
        packed((1, 20), state_batch_indices=None, initial_states=T(7, 6, 7, 24)),
        mamba2_sample(  # Several chunks, on tensor cores.
            (110,),
            18,
            8,
            1,
            16,
            z=T(110, 18, 8),
            initial_states=T(5, 18, 8, 16),
            cu_seqlens=Given([2, 67, 67, 70, 104]),
            state_batch_indices=Given([4, 2, -1, 1]),
            has_initial_state=flags(1, 1, 1, 0),
            return_final_states=True,
        ),
        mamba2_sample((1, 34), 1, 8, 1, 256, B=T(1, 34, 1, 256, between=(-1, 1))),
        mamba2_sample((1, 3), 1, 8, 1, 8, C=T(1, 3, 1, 8, dtype=torch.float32)),
    )
    refused = (
        Refused(ValueError, "`x` must have rank 4", **packed(cu_seqlens=None)),
        Refused(ValueError, "`z` must have shape (20, 6, 7)", **packed(z=T(20, 6))),
        Refused(ValueError, "`dt_min` must be at most `dt_max`", **packed(dt_max=-1.0)),
        Refused(
            ValueError,
            "`has_initial_state` needs `initial_states`",
            **packed(initial_states=None, state_batch_indices=None),
        ),
    )

    @staticmethod
    def prompt(tokens, slots):
        return mamba2_sample(
            (1, tokens),
            2,
            64,
            1,
            128,
            A=Given([-0.02, -2], torch.float32),
            dt_bias=Given([-3, -3], torch.float32),
            initial_states=states(slots, 2, 64, 128),
            return_final_states=True,
        )

    def test_steep_decays_stay_finite(self, op, float_dtype):
        values = op.values(
            mamba2_sample((2, 70), 2, 16, 1, 16, return_final_states=True), float_dtype
        )
        values["A"] *= 1e30
        results = op.results(values)
        assert all(result.isfinite().all() for result in results.values())
        op.check(values, results)
