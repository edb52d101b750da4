import functools
import math

import torch

from ops.kernels.recurrent.scan_testing import mamba2_sample, selective_scan, states
from ops.kernels.recurrent.sequences_testing import RecurrentTest
from tests.harness import Given, N, Refused, T
from tests.harness.devices import native_only


def drafts(**others):
    return (
        mamba2_sample(
            (9,),
            6,
            7,
            2,
            24,
            state=states(12, 6, 7, 24),
            cu_seqlens=Given([0, 3, 4, 7, 7, 8]),
            state_batch_indices=Given(
                [[1, 2, 3], [0, 0, 0], [4, -1, 5], [2, 2, 2], [6, 7, 8]]
            ),
            num_accepted_tokens=Given([2, 1, 3, 1, 0]),
            null_block_id=0,
        )
        | others
    )


def run(
    part,
    state,
    x,
    dt,
    A,
    B,
    C,
    D=None,
    dt_bias=None,
    z=None,
    state_batch_indices=None,
    dst_state_batch_indices=None,
    num_accepted_tokens=None,
    cu_seqlens=None,
    dt_softplus=False,
    null_block_id=None,
):
    def by_head(tensor, dim):
        return tensor if tensor is None or state.dim() == 4 else tensor.unsqueeze(dim)

    def by_token(tensor):
        return (
            None
            if tensor is None
            else by_head(tensor, 1).unsqueeze(int(cu_seqlens is None))
        )

    out, _, pool = selective_scan(
        by_token(x),
        by_token(dt),
        by_head(A, 0),
        by_token(B),
        by_token(C),
        by_head(D, 0),
        by_token(z),
        by_head(dt_bias, 0),
        dt_softplus,
        (-math.inf, math.inf),
        by_head(state, 1),
        starts=cu_seqlens,
        indices=state_batch_indices,
        targets=dst_state_batch_indices,
        accepted=num_accepted_tokens,
        keeps_all=num_accepted_tokens is not None,
        null=null_block_id,
    )
    return out[part].view_as(x), pool[part].view_as(state)


class TestSelectiveStateUpdate(RecurrentTest):
    reference = staticmethod(functools.partial(run, 0))
    magnitude = staticmethod(functools.partial(run, 1))
    samples = (
        mamba2_sample((N,), 4, 16, 2, 32, state=T(N, 4, 16, 32), z=T(N, 4, 16)),
        drafts(),
        mamba2_sample(
            (N,),
            1,
            2,
            1,
            3,
            state=T(N, 1, 2, 3),
            D=None,
            dt_bias=None,
            dt_softplus=False,
            dt=T(N, 1, between=(-0.1, 1)),
        ),
        dict(  # Mamba.
            state=states(N, 70, 16),
            x=T(N, 70),
            dt=T(N, 70),
            A=T(70, 16, between=(-8, 0)),
            B=T(N, 16),
            C=T(N, 16),
            D=T(70),
            dt_bias=T(70),
            z=T(N, 70),
            dt_softplus=True,
        ),
        mamba2_sample(
            (3,),
            2,
            80,
            1,
            128,
            state=states(5, 2, 80, 128),
            dt=T(3, 2, 80),
            A=T(2, 80, 128, between=(-8, 0)),
            D=T(2, 80),
            dt_bias=T(2, 80),
            state_batch_indices=Given([3, 3, 0]),
            dst_state_batch_indices=Given([1, 4, -1]),
        ),
        drafts(num_accepted_tokens=None),
    )
    refused = (
        Refused(ValueError, "`x` must have rank 3", **drafts(x=T(9, 42))),
        Refused(ValueError, "`dt` must have shape (9, 6)", **drafts(dt=T(9, 7))),
        Refused(ValueError, "`A` must have shape (6, 7, 24)", **drafts(A=T(6, 24))),
        Refused(
            ValueError,
            "`B` must have a number of heads that divides 6, got 4",
            **drafts(B=T(9, 4, 24), C=T(9, 4, 24)),
        ),
        Refused(ValueError, "`C` must have shape (9, 2, 24)", **drafts(C=T(9, 1, 24))),
        # mamba_ssm has these two in the other order.
        Refused(
            ValueError,
            "`dt_bias` must have shape (6, 7)",
            **drafts(dt_bias=T(9, 6, 7), z=T(6, 7)),
        ),
        Refused(
            ValueError,
            "`state` must have shape (12, 6, 7, 24)",
            **drafts(state=T(12, 6, 24, 7)),
        ),
        Refused(
            ValueError,
            "`dst_state_batch_indices` must have shape (5, 3)",
            **drafts(dst_state_batch_indices=Given([1, 2, 3, 4, 5])),
        ),
    )

    @native_only
    def test_a_sequence_has_the_same_bits_alone_and_packed(self, op):
        sample = mamba2_sample((N,), 2, 64, 1, 128, state=states(N, 2, 64, 128))
        values = op.values(sample, torch.bfloat16, rows=130)
        batch = op.results(values)
        op.assert_alike(op.results(values | {"cu_seqlens": torch.arange(131)}), batch)
        alone = op.results(op.rebatched(values, lambda tensor: tensor[:1], sample))
        op.assert_alike(alone, {name: result[:1] for name, result in batch.items()})

    def test_on_a_gpu_an_index_out_of_range_makes_padding(self, gpu_op):
        slots = [[1, 2, 3], [0, 0, 0], [4, -1, 5], [2, 2, 2]]
        padded = drafts(state_batch_indices=Given([*slots, [-1] * 3]))
        expected = gpu_op.results(gpu_op.values(padded))
        for changes in [
            dict(state_batch_indices=Given([*slots, [12, 7, 8]])),
            dict(state_batch_indices=Given([*slots, [2**32 + 6, 7, 8]], torch.int64)),
            dict(num_accepted_tokens=Given([2, 1, 3, 1, 4])),
            dict(num_accepted_tokens=Given([2, 1, 3, 1, -1])),
            dict(cu_seqlens=Given([0, 3, 4, 7, 7, 10])),
            dict(cu_seqlens=Given([0, 3, 4, 7, 7, -5])),
        ]:
            values = gpu_op.values(drafts(**changes))
            gpu_op.assert_alike(gpu_op.run_guarded(values, expected), expected)
