"""Whole functions under torch.compile. The harness checks each operator alone."""

import dataclasses
import json
from pathlib import Path

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.testing import assert_close

import infini.ops.torch  # noqa: F401
from infini import ops
from infini.ops import _torch_fake, _torch_schema

HEADS, KV_HEADS, HEAD, HIDDEN, INNER, PAGE = 4, 2, 16, 64, 96, 4
ON_GPU = pytest.mark.skipif(
    0 not in ops.Add.active_implementation_indices("cuda")
    or not torch.cuda.is_available(),
    reason="GPU cases skipped: no GPU, or no kernels for one",
)


@pytest.fixture(autouse=True)
def fresh_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    torch.compiler.reset()
    with torch._dynamo.config.patch(error_on_recompile=True):
        yield


class DecoderLayer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        shapes = dict(
            norm=[HIDDEN],
            qkv=[(HEADS + 2 * KV_HEADS) * HEAD, HIDDEN],
            merge=[HIDDEN, HEADS * HEAD],
            gate_up=[2 * INNER, HIDDEN],
            down=[HIDDEN, INNER],
            angles=[99, HEAD],
        )
        for name, shape in shapes.items():
            self.register_parameter(name, torch.nn.Parameter(torch.randn(shape) / 4))

    def forward(self, x, residual, positions, keys, values, starts, pages):
        ops.fused_add_rms_norm(x, residual, self.norm, 1e-5)
        packed = ops.linear(x, self.qkv).unflatten(1, (-1, HEAD))
        q, k, v = packed.split([HEADS, KV_HEADS, KV_HEADS], 1)
        ops.rotary_embedding(positions, q, k, self.angles, HEAD, True)
        ops.reshape_and_cache_flash(k, v, positions, keys, values)
        seen = ops.flash_attn_varlen_func(
            q, keys, values, starts, starts, block_table=pages, causal=True
        )
        ops.add(residual, ops.linear(seen.flatten(1), self.merge), residual)
        gate_up = ops.linear(ops.rms_norm(residual, self.norm, 1e-5), self.gate_up)
        return ops.linear(ops.silu_and_mul(gate_up), self.down)


def layer_inputs(tokens, device):
    torch.manual_seed(tokens)
    inputs = [
        torch.randn(tokens, HIDDEN),
        torch.randn(tokens, HIDDEN),
        torch.arange(tokens),
        torch.zeros(tokens + 3, PAGE, KV_HEADS, HEAD),
        torch.zeros(tokens + 3, PAGE, KV_HEADS, HEAD),
        torch.tensor([0, tokens]),
        torch.arange(tokens + 1)[None].clone(),
    ]
    return [tensor.to(device) for tensor in inputs]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=ON_GPU)])
def test_a_decoder_layer_is_one_graph_for_all_sizes(device):
    layer = DecoderLayer().to(device)
    compiled = torch.compile(layer, fullgraph=True, dynamic=True)
    for tokens in (7, 16, 64, 37):
        ours, eager = layer_inputs(tokens, device), layer_inputs(tokens, device)
        assert_close([compiled(*ours), *ours], [layer(*eager), *eager], rtol=0, atol=0)


def test_in_place_operators_on_views_of_an_input():
    def function(packed, positions, angles):
        q, k = packed[:, :32], packed[:, 32:48]
        ops.rotary_embedding(positions, q, k, angles, 16, False)
        ops.relu(packed[:, 48:], packed[:, 48:])
        return ops.mul(q, 2)

    compiled = torch.compile(function, fullgraph=True, dynamic=True)
    for tokens in (5, 11):
        ours = torch.randn(tokens, 64)
        eager, others = ours.clone(), (torch.arange(tokens), torch.randn(20, 16))
        assert_close(compiled(ours, *others), function(eager, *others))
        assert_close(ours, eager)


def _rms_norm_on_keys(x, packed, weight):
    q, k, v = ops.linear(x, weight).view(-1, 8, 16).split([4, 2, 2], 1)
    ops.rms_norm(k, weight[0, :16], 1e-5, k)
    return q + 0, k + 0, v + 0


