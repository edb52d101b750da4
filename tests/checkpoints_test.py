"""From each format's tensors to a layer's result, beside the formats' own libraries."""

import json
from pathlib import Path

import gguf
import pytest
import torch
import transformers
from transformers.integrations import finegrained_fp8, mxfp4

from infini import ops
from ops.kernels.packed_weight import formats_testing as formats
from tests.harness import T
from tests.harness.compare import assert_same_bits
from tests.harness.devices import GPU, NEEDS_GPU

DEVICES = ["cpu", pytest.param(GPU, marks=NEEDS_GPU)]
_N, _K = 160, 768
CHECKPOINTS = {
    "awq": formats.awq(_N, _K),
    "gptq": formats.gptq(_N, _K, 64, reordered=True),
    "gptq, 8 bits": formats.gptq(_N, _K, bits=8),
    "compressed-tensors": formats.compressed_tensors(_N + 1, _K, 32),
    "fp8": formats.fp8(_N, _K),
    "mxfp4": formats.mxfp4(_N, _K),
    "nvfp4": formats.nvfp4(_N, _K),
    **{format: formats.gguf(format, _N, _K) for format in formats.GGUF_BLOCKS},
}

# What the library in each name made of the weights that the test below expects.
_WRITTEN = json.loads(Path(__file__).with_name("checkpoints.json").read_text())


@pytest.fixture(autouse=True)
def seeded():
    """The bounds are for typical inputs, and a rare row cancels by far more."""
    torch.manual_seed(0)


def made(sample, device="cpu"):
    generator = torch.Generator().manual_seed(0)
    return {
        name: spec.values(torch.float16, 0, generator).to(device)
        if isinstance(spec, T)
        else spec
        for name, spec in sample.items()
    }


def words(text):
    return torch.tensor([int(word, 16) for word in text.split()]).int()


def relative_error(result, expected):
    return (
        (result.cpu().double() - expected).norm(dim=-1) / expected.norm(dim=-1)
    ).max()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", CHECKPOINTS)
def test_a_layer(name, device):
    weights = formats.weights_of(**made(CHECKPOINTS[name]))
    packed = ops.pack_weight(**made(CHECKPOINTS[name], device))
    assert torch.equal(ops.dequantize(packed).cpu(), weights)
    assert_same_bits(packed, ops.pack_weight(**made(CHECKPOINTS[name])))
    # In bfloat16 the weights and the result are rounded. In float32 the CPU moves each
    # input by up to 2^-15 of the largest, which is within four deviations.
    for dtype, bound in [(torch.bfloat16, 2 * 2**-8), (torch.float32, 4 * 2**-15)]:
        for tokens in [1, 20, 300]:
            x = torch.randn(tokens, _K).to(dtype)
            result = ops.quantized_linear(x.to(device), packed)
            assert relative_error(result, x.double() @ weights.double().T) < bound


def test_the_words_that_each_packer_writes():
    """AutoAWQ 0.2.9, AutoGPTQ 0.7.1 and compressed-tensors 0.21 made them of `expected`."""
    n, k = torch.arange(8)[:, None], torch.arange(8)
    scales = (n + 1) / 8
    expected = ((3 * n + 5 * k + n * k) % 16 - (n + 3)) * scales
    columns = words(
        "5f932c60 1919d5d5 d39f8e4a 9d1537bf 579be024 11119999 db97420e 951dfb73"
    )
    rows = words(
        "3e94fa50 d71b5f93 7092b4d6 19191919 b2907e5c 5b17d39f f49e38d2 9d159d15"
    )
    for packed in [
        ops.pack_weight(
            "awq",
            qweight=columns[:, None],
            qzeros=words("a8649753")[None],
            scales=scales.T,
        ),
        ops.pack_weight(
            "gptq", qweight=rows[None], qzeros=words("98765432")[None], scales=scales.T
        ),
        ops.pack_weight(
            "compressed-tensors",
            weight_packed=rows[:, None],
            weight_zero_point=words("a9876543")[None],
            weight_scale=scales,
            weight_shape=torch.tensor([8, 8]),
        ),
    ]:
        assert torch.equal(ops.dequantize(packed), expected)


