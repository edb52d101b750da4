import functools

import torch

from ops.kernels.recurrent.causal_conv_testing import convolved
from ops.kernels.recurrent.sequences_testing import RecurrentTest
from tests.harness import Given, N, Refused, T


def decode(channels, width, *tokens, **others):
    return (
        dict(
            x=T(N, channels, *tokens),
            conv_state=T(N, channels, width - 1),
            weight=T(channels, width),
            bias=T(channels),
            activation="silu",
        )
        | others
    )


def drafts(**others):
    return (
        dict(
            x=T(11, 40),
            conv_state=T(7, 40, 6),
            weight=T(40, 4),
            conv_state_indices=Given([5, 0, 2, 3, -1, 6], torch.int64),
            num_accepted_tokens=Given([4, 1, 0, 2, 1, 3]),
            query_start_loc=Given([0, 4, 5, 7, 7, 8, 9]),
            max_query_len=4,
            null_block_id=0,
        )
        | others
    )


def run(
    as_magnitude,
    x,
    conv_state,
    weight,
    bias=None,
    conv_state_indices=None,
    num_accepted_tokens=None,
    query_start_loc=None,
    activation=None,
    null_block_id=None,
    **_,
):
    if conv_state_indices is not None and conv_state_indices.dim() == 2:
        conv_state_indices = conv_state_indices[:, 0]
    is_packed = query_start_loc is not None
    out = convolved(
        x.T[None] if is_packed else x if x.dim() == 3 else x[..., None],
        weight,
        bias,
        conv_state,
        activation,
        as_magnitude=as_magnitude,
        starts=query_start_loc,
        indices=conv_state_indices,
        accepted=num_accepted_tokens,
        null=null_block_id,
    )
    return out[0].T if is_packed else out.view_as(x), conv_state


class TestCausalConv1dUpdate(RecurrentTest):
    reference = staticmethod(functools.partial(run, False))
    magnitude = staticmethod(functools.partial(run, True))
    samples = (
        decode(1040, 4),
        drafts(),
        decode(3, 2, 5, bias=None, activation=None),
        decode(33, 4, 2, conv_state=T(N, 33, 3, dtype=torch.float32)),
        drafts(x=T(6, 40, 3), query_start_loc=None),
        drafts(
            conv_state_indices=Given([[5, 1], [0, 0], [2, 4], [3, 3], [-1, 1], [6, 9]])
        ),
        drafts(x=T(6, 40), query_start_loc=None, num_accepted_tokens=None),
        decode(8, 3, bias=None),
    )
    refused = (
        Refused(ValueError, "`x` must have rank 2", **drafts(x=T(6, 40, 3))),
        Refused(
            ValueError,
            "a sequence must have at most 4 tokens",
            **drafts(x=T(6, 40, 5), query_start_loc=None),
        ),
        Refused(
            ValueError,
            "`num_accepted_tokens` must have shape (6,)",
            **drafts(num_accepted_tokens=Given([1])),
        ),
        Refused(
            ValueError,
            "`conv_state` must have 3 columns without `conv_state_indices`",
            **decode(8, 4, conv_state=T(N, 8, 4)),
        ),
    )

    def test_refuses_bad_indexes(self, cpu_op):
        for error, message, changes in [
            (
                IndexError,
                "`conv_state_indices` must hold indexes below 7",
                dict(conv_state_indices=Given([5, 0, 2, 3, 7, 6])),
            ),
            (
                IndexError,
                "`num_accepted_tokens` must hold indexes",
                dict(num_accepted_tokens=Given([5, 1, 1, 1, 1, 1])),
            ),
            (
                IndexError,
                "`query_start_loc` must hold indexes",
                dict(query_start_loc=Given([0, 4, 5, 7, 7, 8, 12])),
            ),
            (
                ValueError,
                "must never fall, got 5 and then 4",
                dict(query_start_loc=Given([0, 4, 5, 4, 7, 8, 9])),
            ),
            (
                ValueError,
                "must give lengths of at most 4",
                dict(query_start_loc=Given([0, 5, 5, 7, 7, 8, 9])),
            ),
            (
                ValueError,
                "got 0 for sequences 1 and 4; if that slot marks padding",
                dict(conv_state_indices=Given([5, 0, 2, 3, 0, 6]), null_block_id=None),
            ),
        ]:
            cpu_op.assert_refused(error, message, cpu_op.values(drafts(**changes)))
