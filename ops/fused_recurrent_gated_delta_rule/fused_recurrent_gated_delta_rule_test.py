import functools

import torch

from ops.kernels.recurrent.scan_testing import (
    delta_rule,
    delta_sample,
    raw_gates,
    states,
)
from ops.kernels.recurrent.sequences_testing import RecurrentTest
from tests.harness import Given, N, Refused, T
from tests.harness.devices import native_only

_SLOTS = [[1, 2, 3], [0, 0, 0], [4, -1, 5], [2, 2, 2], [6, 7, 8]]


def drafts(**others):
    return (
        delta_sample(
            (1, 9),
            2,
            6,
            24,
            7,
            initial_state=states(10, 6, 7, 24),
            cu_seqlens=Given([0, 3, 4, 7, 7, 8]),
            ssm_state_indices=Given(_SLOTS),
            num_accepted_tokens=Given([2, 1, 3, 1, 0]),
            null_block_id=0,
        )
        | others
    )


def run(part, **arguments):
    out, _, pool = delta_rule(**arguments)
    return out[part], pool[part]


class TestFusedRecurrentGatedDeltaRule(RecurrentTest):
    reference = staticmethod(functools.partial(run, 0))
    magnitude = staticmethod(functools.partial(run, 1))
    samples = (
        delta_sample(
            (N, 1),
            2,
            4,
            32,
            16,
            initial_state=T(N, 4, 16, 32),
            use_qk_l2norm_in_kernel=True,
        ),
        drafts(),
        delta_sample((N, 2), 1, 1, 3, 2, initial_state=T(N, 1, 2, 3), scale=0.5),
        delta_sample(  # Qwen3-Next.
            (3, 1),
            1,
            2,
            128,
            128,
            **raw_gates(2),
            initial_state=states(4, 2, 128, 128),
            ssm_state_indices=Given([3, -1, 0], torch.int64),
            use_qk_l2norm_in_kernel=True,
        ),
        drafts(num_accepted_tokens=None),
        drafts(
            num_accepted_tokens=None, ssm_state_indices=Given([3, 0, 1, 1, 9, 3, 77])
        ),
    )
    refused = (
        Refused(
            ValueError,
            "`inplace_final_state` must be true",
            **drafts(inplace_final_state=False),
        ),
        Refused(
            ValueError,
            "`num_accepted_tokens` needs `ssm_state_indices` with a column for each token",
            **drafts(ssm_state_indices=Given([1, 2, 3, 4, 5])),
        ),
        Refused(
            ValueError,
            "must have a state for each of 5 sequences, or come with `ssm_state_indices`",
            **drafts(ssm_state_indices=None, num_accepted_tokens=None),
        ),
    )

    @native_only
    def test_a_gpu_refuses_keys_that_its_registers_cannot_hold(self, gpu_op):
        def values(size):
            sample = delta_sample((1, 2), 1, 1, size, 3, use_qk_l2norm_in_kernel=True)
            return gpu_op.values(sample | {"initial_state": T(1, 1, 3, size)})

        gpu_op.check(values(1024))
        gpu_op.assert_refused(
            NotImplementedError, "at most 1024 columns", gpu_op.on_device(values(1025))
        )

    def test_refuses_a_slot_that_one_reads_and_another_writes(self, cpu_op):
        slots = Given([*_SLOTS[:4], [6, 1, 8]])
        sample = drafts(
            ssm_state_indices=slots, num_accepted_tokens=Given([2, 1, 3, 1, 2])
        )
        cpu_op.assert_refused(
            ValueError, "got 1 for sequences 0 and 4", cpu_op.values(sample)
        )
