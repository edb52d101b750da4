import math

import pytest
import torch

from ops.kernels.sampling.sampling_testing import assert_distributed_as, for_each
from tests.harness import Index, N, OperatorTest, Refused, T
from tests.harness.compare import assert_same_bits
from tests.harness.devices import capture

VOCABULARIES = [32064, 50257, 128256, 151936, 262144]


def sample(tokens, **others):
    return dict(logits=T(N, tokens), top_k=50, top_p=0.9, seed=1) | others


def distribution(
    logits, top_k, top_p, filter_apply_order="top_k_first", slack=0.0, **others
):
    """Returns each token's probability, by sorting."""
    x = logits.double().nan_to_num(-math.inf, math.inf, -math.inf)
    largest = x.amax(1, keepdim=True)
    descending, order = x.sort(descending=True)
    weights = torch.where(descending == largest, 1, (descending - largest).exp())
    likelier = torch.searchsorted(-descending, -descending)
    k, p = (torch.as_tensor(value).double().view(-1, 1) for value in (top_k, top_p))
    in_top_k = (likelier < k) | (k < 1)
    whole = (weights if filter_apply_order == "joint" else weights * in_top_k).sum(
        1, keepdim=True
    )
    before = (weights.cumsum(1) - weights).gather(1, likelier)
    kept = weights * (in_top_k & ((likelier == 0) | ~(before >= (p + slack) * whole)))
    return torch.zeros_like(x).scatter(1, order, kept / kept.sum(1, keepdim=True))


