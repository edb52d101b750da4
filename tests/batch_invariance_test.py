"""With the switch on, a token's bits do not depend on how it came to be computed.

Each operator's own test covers the other rows of its batch.
"""

import itertools

import pytest
import torch

from infini import ops
from tests.harness import devices
from tests.harness.compare import assert_same_bits
from tests.harness.promises_batch import batch_invariance

TOKENS = 1700
# Where chunks end: single tokens, drafts and long chunks, on both sides of the kernels'
# blocks and splits.
CUTS = {
    "long_chunks": [0, 501, 1301, TOKENS],
    "decodes": [
        0,
        1,
        2,
        95,
        96,
        97,
        100,
        767,
        768,
        769,
        770,
        1023,
        1025,
        1535,
        1540,
        1699,
        TOKENS,
    ],
}
BF16, E4M3 = torch.bfloat16, torch.float8_e4m3fn
LAYERS = {
    "plain": dict(),
    "float16": dict(dtype=torch.float16),
    "float32": dict(dtype=torch.float32),
    "float8_cache": dict(cache_dtype=E4M3, v_descale=torch.tensor(0.3)),
    "window": dict(window_size=(127, 0)),
    "wide_window": dict(window_size=(900, 0)),
    # A GPU's block then takes all of a tile's splits in the prompt, but not in a decode.
    "many_heads": dict(heads=16, size=128),
    "many_heads_of_float16": dict(heads=16, dtype=torch.float16),
    "heads_of_256": dict(heads=8, size=256, window_size=(700, 0)),
    "softcap": dict(softcap=3.0),
    "sinks": dict(s_aux=torch.tensor([0.5, 4.0, -1.0, 7.0])),
    "alibi": dict(alibi_slopes=torch.tensor([0.5, 0.1, 0.01, 0.001])),
}

each_cut = pytest.mark.parametrize("cuts", CUTS.values(), ids=CUTS)


@pytest.fixture(autouse=True)
def switched_on():
    torch.manual_seed(0)
    with batch_invariance():
        yield


@pytest.fixture(params=["cpu", pytest.param(devices.GPU, marks=devices.NEEDS_GPU)])
def device(request):
    with torch.device(request.param):
        yield request.param


def int32(*values):
    return torch.tensor(values, dtype=torch.int32)


def by_token(out, lse):
    """`lse` is float32, and so shows what the rounding of `out` hides."""
    return dict(out=out, lse=lse.T)


def tokens_of(results, begin, end):
    return {name: result[begin:end] for name, result in results.items()}


