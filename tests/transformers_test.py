import copy
import functools
import inspect
import os
import pickle
import weakref
from pathlib import Path

import pytest
import torch
import transformers
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from transformers.models.llama import modeling_llama

from infini import ops
from infini.ops.transformers import swap
from tests.harness import devices

_DYNAMIC = dict(rope_type="dynamic", factor=2.0, rope_theta=1e4)
_MODELS = {
    "llama": dict(mlp_bias=True, rope_parameters=_DYNAMIC, max_position_embeddings=16),
    "mistral": dict(sliding_window=12),
    "qwen2": {},
    "qwen3": dict(head_dim=32),
}
_TOKENS = torch.tensor([[0, 0, 5, 9, 2], [7, 3, 4, 8, 6]])
_OPERATORS = [ops.RmsNorm, ops.Silu, ops.RotaryEmbedding]


def tiny(family="llama", **options):
    sizes = dict(hidden_size=96, intermediate_size=136, num_hidden_layers=2)
    heads = dict(num_attention_heads=6, num_key_value_heads=2)
    config = transformers.AutoConfig.for_model(
        family, vocab_size=200, **sizes, **heads, **_MODELS.get(family, {}), **options
    )
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    for parameter in model.parameters():
        parameter.data += 0.15 * torch.randn_like(parameter)
    model.generation_config = transformers.GenerationConfig(pad_token_id=0)
    return model


def operators_in(call):
    """Returns the call's result, and those of the three operators that it ran."""
    for operator in _OPERATORS:
        operator.clear_cache()
    result = call()
    return result, [operator for operator in _OPERATORS if operator.cache_size()]


def close(result, expected):
    torch.testing.assert_close(result, expected, atol=1e-4, rtol=0)


@torch.no_grad()
def logits(model):
    return model(_TOKENS).logits


if "TRANSFORMERS_PINS" in os.environ:

    def test_the_pinned_release_is_the_one_imported():
        pins = Path(os.environ["TRANSFORMERS_PINS"]).read_text()
        assert f"transformers=={transformers.__version__};" in pins


@pytest.mark.parametrize("family", _MODELS)
@pytest.mark.parametrize("target", devices.targets("Mul", ["cpu", "cuda"]))
def test_a_padded_batch_gets_the_same_greedy_tokens(family, target):
    tokens = _TOKENS.to(target[0])

    def greedy(model):
        options = dict(attention_mask=tokens > 0, max_new_tokens=40)
        return model.to(tokens.device).generate(tokens, **options).tolist()

    swapped, used = operators_in(lambda: greedy(swap(tiny(family))))
    assert used == _OPERATORS
    # Another model of the same class stays as it was.
    assert operators_in(lambda: greedy(tiny(family))) == (swapped, [])
    assert len(set(swapped[0])) > 10


def test_it_survives_copying_converting_and_a_second_swap():
    original, model = tiny(), swap(swap(tiny()))
    assert model.state_dict().keys() == original.state_dict().keys()
    for copied in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        result, used = operators_in(lambda copied=copied: logits(copied.double()))
        assert used == _OPERATORS
        torch.testing.assert_close(result.float(), logits(original), atol=1e-4, rtol=0)


def test_gradients_are_those_of_the_original():
    models = tiny(), swap(tiny())
    for model in models:
        model(_TOKENS, labels=_TOKENS).loss.backward()
    for a, b in zip(*(model.parameters() for model in models), strict=True):
        assert torch.equal(a.grad, b.grad)


def test_it_compiles_as_one_graph():
    compiled = torch.compile(swap(tiny("qwen2")), fullgraph=True, backend="eager")
    torch.testing.assert_close(logits(compiled), logits(tiny("qwen2")))


def test_another_activation_stays():
    result, used = operators_in(lambda: logits(swap(tiny(hidden_act="gelu"))))
    assert used == [ops.RmsNorm, ops.RotaryEmbedding]
    torch.testing.assert_close(
        result, logits(tiny(hidden_act="gelu")), atol=1e-4, rtol=0
    )


