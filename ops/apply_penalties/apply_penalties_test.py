import pytest
import torch

from ops.kernels.sampling.sampling_testing import column, for_each
from tests.harness import N, OperatorTest, Refused, T


def sample(vocab, prompt, output, dtype=torch.int64, **others):
    return (
        dict(
            logits=T(N, vocab),
            prompt_tokens_tensor=T(N, prompt, dtype=dtype, between=(-1, vocab + 1)),
            output_tokens_tensor=T(N, output, dtype=dtype, between=(-1, vocab + 1)),
            presence_penalties=0.5,
            frequency_penalties=0.25,
            repetition_penalties=1.5,
        )
        | others
    )


def counts(tokens, vocab):
    zeros = torch.zeros(len(tokens), vocab + 2, dtype=torch.int64)
    return zeros.scatter_add(1, tokens + 1, torch.ones_like(tokens))[:, 1:-1]


def terms(
    logits,
    prompt_tokens_tensor,
    output_tokens_tensor,
    presence_penalties,
    frequency_penalties,
    repetition_penalties,
):
    """Returns the three that add up to the result."""
    in_prompt = counts(prompt_tokens_tensor, logits.shape[1])
    in_output = counts(output_tokens_tensor, logits.shape[1])
    r = column(repetition_penalties).to(logits.dtype)
    scaled = torch.where(logits > 0, logits / r, logits * r)
    return (
        torch.where(in_prompt + in_output > 0, scaled, logits),
        torch.where(in_output > 0, -column(frequency_penalties) * in_output, -0.0),
        torch.where(in_output > 0, -column(presence_penalties), -0.0),
    )


class TestApplyPenalties(OperatorTest):
    any_rank = False
    samples = (
        sample(
            2053,
            300,
            200,
            presence_penalties=for_each(torch.float32, -2, 2),
            frequency_penalties=for_each(torch.float32, -2, 2),
            repetition_penalties=for_each(torch.float32, 0.5, 2),
        ),
        sample(7, 3, 40, torch.int32),
        sample(100, 30, 0, repetition_penalties=T(1, between=(1, 2))),
        sample(100, 0, 30, presence_penalties=0, repetition_penalties=1),
        sample(0, 2, 2),
    )
    refused = (
        Refused(
            ValueError, "`logits` must have rank 2", **sample(8, 2, 2, logits=T(8))
        ),
        Refused(
            ValueError,
            "`output_tokens_tensor` must have shape (5, 2)",
            **sample(8, 2, 2, output_tokens_tensor=T(4, 2, dtype=torch.int64)),
        ),
        Refused(
            ValueError,
            "`frequency_penalties` must be one value or have shape (5,)",
            **sample(8, 2, 2, frequency_penalties=T(4)),
        ),
    )

    @staticmethod
    def reference(**arguments):
        scaled, frequency, presence = terms(**arguments)
        return scaled + frequency + presence

    @staticmethod
    def magnitude(**arguments):
        return sum(term.abs() for term in terms(**arguments))

    def test_refuses_a_repetition_penalty_that_is_not_positive(self, cpu_op):
        values = dict(
            logits=torch.ones(2, 4), presence_penalties=0, frequency_penalties=0
        )
        values |= dict.fromkeys(
            ["prompt_tokens_tensor", "output_tokens_tensor"], torch.tensor([[1], [-1]])
        )
        for penalty in (0, -1.0, torch.tensor([torch.nan, 1])):
            cpu_op.assert_refused(
                ValueError,
                "must be positive",
                values | dict(repetition_penalties=penalty),
            )
        padded = values | dict(repetition_penalties=torch.tensor([2, 0]))
        assert cpu_op.run(padded).tolist() == [[1, 0.5, 1, 1], [1, 1, 1, 1]]

    def test_a_vocabulary_and_a_long_prompt(self, op, float_dtype):
        values = op.values(sample(128256, 30000, 3000), float_dtype, rows=3)
        values["output_tokens_tensor"][1] %= 7
        values["prompt_tokens_tensor"][2] = torch.arange(30000)
        op.check(values)

    def test_an_example(self, op):
        values = op.values(sample(5, 0, 0, repetition_penalties=2), rows=1) | dict(
            logits=torch.tensor([[4.0, -4, 4, -4, 4]]),
            prompt_tokens_tensor=torch.tensor([[0, 1, 1, 2, 5]]),
            output_tokens_tensor=torch.tensor([[2, 3, 2, -1]]),
        )
        assert op.run(values).tolist() == [[2, -8, 1, -8.75, 4]]

    @pytest.mark.parametrize("name", ["prompt_tokens_tensor", "output_tokens_tensor"])
    def test_a_token_out_of_range(self, op, name):
        values = op.values(sample(50, 9, 9))
        values[name][2, 4] = -1
        expected = op.run(values)
        for stray in (51, -2, 2**32, -(2**63)):
            values[name][2, 4] = stray
            if op.device == "cpu":
                op.assert_refused(IndexError, f"`{name}` must hold indexes", values)
            else:
                assert torch.equal(op.run(values), expected)