def paged(page, *caches):
    """Returns a block table of one row, and the caches in shuffled pages."""
    order = torch.randperm(-(-TOKENS // page))
    slots = (order[:, None] * page + torch.arange(page)).flatten()[:TOKENS]

    def in_pages(cache):
        shape = (len(order) * page, *cache.shape[1:])
        pages = torch.full(shape, torch.nan).index_copy(0, slots, cache.float())
        return pages.to(cache.dtype).unflatten(0, (-1, page))

    return order[None].int(), *map(in_pages, caches)


class Layer:
    """One sequence's queries, keys and values, and its attention's options."""

    def __init__(
        self,
        device,
        dtype=BF16,
        cache_dtype=None,
        tokens=TOKENS,
        heads=4,
        size=64,
        **options,
    ):
        self.q = torch.randn(tokens, heads, size).to(dtype)
        self.k, self.v = torch.randn(2, tokens, 2, size).to(cache_dtype or dtype)
        self.options = dict(causal=True, return_softmax_lse=True) | {
            name: value.to(device) if torch.is_tensor(value) else value
            for name, value in options.items()
        }

    def prefill(self, **options):
        starts = int32(0, len(self.q))
        return ops.flash_attn_varlen_func(
            self.q, self.k, self.v, starts, starts, **self.options | options
        )

    def at_once(self):
        return by_token(*self.prefill())

    def over_pages(self, page, q, starts, ends, **options):
        """The sequences of one call share their pages, and see keys up to `ends`."""
        table, k, v = paged(page, self.k, self.v)
        return ops.flash_attn_varlen_func(
            q,
            k,
            v,
            int32(*starts),
            seqused_k=int32(*ends),
            block_table=table.expand(len(ends), -1),
            **self.options | options,
        )

    def assert_decodes_equal_prefill(self, tokens):
        whole = self.at_once()
        for token in tokens:
            out, lse = ops.flash_attn_with_kvcache(
                self.q[None, token : token + 1],
                self.k[None],
                self.v[None],
                cache_seqlens=token + 1,
                **self.options,
            )
            expected = tokens_of(whole, token, token + 1)
            assert_same_bits(by_token(out[0], lse[0]), expected)


@pytest.fixture(params=LAYERS.values(), ids=LAYERS)
def layer(request, device):
    return Layer(device, **request.param)


@each_cut
@pytest.mark.parametrize("page", [16, 7])
def test_chunks_over_pages_equal_the_prompt_at_once(layer, cuts, page):
    chunks = layer.over_pages(page, layer.q, cuts, cuts[1:])
    assert_same_bits(by_token(*chunks), layer.at_once())


def test_a_tokens_decode_equals_its_prefill(layer):
    layer.assert_decodes_equal_prefill(CUTS["decodes"][:-1])


@pytest.mark.parametrize("index", [0, 1], ids=["fastest", "ampere"])
@pytest.mark.parametrize("window", [-1, 9000])
@devices.NEEDS_GPU
def test_a_long_sequences_decode_equals_its_prefill(index, window):
    """It has more splits than a cluster has blocks, and several stretches of float16."""
    if index not in ops.FlashAttnVarlenFunc.active_implementation_indices("cuda"):
        pytest.skip("this build has no such kernel")
    options = dict(window_size=(window, 0), implementation_index=index)
    with torch.device(devices.GPU):
        layer = Layer(devices.GPU, torch.float16, tokens=20000, **options)
        layer.assert_decodes_equal_prefill([8191, 8192, 12288, 17200, 19999])


@pytest.mark.parametrize("page", [16, 7])
def test_a_batch_of_paged_decodes_equals_their_prefill(layer, page):
    whole = layer.at_once()
    for count in [3, 70]:
        tokens = torch.linspace(0, TOKENS - 1, count).int()
        starts, ends = range(count + 1), (tokens + 1).tolist()
        decodes = layer.over_pages(page, layer.q[tokens], starts, ends, max_seqlen_q=1)
        expected = {name: result[tokens] for name, result in whole.items()}
        assert_same_bits(by_token(*decodes), expected)


@pytest.mark.parametrize("hint", [4, 1], ids=["hint", "low_hint"])
def test_drafts_across_a_split_equal_their_prefill(layer, hint):
    """As an engine calls it: with no `lse`, an idle seat and padding."""
    spans = [(766, 770), (0, 0), (1022, 1026), (1534, 1537), (0, 2), (1695, TOKENS)]
    tokens = torch.cat([torch.arange(*span) for span in spans])
    q = layer.q[torch.cat([tokens, tokens[:3]])]
    starts = [0, *itertools.accumulate(end - begin for begin, end in spans)]
    ends = [end for _, end in spans]
    options = dict(max_seqlen_q=hint, return_softmax_lse=False)
    drafts = layer.over_pages(16, q, starts, ends, **options)
    whole = layer.prefill(return_softmax_lse=False)
    assert_same_bits(drafts[:-3], whole[tokens])
    assert not drafts[-3:].any()


def test_a_sequence_that_is_too_long_to_spread_has_the_same_bits(device):
    """With many heads, a GPU's workspace has room for the splits of the shorter one."""
    q, cache = (
        torch.randn(16, 1, 128, 576).to(BF16),
        torch.randn(80, 64, 1, 576).to(BF16),
    )
    table, lengths = torch.randperm(80).int().expand(16, -1), int32(*[5000, 1500] * 8)
    batch, _ = ops.flash_mla_with_kvcache(q, cache, table, lengths)
    pair, _ = ops.flash_mla_with_kvcache(q[:2], cache, table[:2], lengths[:2])
    assert_same_bits(batch[:2], pair)


def assert_first_rows_equal_the_whole(dtype, n, k, **options):
    x, weight = (torch.randn(300, k) ** 3).to(dtype), torch.randn(n, k).to(dtype)
    whole = ops.linear(x, weight, **options)
    for rows in [1, 8, 9, 100, 270]:
        assert_same_bits(ops.linear(x[:rows], weight, **options), whole[:rows])


@pytest.mark.parametrize("dtype", [BF16, torch.float16], ids=str)
@pytest.mark.parametrize(("n", "k"), [(128, 2048), (504, 4104), (4104, 1032), (520, 8)])
def test_a_layers_decode_has_the_sums_of_its_prefill(device, dtype, n, k):
    assert_first_rows_equal_the_whole(dtype, n, k, out_dtype=torch.float32)


@pytest.mark.parametrize("dtype", [BF16, torch.float16], ids=str)
@pytest.mark.parametrize(("n", "k"), [(128, 2048), (496, 4104), (4112, 1032), (528, 8)])
@pytest.mark.parametrize(
    "options",
    [dict(out_dtype=torch.float32), {}, dict(activation="silu")],
    ids=["sums", "rounded", "gated"],
)
def test_a_layers_decode_equals_its_prefill(device, dtype, n, k, options):
    bias = torch.randn(n).to(dtype)
    assert_first_rows_equal_the_whole(dtype, n, k, bias=bias, **options)


@each_cut
@pytest.mark.parametrize("cache_dtype", [BF16, E4M3], ids=str)
def test_latent_attention_is_the_same_in_any_chunks(device, cuts, cache_dtype):
    q = torch.randn(1, TOKENS, 4, 576).to(BF16)
    latents = torch.randn(TOKENS, 1, 576).to(cache_dtype)

    def attend(page, begin, end):
        table, cache = paged(page, latents)
        out, lse = ops.flash_mla_with_kvcache(
            q[:, begin:end], cache, table, int32(end), causal=True
        )
        return by_token(out[0], lse[0])

    whole = attend(64, 0, TOKENS)
    for begin, end in itertools.pairwise(cuts):
        assert_same_bits(attend(16, begin, end), tokens_of(whole, begin, end))


def test_a_layers_input_may_lie_in_any_way_on_the_cpu():
    x, weight = torch.randn(3, 45, 1100), torch.randn(70, 1100)
    expected = ops.linear(x, weight)
    assert_same_bits(ops.linear(x.mT.contiguous().mT, weight), expected)
    assert_same_bits(ops.linear(x[:, :40], weight), expected[:, :40])


def test_an_operator_that_was_made_earlier_follows_the_switch(device):
    x, weight = torch.randn(40, 4096).to(BF16), torch.randn(256, 4096).to(BF16)
    options = dict(out_dtype=torch.float32, out=torch.empty(1, 256))
    ops.set_batch_invariant(False)
    linear = ops.Linear(x[:1], weight, **options)
    ops.set_batch_invariant(True)
    batch = ops.linear(x, weight, out_dtype=torch.float32)
    assert_same_bits(linear(x[:1], weight, **options), batch[:1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda x: ops.scaled_fp8_quant(x, use_per_token_if_dynamic=False),
            "one scale",
        ),
        (lambda x: ops.softmax(x, 0), "`dim` must then be the last, got 0"),
        (lambda x: ops.log_softmax(x, -2), "`dim` must then be the last, got -2"),
        (lambda x: ops.linear(x, x, implementation_index=8), "torch's kernel"),
        (lambda x: ops.cumsum(x, 1), "torch's kernel"),
    ],
)
def test_a_call_that_cannot_keep_it_is_refused_only_while_it_is_on(
    device, call, message
):
    x = torch.randn(3, 16)
    ops.set_batch_invariant(False)
    call(x)  # Its plan is cached now.
    ops.set_batch_invariant(True)
    with pytest.raises(NotImplementedError, match=f"invariance is on, and .*{message}"):
        call(x)