def _with_a_tangent(model):
    x = model.requires_grad_(False).model.embed_tokens(_TOKENS)
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x, torch.ones_like(x))
        return forward_ad.unpack_dual(model(inputs_embeds=dual).logits).tangent


def _traced(model):
    mlp, x = model.model.layers[0].mlp.requires_grad_(False), torch.ones(2, 96)
    return torch.jit.trace(mlp, x)(2 * x)


def _recorded(model):
    x = torch.ones(2, 96)
    return make_fx(model.model.layers[0].mlp)(x)(2 * x)


def _mapped(model):
    return torch.vmap(model.model.norm)(torch.ones(2, 96))


def _with_one_position(model):
    return model(_TOKENS, position_ids=torch.tensor([[3]])).logits


def _with_an_activation_hook(model):
    model.model.layers[0].mlp.act_fn.register_forward_hook(lambda _, x, y: 0 * y)
    return logits(model)


def _with_a_hook_before_every_module(model):
    activation = model.model.layers[0].mlp.act_fn
    with torch.nn.modules.module.register_module_forward_pre_hook(
        lambda module, x: 0 * x[0] if module is activation else None
    ):
        return logits(model)


def _with_stored_queries_twice(model):
    stored = torch.ones(*_TOKENS.shape, 96)
    model.model.layers[0].self_attn.q_proj.register_forward_hook(lambda *_: stored)
    return logits(model), logits(model)


def _with_other_sines(model):
    x = model.model.embed_tokens(_TOKENS)
    cos, sin = model.model.rotary_emb(x, torch.arange(5)[None])
    return [model.model.layers[0].self_attn(x, (cos, s))[0] for s in (sin, -sin)]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    "use",
    [
        _with_a_tangent,
        _traced,
        _recorded,
        _mapped,
        _with_one_position,
        _with_an_activation_hook,
        _with_a_hook_before_every_module,
        _with_stored_queries_twice,
        _with_other_sines,
    ],
)
@torch.no_grad()
def test_unusual_uses_give_the_originals_results(use):
    original, model = (tiny(attn_implementation="eager") for _ in range(2))
    torch.testing.assert_close(use(swap(model)), use(original), atol=1e-3, rtol=1e-4)


def _changed(function):
    """Returns a patch that has the names of `function`, and another result."""

    @functools.wraps(function, updated=())
    def patch(*args, **kwargs):
        result = function(*args, **kwargs)
        if isinstance(result, tuple):
            return result[0].roll(1, -1) * torch.linspace(
                0, 1, result[0].shape[-1]
            ), result[1]
        return result.roll(1, -1)

    return patch


_PATCHED = {
    "norm": (modeling_llama.LlamaRMSNorm, "forward"),
    "mlp": (modeling_llama.LlamaMLP, "forward"),
    "attention": (modeling_llama.LlamaAttention, "forward"),
    "angles": (modeling_llama.LlamaRotaryEmbedding, "forward"),
    "activation": (transformers.activations.SiLUActivation, "forward"),
    "activation_call": (transformers.activations.SiLUActivation, "__call__"),
    "silu": (torch.nn.functional, "silu"),
    "rotate_half": (modeling_llama, "rotate_half"),
    "apply_rotary_pos_emb": (modeling_llama, "apply_rotary_pos_emb"),
    "eager_attention": (modeling_llama, "eager_attention_forward"),
}


@pytest.mark.parametrize("is_early", [True, False], ids=["before", "after"])
@pytest.mark.parametrize("patched", _PATCHED)
def test_a_patch_holds_until_it_is_undone(patched, is_early):
    original, model = (tiny(attn_implementation="eager") for _ in range(2))
    owner, name = _PATCHED[patched]
    unpatched = logits(original if is_early else swap(model))
    with pytest.MonkeyPatch.context() as patches:
        patches.setattr(owner, name, _changed(getattr(owner, name)))
        expected = logits(original)
        assert (expected - unpatched).abs().max() > 0.1
        close(logits(swap(model) if is_early else model), expected)
    result, used = operators_in(lambda: logits(model))
    close(result, unpatched)
    assert used == _OPERATORS