class TestSampling(OperatorTest):
    any_rank = False
    samples = (
        sample(
            5000,
            top_k=for_each(torch.int32, 1, 100),
            top_p=for_each(torch.float32, 0.1, 1),
            seed=for_each(torch.int64, 0, 2**62),
        ),
        sample(7, top_k=3, offset=5),
        sample(1153, filter_apply_order="joint", deterministic=False),
        sample(1, top_k=1),
        sample(
            20000,
            top_k=0,
            top_p=0.5,
            seed=T(1, dtype=torch.int64),
            offset=for_each(torch.int64, 0, 9),
        ),
        sample(9000, top_k=2000, top_p=1),
        sample(
            300,
            logits=T(3, 300),
            top_k=T(3, dtype=torch.int64, between=(1, 9)),
            indices=Index(N, below=3),
        ),
        sample(
            300,
            top_p=T(dtype=torch.float64, between=(0, 1)),
            indices=Index(11, below=2, dtype=torch.int32),
            logits=T(2, 300),
        ),
    )
    refused = (
        Refused(ValueError, "`logits` must have rank 2", **sample(8, logits=T(8))),
        Refused(ValueError, "`logits` must have 1 to 2^30 tokens", **sample(0)),
        Refused(
            ValueError,
            "`top_k` must be one value or have shape (5,)",
            **sample(8, top_k=Index(4, below=3)),
        ),
        Refused(
            ValueError,
            "`seed` must be one value or have shape (2,)",
            **sample(8, indices=Index(2, below=3), seed=Index(5, below=3)),
        ),
        Refused(
            TypeError,
            "`top_k` must have one of the dtypes",
            **sample(8, top_k=0.9, top_p=50),
        ),
        Refused(
            ValueError,
            "`filter_apply_order` must be one of",
            **sample(8, filter_apply_order="top_p_first"),
        ),
    )

    @staticmethod
    def is_batch_invariant(op, sample):
        return getattr(sample["seed"], "batched", False)

    @classmethod
    def check(cls, op, values, results, float_dtype):
        out = results["out"]
        rows = values.get(
            "indices", torch.arange(len(values["logits"]), dtype=torch.int32)
        )
        assert (out.dtype, out.shape) == (rows.dtype, rows.shape)
        assert (out >= 0).all()
        assert (distribution(**values, slack=1e-6)[rows, out] > 0).all()

    @pytest.mark.parametrize("order", ["top_k_first", "joint"])
    @pytest.mark.parametrize(
        ("top_k", "top_p"),
        [(50, 0.9), (0, 0.3), (20, 1.0), (1500, 0.7), (0, 1.0), (20, math.nan)],
    )
    def test_draws_from_the_exact_distribution(self, op, order, top_k, top_p):
        values = op.values(
            sample(4099, top_k=top_k, top_p=top_p, filter_apply_order=order),
            torch.bfloat16,
            rows=1,
        )
        values["logits"] /= 2
        tokens = op.run(values | dict(indices=torch.zeros(20000, dtype=torch.int32)))
        assert_distributed_as(tokens, distribution(**values)[0])

    @pytest.mark.parametrize("name", ["seed", "offset"])
    def test_consecutive_seeds_or_offsets_are_independent(self, op, name):
        values = op.values(sample(40, top_k=30), rows=1)
        count = 20000
        draws = dict(
            indices=torch.zeros(count, dtype=torch.int32),
            seed=torch.ones(count, dtype=torch.int64),
        )
        tokens = op.run(values | draws | {name: torch.arange(count)})
        probabilities = distribution(**values)[0]
        assert_distributed_as(
            tokens[::2] * 40 + tokens[1::2], probabilities.outer(probabilities).view(-1)
        )

    @pytest.mark.parametrize("tokens", VOCABULARIES)
    def test_vocabularies_whose_likeliest_tokens_are_neighbours(
        self, op, float_dtype, tokens
    ):
        values = op.values(sample(tokens), float_dtype, rows=1)
        values["logits"][0, -60:] = torch.linspace(15, 17, 60)
        drawn = op.run(values | dict(indices=torch.zeros(1000, dtype=torch.int32)))
        assert_distributed_as(drawn, distribution(**values)[0])

    @pytest.mark.parametrize(
        "limit", [dict(top_k=1), dict(top_p=0.0), dict(top_k=0, top_p=1e-9)]
    )
    def test_the_tightest_limits_give_the_likeliest_token(self, op, limit):
        values = op.values(sample(128256, **limit), rows=4)
        assert op.run(values).tolist() == values["logits"].argmax(1).tolist()

    def test_ties_share_the_probability(self, op):
        for fill, tie in [(-5.0, 0.0), (math.nan, -1e30), (7.0, math.inf)]:
            logits = torch.full([1, 3000], fill)
            logits[0, 5::300] = tie
            logits[0, 5] *= -1 if tie == 0 else 1
            tokens = op.run(
                dict(
                    logits=logits,
                    top_k=2,
                    top_p=0.1,
                    seed=0,
                    indices=torch.zeros(2000).int(),
                )
            )
            assert_distributed_as(tokens, (logits[0] == tie).double() / 10)

    def test_numbers_and_tensors_draw_alike(self, op):
        values = op.values(sample(500, offset=3), rows=64)
        tensors = dict(
            top_k=torch.full([64], 50),
            top_p=torch.full([64], 0.9),
            seed=torch.tensor([1]),
            offset=torch.tensor([3]),
        )
        assert_same_bits(op.run(values | tensors), op.run(values))

    def test_another_seed_or_offset_or_none_draws_anew(self, op):
        values = op.values(sample(500), rows=64)
        changes = [
            {},
            dict(seed=2),
            dict(seed=2**64 - 1),
            dict(offset=1),
            dict(seed=None),
            dict(seed=None),
        ]
        assert len(
            {tuple(op.run(values | change).tolist()) for change in changes}
        ) == len(changes)

    @pytest.mark.parametrize("seeded", [True, False])
    def test_a_graph_draws_anew(self, gpu_op, seeded):
        values = gpu_op.values(
            sample(
                500,
                seed=torch.tensor([1]) if seeded else None,
                offset=torch.tensor([0]),
            ),
            rows=64,
        )
        arguments = gpu_op.on_device(values)
        with capture() as graph:
            out = gpu_op(**arguments)
            arguments["offset"] += seeded
        draws = set()
        for offset in range(3):
            graph.replay()
            draws.add(tuple(out.tolist()))
            assert (
                torch.equal(out.cpu(), gpu_op.run(values | dict(offset=offset)))
                == seeded
            )
        assert len(draws) == 3

    @pytest.mark.parametrize("as_object", [False, True])
    def test_with_no_seed_torchs_generator_decides(self, op, as_object):
        arguments = op.on_device(op.values(sample(500, seed=None), rows=64))
        call = op.op_class(**arguments, **op.options) if as_object else op

        def draws(seed):
            torch.manual_seed(seed)
            return [tuple(call(**arguments).tolist()) for _ in range(2)]

        assert draws(1) == draws(1)
        assert len({*draws(1), *draws(2)}) == 4

    def test_with_no_seed_torchs_generator_decides_in_a_graph(self, gpu_op):
        arguments = gpu_op.on_device(gpu_op.values(sample(500, seed=None), rows=64))
        with capture() as graph:
            out = gpu_op(**arguments)

        def draws(seed):
            torch.manual_seed(seed)
            return [(graph.replay(), tuple(out.tolist()))[1] for _ in range(2)]

        assert draws(1) == draws(1)
        assert len({*draws(1), *draws(2)}) == 4

    def test_with_no_seed_numpy_arrays_draw_anew(self, cpu_op):
        logits = torch.zeros(64, 500).numpy()
        draws = {cpu_op(logits=logits, top_k=0, top_p=1).tobytes() for _ in range(2)}
        assert len(draws) == 2

    def test_check_nan(self, op):
        values = op.values(sample(100, check_nan=True))
        if op.device != "cpu":
            return op.assert_refused(
                NotImplementedError, "`check_nan` must be false", op.on_device(values)
            )
        op.check(values)
        arguments = op.with_outputs(values)
        arguments["logits"][3, 99] = math.nan
        op.assert_refused(ValueError, "must have no NaN, got one in row 3", arguments)
