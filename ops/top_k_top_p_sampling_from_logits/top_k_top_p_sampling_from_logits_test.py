import math

import pytest
import torch

from ops.kernels.sampling.sampling_testing import (
    assert_distributed_as,
    column,
    for_each,
)
from tests.harness import Index, N, OperatorTest, Refused, T
from tests.harness.compare import assert_same_bits
from tests.harness.devices import capture
from tests.harness.subject import each_tensor, tensor_names

VOCABULARIES = [32064, 50257, 128256, 151936, 262144]


def sample(tokens, **others):
    return dict(logits=T(N, tokens), top_k=50, top_p=0.9, seed=1) | others


def below_largest(logits):
    x = logits.double().nan_to_num(-math.inf, math.inf, -math.inf)
    largest = x.amax(1, keepdim=True)
    return x, torch.where(x == largest, 0, x - largest)


def distribution(
    logits,
    top_k,
    top_p,
    filter_apply_order="top_k_first",
    temperature=1,
    min_p=0,
    slack=0.0,
    **others,
):
    """Returns each token's probability, by sorting."""
    k, p, t, min_p = (column(x).double() for x in (top_k, top_p, temperature, min_p))
    x, exponents = below_largest(logits)
    descending, order = x.sort(descending=True, stable=True)
    weights = (exponents.gather(1, order) / torch.where(t > 0, t, 1)).exp()
    likelier = torch.searchsorted(-descending, -descending)
    is_allowed = (t > 0) | (torch.arange(x.shape[1]) == 0)
    is_allowed = is_allowed & ((likelier < k) | (k < 1))
    is_allowed &= weights >= min_p * (1 - 10 * slack)
    whole = (weights if filter_apply_order == "joint" else weights * is_allowed).sum(
        1, keepdim=True
    )
    before = (weights.cumsum(1) - weights).gather(1, likelier)
    kept = weights * (is_allowed & ((likelier == 0) | ~(before >= (p + slack) * whole)))
    return torch.zeros_like(x).scatter(1, order, kept / kept.sum(1, keepdim=True))


def mixed_settings(shift):
    """Eight requests, no two alike."""
    settings = dict(
        temperature=[0, 1, 0.5, 1.5, 0.7, 0, 1, 2],
        top_k=[5, 0, 0, 40, 0, 0, 1, 5000],
        top_p=[0.5, 1, 0.8, 1, 0.95, 1, 0.9, 0.3],
        min_p=[0.5, 0, 0, 0, 0.05, 0, 0, 0.001],
    )
    return {name: torch.tensor(x).roll(shift) for name, x in settings.items()}