@pytest.mark.parametrize("name", _WRITTEN)
def test_the_groups_that_each_packer_writes(name):
    def tensor(text):
        dtype, shape, digits = text.split()
        values = torch.frombuffer(
            bytearray.fromhex(digits), dtype=getattr(torch, dtype)
        )
        return values.view([int(size) for size in shape.split("x")])

    texts = dict(_WRITTEN[name])
    packed = ops.pack_weight(
        texts.pop("format"), **{n: tensor(texts[n]) for n in texts}
    )
    levels = 256 if "8 bits" in name else 16
    n, k = torch.arange(8)[:, None], torch.arange(64)
    group = (5 * k % 64 if "reordered" in name else k) // 32
    codes, zeros = (
        (37 * n + 11 * k + n * k) % levels,
        (29 * n + 7 * group) % (levels - 1) + 1,
    )
    assert torch.equal(
        ops.dequantize(packed), (codes - zeros) * (n + 1 + 8 * group) / 8
    )


@pytest.mark.parametrize(
    ("codes", "scale", "whole", "factor"),
    [
        ("weight_packed", 12.0, dict(weight_global_scale=torch.tensor([4.0])), 3),
        ("weight", 448.0, dict(weight_scale_2=torch.tensor(2.0**-7)), 3.5),
    ],
    ids=["compressed-tensors 0.21", "ModelOpt 0.49"],
)
def test_the_bytes_that_each_library_writes_for_nvfp4(codes, scale, whole, factor):
    packed = ops.pack_weight(
        "nvfp4",
        weight_scale=torch.tensor([[scale]]).to(torch.float8_e4m3fn),
        **{codes: torch.tensor([list(bytes.fromhex("10325476efcdab29"))]).byte()},
        **whole,
    )
    numbers = [0, 0.5, 1, 1.5, 2, 3, 4, 6, -6, -4, -3, -2, -1.5, -1, -0.5, 1]
    assert ops.dequantize(packed).tolist() == [[factor * number for number in numbers]]


@pytest.mark.parametrize("format", ["q4_0", "q5_0", "q8_0"])
def test_the_arrays_that_gguf_writes(format):
    kind = gguf.GGMLQuantizationType[format.upper()]
    blocks = gguf.quantize(torch.randn(48, 96).numpy(), kind)
    blocks.flags.writeable = False  # As a mapped file is.
    weights = ops.dequantize(ops.pack_weight(format, blocks=blocks))
    assert (weights == gguf.dequantize(blocks, kind)).all()


def test_block_float8_beside_transformers():
    tensors = made(formats.fp8(256, 384))
    expected = finegrained_fp8.Fp8Dequantize(None)._dequantize_one(
        tensors["weight"], tensors["weight_scale_inv"], torch.float32
    )
    assert torch.equal(ops.dequantize(ops.pack_weight(**tensors)), expected)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("tokens", [1, 50])
def test_the_experts_of_gpt_oss_beside_transformers(device, tokens):
    count, hidden, inner = 6, 96, 160
    config = transformers.GptOssConfig(
        hidden_size=hidden, intermediate_size=inner, num_local_experts=count
    )
    theirs = transformers.models.gpt_oss.modeling_gpt_oss.GptOssExperts(config)
    theirs.requires_grad_(False)
    ours = {}
    for own, name, shape in [
        ("w1", "gate_up_proj", (2 * inner, hidden)),
        ("w2", "down_proj", (hidden, inner)),
    ]:
        tensors = made(formats.mxfp4(*shape, stack=[count]), device)
        plain = mxfp4.convert_moe_packed_tensors(tensors["blocks"], tensors["scales"])
        getattr(theirs, name).copy_(plain)
        bias = torch.randn(count, shape[0]).bfloat16()
        getattr(theirs, f"{name}_bias").copy_(bias)
        ours |= {own: ops.pack_weight(**tensors), f"{own}_bias": bias.to(device)}
    x = (4 * torch.randn(tokens, hidden)).bfloat16()
    weights, ids = torch.randn(tokens, count).softmax(1).topk(2)
    result = ops.fused_experts(
        x.to(device),
        topk_weights=weights.to(device),
        topk_ids=ids.to(device),
        activation="swigluoai",
        **ours,
    )
    assert relative_error(result, theirs(x.float(), ids, weights).double()) < 2**-7


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_the_error_of_float8_inputs(device, dtype):
    """The identity shows each input as it was quantized."""
    identity = torch.eye(256, device=device).to(torch.float8_e4m3fn)
    one = torch.ones((), device=device)
    weight = ops.pack_weight("fp8", weight=identity, weight_scale=one)
    x = torch.randn(200, 256, device=device).to(dtype)
    x[0], x[1, 5] = 0, 1000
    result = ops.quantized_linear(x, weight, allow_float8=True).double()
    sizes = x.double().abs()
    error = (2.0**-4 + 2.0**-7) * sizes + 2.0**-10 / 448 * sizes.amax(1, keepdim=True)
    assert ((result - x).abs() <= error).all()