def _views_of_every_kind(x, packed, weight):
    made = x * 2
    for tensor in made, packed:
        rows, width = tensor.shape
        for view in (
            tensor[1:],
            tensor[rows // 2 :, ::2],
            tensor[:, width // 4 : width // 2],
            tensor[-1],
            tensor.T[3:],
            tensor.view(rows, 4, -1).unbind(1)[2],
        ):
            ops.add(view, 1, view)
    return made + 0


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=ON_GPU)])
@pytest.mark.parametrize("function", [_rms_norm_on_keys, _views_of_every_kind])
def test_a_written_view_keeps_its_offset(function, device):
    compiled = torch.compile(function, fullgraph=True, dynamic=True)
    weight = torch.randn(128, 32, device=device)
    for tokens, skipped in [(6, 2), (11, 3), (9, 0)]:
        x = torch.randn(tokens, 32, device=device)
        ours = torch.randn(skipped + tokens + 7, 48, device=device)
        eager = ours.clone()
        with torch._dynamo.config.patch(error_on_recompile=skipped > 0):
            result = compiled(x, ours[skipped:], weight)
        assert_close(result, function(x, eager[skipped:], weight), rtol=0, atol=0)
        assert torch.equal(ours, eager)


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: ops.relu(x[:-1], x[1:]),
        lambda x: ops.matmul(x, x, x),
        lambda x: ops.fused_add_rms_norm(x, x),
        lambda x: ops.relu(x, x[:1].expand(4, 4)),
        lambda x: torch.ops.infini.relu.out(x.T, x),
    ],
)
def test_an_overlap_that_eager_refuses_is_refused(function, mode):
    compiled = torch.compile(function, fullgraph=True, dynamic=True)
    for call in function, compiled:
        with mode(), pytest.raises(Exception, match="must not overlap"):
            call(torch.ones(4, 4))


def test_attention_over_float8_gives_its_lse_and_the_dtype_of_out():
    def call(q, starts, out):
        arguments = (q, q, q, starts, starts)
        return (
            ops.flash_attn_varlen_func(*arguments, return_softmax_lse=True),
            ops.flash_attn_varlen_func(*arguments, out=out),
        )

    q, starts = torch.randn(5, 2, 8).to(torch.float8_e4m3fn), torch.tensor([0, 2, 5])
    compiled = torch.compile(call, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(
        compiled(q, starts, torch.empty(5, 2, 8)), call(q, starts, torch.empty(5, 2, 8))
    )


def test_a_fourth_tensor_of_attention_is_read_as_in_eager():
    def function(q, k, fourth):
        return ops.scaled_dot_product_attention(q, k, k, fourth)

    q, k, square = torch.randn(2, 4, 8), torch.randn(2, 6, 8), torch.randn(2, 8, 8)
    compiled = torch.compile(function, fullgraph=True, backend="aot_eager")
    with torch._dynamo.config.patch(error_on_recompile=False):
        for fourth in torch.randn(2, 4, 6), torch.randn(2, 4, 8):
            eager = fourth.clone()
            assert_close(
                [compiled(q, k, fourth), fourth], [function(q, k, eager), eager]
            )
        with pytest.raises(TypeError, match="could be `attn_mask` or `out`"):
            compiled(q, square, fourth)
    assert torch.equal(fourth, eager)


@pytest.mark.parametrize("prepare", [lambda f, **_: f, torch.compile])
def test_attention_as_vllm_and_transformers_call_it(prepare):
    def function(q, starts):
        longest = starts.diff().max()
        lengths = (starts, starts, longest, longest)
        return (
            ops.flash_attn_varlen_func(q, q, q, *lengths, window_size=None),
            ops.flash_attn_varlen_func(q, q, q, *lengths, 0.0, 0.5),
            ops.flash_attn_with_kvcache(q[None], q[None], q[None], window_size=None),
        )

    q, starts = torch.randn(5, 2, 8), torch.tensor([0, 2, 5])
    expected = (
        ops.flash_attn_varlen_func(q, q, q, starts, starts),
        ops.flash_attn_varlen_func(q, q, q, starts, starts, softmax_scale=0.5),
        ops.flash_attn_with_kvcache(q[None], q[None], q[None]),
    )
    results = prepare(function, fullgraph=True, backend="aot_eager")(q, starts)
    assert_close(results, expected, rtol=0, atol=0)


def test_sizes_that_are_equal_only_in_the_example():
    def function(a, b):
        return ops.cat([ops.matmul(a, b), ops.silu_and_mul(a)], -1).flatten()

    compiled = torch.compile(
        function, fullgraph=True, dynamic=True, backend="aot_eager"
    )
    with torch.fx.experimental._config.patch(use_duck_shape=False):
        for batch, rows, inner, columns in [(4, 4, 4, 4), (3, 5, 6, 7)]:
            a, b = torch.randn(batch, rows, inner), torch.randn(batch, inner, columns)
            assert_close(compiled(a, b), function(a, b))


def test_a_size_that_depends_on_data():
    def function(x):
        return ops.silu_and_mul(x[x[:, 0] > 0])

    x = torch.randn(20, 8)
    compiled = torch.compile(function, fullgraph=True, backend="aot_eager")
    assert_close(compiled(x), function(x))


def test_optional_outputs_and_the_implementation():
    def function(q, cache, lse):
        return ops.flash_attn_with_kvcache(
            q, cache, cache, cache_seqlens=3, softmax_lse=lse, implementation_index=8
        )

    q, cache = torch.randn(2, 1, 2, 8), torch.randn(2, 5, 2, 8)
    compiled = torch.compile(function, fullgraph=True, backend="aot_eager")
    lse = torch.empty(2, 2, 1)
    results = compiled(q, cache, lse)
    assert results[1] is lse
    assert_close(results, function(q, cache, lse.clone()), rtol=0, atol=0)


def test_what_a_graph_cannot_hold_runs_outside_it():
    config = ops.MatmulConfig(allow_tf32=True)
    x = torch.randn(3, 3)
    compiled = torch.compile(
        lambda x: ops.matmul(x, x, config=config) + 1, backend="eager"
    )
    assert_close(compiled(x), x @ x + 1)
    with pytest.raises(TypeError, match="relu: has no parameter `dim`"):
        torch.compile(lambda x: ops.relu(x, dim=0), backend="eager")(x)


@pytest.mark.parametrize(
    ("out", "error"),
    [
        (torch.zeros(3, 4, dtype=torch.int32), TypeError),
        (torch.zeros(2, 3, 4), ValueError),
    ],
)
def test_one_of_two_outputs_is_checked(out, error):
    def function(x):
        return ops.add_rms_norm(x, x, x[0], 1e-5, out=out)

    with pytest.raises(error, match="add_rms_norm: `out` must have"):
        torch.compile(function, backend="eager")(torch.randn(3, 4))
    assert not out.any()


def test_the_checks_run_while_compiling():
    compiled = torch.compile(
        lambda x: ops.silu_and_mul(x), fullgraph=True, backend="eager"
    )
    with pytest.raises(Exception, match="silu_and_mul: `input` must have an even"):
        compiled(torch.randn(2, 5))


def test_a_pure_overload_refuses_to_change_its_input():
    with pytest.raises(ValueError, match="`max_norm` must be None"):
        torch.ops.infini.embedding.pure(torch.tensor([0]), torch.ones(2, 2), None, 1.0)


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (
            lambda x, w: ops.conv2d(x, w, stride=(3, 2), padding=1),
            [[(2, 3, h, w), (4, 3, 5, 5)] for h, w in [(20, 17), (21, 18), (22, 30)]],
        ),
        (
            lambda x, w: ops.conv1d(x, w, padding="same"),
            [[(2, 3, length), (4, 3, 5)] for length in (20, 31)],
        ),
        (
            lambda x, w: ops.convolution(x, w, stride=3, transposed=True),
            [[(2, 3, length), (3, 4, 5)] for length in (20, 31)],
        ),
        (
            lambda x: ops.moe_align_block_size((x > 0).int(), None, 8, 16)[1],
            [[(tokens, k)] for tokens, k in [(5, 3), (6, 3), (40, 3), (9, 4)]],
        ),
        (
            lambda x: ops.get_cutlass_moe_mm_data((x > 0).int(), 8, 16, 16)[3],
            [[(tokens, k)] for tokens, k in [(5, 3), (9, 4), (2, 7)]],
        ),
        (
            lambda x, w: ops.conv1d(x, w, stride=2, dilation=3),
            [[(2, 3, length), (4, 3, taps)] for length, taps in [(20, 5), (31, 6)]],
        ),
    ],
)
def test_sizes_that_are_rounded_or_multiplied(function, shapes):
    def with_its_shape(*inputs):
        result = function(*inputs)
        return result, result.new_zeros(result.shape)

    compiled = torch.compile(
        with_its_shape, fullgraph=True, dynamic=True, backend="aot_eager"
    )
    for sizes in shapes:
        inputs = [torch.randn(size) for size in sizes]
        assert_close(compiled(*inputs), with_its_shape(*inputs))