class TestSampling(OperatorTest):
    any_rank = False
    samples = (
        sample(
            5000,
            top_k=for_each(torch.int32, 1, 100),
            top_p=for_each(torch.float32, 0.1, 1),
            seed=for_each(torch.int64, 0, 2**62),
        ),
        sample(
            600,
            temperature=for_each(torch.float32, 0, 2),
            min_p=for_each(torch.float32, 0, 0.1),
            seed=for_each(torch.int64, 0, 2**62),
            return_logprobs=True,
            num_logprobs=5,
        ),
        sample(7, top_k=3, offset=5),
        sample(70, temperature=for_each(torch.int32, 0, 2), return_logprobs=True),
        sample(1153, filter_apply_order="joint", deterministic=False),
        sample(1, top_k=1),
        sample(
            20000,
            top_k=0,
            top_p=0.5,
            temperature=0.8,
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
            return_logprobs=True,
            num_logprobs=300,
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
        *(
            Refused(ValueError, message, **sample(8, **wrong))
            for message, wrong in [
                ("`temperature` must be 0 or more, got -1", dict(temperature=-1)),
                ("`temperature` must be 0 or more", dict(temperature=math.nan)),
                ("`temperature` must be one value or", dict(temperature=T(4))),
                ("`min_p` must be from 0 to 1, got 1.5", dict(min_p=1.5)),
                ("`min_p` must be one value or", dict(min_p=T(4))),
                ("`num_logprobs` needs `return_logprobs`", dict(num_logprobs=2)),
                (
                    "`num_logprobs` must be from 0 to 8, got 9",
                    dict(num_logprobs=9, return_logprobs=True),
                ),
            ]
        ),
    )

    @staticmethod
    def has_separate_rows(op, sample):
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
        if not values.get("return_logprobs"):
            return
        x, exponents = (whole[rows] for whole in below_largest(values["logits"]))
        top = x.argsort(descending=True, stable=True)[
            :, : values.get("num_logprobs", 0)
        ]
        ids = torch.cat([out[:, None], top.to(out.dtype)], 1)
        assert_same_bits(results["logprob_token_ids"], ids)
        expected = exponents.log_softmax(1).gather(1, ids.long()).float()
        torch.testing.assert_close(results["logprobs"], expected, rtol=1e-6, atol=2e-6)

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

    @pytest.mark.parametrize("order", ["top_k_first", "joint"])
    @pytest.mark.parametrize(
        ("temperature", "min_p", "top_k", "top_p"),
        [(0.6, 0, 0, 1), (2, 0, 0, 0.2), (1, 0.1, 0, 0.9), (1.7, 0.02, 30, 0.3)],
    )
    def test_temperature_and_min_p_come_first(
        self, op, order, temperature, min_p, top_k, top_p
    ):
        settings = dict(temperature=temperature, min_p=min_p, filter_apply_order=order)
        values = op.values(sample(20011, top_k=top_k, top_p=top_p, **settings), rows=1)
        tokens = op.run(values | dict(indices=torch.zeros(4000, dtype=torch.int32)))
        assert_distributed_as(tokens, distribution(**values)[0])

    def test_settings_that_are_off_change_no_token(self, op, float_dtype):
        values = op.values(sample(17000, top_k=0), float_dtype, rows=32)
        off = dict(temperature=1, min_p=0, return_logprobs=True)
        assert_same_bits(op.results(values | off)["out"], op.run(values))

    def test_a_temperature_of_0_takes_the_first_likeliest_token(self, op, float_dtype):
        logits = torch.full([4, 151936], -1.0, dtype=float_dtype)
        places = [0, 1023, 70001, 151935]
        for row, place in zip(logits, places, strict=True):
            row[:place:7], row[place::5000] = math.nan, 2
        assert op.run(sample(0, logits=logits, temperature=0)).tolist() == places

    def test_the_most_extreme_temperatures(self, op):
        logits = torch.tensor([[1, -math.inf, 3, 2, 3]])
        draws = sample(0, logits=logits, top_p=1, indices=torch.zeros(2000).int())
        for temperature, shares in [
            (1e-44, [0, 0, 2, 0, 2]),
            (math.inf, [1, 0, 1, 1, 1]),
        ]:
            tokens = op.run(draws | dict(temperature=temperature))
            assert_distributed_as(tokens, torch.tensor(shares).double() / 4)

    def test_a_gpu_reads_a_tensors_bad_settings_as_the_nearest(self, gpu_op):
        values = gpu_op.values(sample(500, top_p=1), rows=4)
        bad, good = (
            gpu_op.run(
                values | dict(temperature=torch.tensor(t), min_p=torch.tensor(m))
            )
            for t, m in [
                ([-1, math.nan, 9, 9], [0, 0, 2, math.nan]),
                ([0, 0, 9, 9], [0, 0, 1, 0]),
            ]
        )
        assert_same_bits(bad, good)

    @pytest.mark.parametrize("count", [0, 20, 1024])
    def test_the_logprobs_of_a_vocabulary(self, op, float_dtype, count):
        logprobs = dict(return_logprobs=True, num_logprobs=count)
        values = op.values(sample(128256, temperature=0.7, **logprobs), float_dtype)
        logits = values["logits"]
        logits[1, 9:], logits[2], logits[3, 77::50000] = -math.inf, math.nan, math.inf
        op.check(values)

    def test_a_row_out_of_range_has_no_logprobs(self, gpu_op):
        values = sample(0, logits=torch.randn(2, 9), indices=torch.tensor([2, -1]))
        values |= dict(return_logprobs=True, num_logprobs=3)
        assert not any(map(torch.any, gpu_op.run_guarded(values).values()))

    def test_each_row_has_its_own_settings(self, op, float_dtype):
        values = op.values(sample(32000), float_dtype, rows=8) | mixed_settings(0)
        tokens = op.run(values | dict(indices=torch.arange(8).repeat(300)))
        for row, probabilities in enumerate(distribution(**values)):
            assert_distributed_as(tokens[row::8], probabilities)

    def test_one_graph_serves_any_mix_of_settings(self, gpu_op):
        def batch(step):
            logprobs = dict(return_logprobs=True, num_logprobs=3)
            values = gpu_op.values(sample(128256, **logprobs), rows=8, seed=step)
            return values | mixed_settings(step) | dict(seed=torch.arange(8) + 8 * step)

        arguments = gpu_op.on_device(batch(0))
        with capture() as graph:
            results = gpu_op.invoke(arguments)
        for values in map(batch, (1, 2, 5)):
            tensors = {name: values[name] for name in tensor_names(values)}
            for name, tensor in tensors.items():
                arguments[name].copy_(tensor)
            graph.replay()
            gpu_op.check(values, each_tensor(torch.Tensor.cpu, results))
            for row in range(8):
                # A seed for each row draws as one number does for a batch of one.
                numbers = {k: v[row].item() for k, v in tensors.items() if v.dim() == 1}
                alone = values | numbers | dict(logits=values["logits"][row, None])
                assert gpu_op.results(alone)["out"].item() == results["out"][row]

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

    @pytest.mark.parametrize("top_k", [0, 50])
    def test_masked_and_flat_vocabularies(self, op, top_k):
        logits = torch.full([3, 70000], -math.inf)
        logits[0, [3, 40000, 69999]] = torch.tensor([1.0, 2, 1.5])
        logits[1, ::9] = 0
        logits[2] = torch.linspace(0, 0.1, 70000)
        values = sample(0, logits=logits, top_k=top_k, top_p=0.7)
        tokens = op.run(values | dict(indices=torch.arange(3).repeat(500)))
        for row, probabilities in enumerate(distribution(**values)):
            assert probabilities[tokens[row::3]].all()
            assert_distributed_as(
                tokens[row::3] // 7000, probabilities.view(10, -1).sum(1)
            )

    def test_a_row_of_millions(self, op):
        logits = torch.full([1, 2**21 + 5], -math.inf)
        logits[0, [8, 2**20 + 8, 2**21 + 4]] = 0
        values = sample(0, logits=logits, top_k=0, indices=torch.zeros(60).int())
        assert op.run(values).unique().tolist() == [8, 2**20 + 8, 2**21 + 4]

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