def test_a_patch_made_from_edited_source_holds(monkeypatch):
    model = swap(tiny())
    monkeypatch.setattr(modeling_llama, "rotate_half", modeling_llama.rotate_half)
    source = inspect.getsource(modeling_llama.rotate_half)
    assert "-x2" in source
    exec(source.replace("-x2", "x2"), vars(modeling_llama))
    close(logits(model), logits(tiny()))


def test_a_patch_may_take_other_arguments(monkeypatch):
    norm = swap(tiny()).model.norm
    monkeypatch.setattr(modeling_llama.LlamaRMSNorm, "forward", lambda _, x, y: x + y)
    assert norm(torch.ones(96), y=2).tolist() == [3] * 96


def test_a_decorated_forward_keeps_its_decorator_and_our_rotation(monkeypatch):
    forward, calls = modeling_llama.LlamaAttention.forward, 0

    @functools.wraps(forward)
    def counted(*args, step=1, **kwargs):
        nonlocal calls
        calls += step
        return forward(*args, **kwargs)

    expected = logits(tiny())
    monkeypatch.setattr(modeling_llama.LlamaAttention, "forward", counted)
    result, used = operators_in(lambda: logits(swap(tiny())))
    close(result, expected)
    assert (calls, used) == (2, _OPERATORS)


def test_an_activations_own_forward_holds():
    models = tiny(), swap(tiny())
    for model in models:
        model.model.layers[0].mlp.act_fn.forward = torch.tanh
    close(*map(logits, models))


def attention_and_inputs(model, device):
    inner = model.to(device).model
    x = inner.norm(inner.embed_tokens(_TOKENS.to(device)))
    positions = torch.arange(5, device=device)[None]
    near, far = (inner.rotary_emb(x, step * positions) for step in (1, 7))
    return inner.layers[0].self_attn, x, near, far


_WRITES = {
    "other_angles": lambda angles, far: [
        a.copy_(b) for a, b in zip(angles, far, strict=True)
    ],
    "end_of_cos": lambda angles, _: angles[0][..., 8:].zero_(),
    "end_of_sin": lambda angles, _: angles[1][..., 8:].zero_(),
    "rebound": lambda angles, far: setattr(angles[1], "data", far[1]),
    "through_data": lambda angles, far: angles[0].data.copy_(far[0]),
}


@pytest.mark.parametrize("write", _WRITES)
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("target", devices.targets("Mul", ["cpu", "cuda"]))
def test_a_write_to_the_angles_is_seen(write, mode, target):
    def before_and_after(model):
        with mode():
            attention, x, angles, far = attention_and_inputs(model, target[0])
            before = attention(x, angles, None)[0]
            _WRITES[write](angles, far)
            return before, attention(x, angles, None)[0]

    original, model = (tiny().to(target[0]) for _ in range(2))
    result, used = operators_in(lambda: before_and_after(swap(model)))
    close(result, before_and_after(original))
    assert (result[0] - result[1]).abs().max() > 0.1
    assert ops.RotaryEmbedding in used


@devices.NEEDS_GPU
@torch.no_grad()
def test_a_graph_reads_the_angles_anew():
    attention, x, angles, far = attention_and_inputs(swap(tiny()), devices.GPU)
    expected = attention(x, far, None)[0]
    attention(x, angles, None)
    with devices.capture() as graph:
        result = attention(x, angles, None)[0]
    _WRITES["other_angles"](angles, far)
    graph.replay()
    close(result, expected)


def test_deleting_the_model_frees_its_weights_at_once():
    model = swap(tiny())
    weight = weakref.ref(model.model.layers[0].mlp.up_proj.weight)
    del model
    assert weight() is None


def test_a_model_that_is_refused_stays_as_it_was():
    with pytest.raises(ValueError, match="qwen3, got GemmaForCausalLM"):
        swap(tiny("gemma"))
    model = tiny()
    model.model.norm.forward = lambda x: x
    with pytest.raises(ValueError, match="replaced the forward of LlamaRMSNorm"):
        swap(model)
    assert operators_in(lambda: logits(model))[1] == []
