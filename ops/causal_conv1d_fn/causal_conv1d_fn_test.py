import functools

import pytest
import torch

from ops.kernels.recurrent.causal_conv_testing import convolved
from ops.kernels.recurrent.sequences_testing import RecurrentTest, flags
from tests.harness import Given, N, Refused, T


def dense(channels, tokens, width, **others):
    return (
        dict(
            x=T(N, channels, tokens),
            weight=T(channels, width),
            bias=T(channels),
            conv_states=T(N, channels, width - 1),
            has_initial_state=T(N, dtype=torch.bool),
        )
        | others
    )


def packed(**others):
    """It has tokens in no sequence, an empty sequence, and two of padding."""
    return (
        dict(
            x=T(40, 90),
            weight=T(40, 4),
            conv_states=T(7, 40, 5),
            query_start_loc=Given([1, 3, 3, 70, 73, 80, 81, 88]),
            cache_indices=Given([4, 2, 2, -1, 0, 6, 1]),
            has_initial_state=flags(1, 1, 1, 1, 1, 0, 1),
            null_block_id=0,
        )
        | others
    )


def run(
    as_magnitude,
    x,
    weight,
    bias=None,
    conv_states=None,
    query_start_loc=None,
    cache_indices=None,
    has_initial_state=None,
    activation="silu",
    null_block_id=None,
):
    if has_initial_state is None:
        has_initial_state = torch.zeros(
            len(x) if x.dim() == 3 else len(query_start_loc)
        )
    out = convolved(
        x if x.dim() == 3 else x[None],
        weight,
        bias,
        conv_states,
        activation,
        as_magnitude=as_magnitude,
        has_state=has_initial_state,
        starts=query_start_loc,
        indices=cache_indices,
        null=null_block_id,
    ).view_as(x)
    return out if conv_states is None else (out, conv_states)


class TestCausalConv1dFn(RecurrentTest):
    reference = staticmethod(functools.partial(run, False))
    magnitude = staticmethod(functools.partial(run, True))
    samples = (
        dense(288, 17, 4),
        packed(),
        dense(3, 1, 2, bias=None, activation=None, has_initial_state=None),
        dense(19, 130, 7, conv_states=None, has_initial_state=None, activation="swish"),
        dense(
            64,
            2,
            4,
            weight=T(64, 4, dtype=torch.float32),
            conv_states=T(N, 64, 3, dtype=torch.float32),
        ),
        dense(8, 70, 3),
    )
    refused = (
        Refused(ValueError, "`x` must have rank 2", **packed(x=T(1, 40, 90))),
        Refused(
            ValueError, "`weight` must have shape (40, 4)", **packed(weight=T(41, 4))
        ),
        Refused(ValueError, "`weight` must have from 2 to", **packed(weight=T(40, 1))),
        Refused(ValueError, "`bias` must have shape (40,)", **packed(bias=T(4))),
        Refused(ValueError, "`activation` must be", **packed(activation="relu")),
        Refused(
            ValueError,
            "`conv_states` must have shape [slots, 40, at least 3]",
            **packed(conv_states=T(7, 40, 2)),
        ),
        Refused(
            ValueError,
            "`cache_indices` needs `conv_states`",
            **packed(conv_states=None),
        ),
        Refused(
            ValueError,
            "`cache_indices` must have a row for each of 7 sequences",
            **packed(cache_indices=Given([1, 2])),
        ),
        Refused(
            ValueError,
            "`query_start_loc` must not be empty",
            **packed(query_start_loc=Given([])),
        ),
        Refused(
            ValueError,
            "`conv_states` must have a state for each of 5 sequences",
            **dense(8, 2, 4, conv_states=T(4, 8, 3)),
        ),
    )

    @pytest.mark.parametrize("tokens", [20, 200])
    def test_in_place_with_adjacent_channels(self, op, float_dtype, tokens):
        values = op.values(dense(64, tokens, 4), float_dtype)
        arguments = op.on_device(values)
        for name in ("x", "conv_states"):
            arguments[name] = arguments[name].mT.contiguous().mT
        results = op.invoke(arguments | {"out": arguments["x"]})
        op.assert_alike(results, op.results(values))