def trace_silu_and_mul(shapes, rows_depend_on_data=False):
    """Returns a fake input and its result, as if the schema's body were `shapes`."""
    path = Path(ops.__file__).parent / "_torch" / "silu_and_mul_torch.json"
    schema = _torch_schema.Schema(**json.loads(path.read_text()))
    overload = _torch_schema.Overload(dataclasses.replace(schema, shapes=shapes), "")
    x = torch.ones(5, 8)
    with FakeTensorMode(shape_env=ShapeEnv()) as mode:
        x = mode.from_tensor(x)
        x = x[x[:, 0] > 0] if rows_depend_on_data else x
        return x, _torch_fake.run(overload, x)


def test_a_schema_with_no_shapes_ties_the_graph_to_its_example():
    x, result = trace_silu_and_mul(None)
    assert result.shape == (5, 4)
    assert [size.node.expr for size in x.shape] == [5, 8]
    with pytest.raises(NotImplementedError, match="must state its outputs' shapes"):
        trace_silu_and_mul(None, rows_depend_on_data=True)


def test_a_shape_that_the_checks_contradict_is_refused():
    with pytest.raises(RuntimeError, match=r"shape \(5, 8\), and the checks \(5, 4\)"):
        trace_silu_and_mul("out.shape = input.shape")
