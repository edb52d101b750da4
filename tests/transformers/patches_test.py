"""Tests that hooks, patches and torch's transforms hold in a swapped model."""

import functools
import inspect

import pytest
import torch
import transformers
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from transformers.models.llama import modeling_llama

from infini.ops.transformers import swap
from tests.harness import devices
from tests.transformers.models import (
    FLASH,
    LAYERS,
    TEXT,
    THEIRS,
    TOKENS,
    close,
    logits,
    on_each_device,
    pair,
    tiny,
)


def _with_a_tangent(model):
    x = model.requires_grad_(False).model.embed_tokens(TOKENS)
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
    return model(TOKENS, position_ids=torch.tensor([[3]])).logits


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
    stored = torch.ones(*TOKENS.shape, 96)
    model.model.layers[0].self_attn.q_proj.register_forward_hook(lambda *_: stored)
    return logits(model), logits(model)


def _with_other_sines(model):
    x = model.model.embed_tokens(TOKENS)
    cos, sin = model.model.rotary_emb(x, torch.arange(5)[None])
    attention, mask = model.model.layers[0].self_attn, torch.zeros(1, 1, 5, 5)
    return [attention(x, (cos, s), mask)[0] for s in (sin, -sin)]


def _with_a_hook_on_the_weights(model):
    seen = []
    attention = model.model.layers[0].self_attn
    attention.register_forward_hook(lambda _, x, y: seen.append(y[1]))
    logits(model, TEXT)
    return seen


def _with_a_wrapped_projection(model):
    attention = model.model.layers[0].self_attn
    attention.k_proj = torch.nn.Sequential(attention.k_proj, torch.nn.Tanh())
    return logits(model)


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
        _with_a_hook_on_the_weights,
        _with_a_wrapped_projection,
    ],
)
@torch.no_grad()
def test_unusual_uses_give_the_originals_results(use):
    original, model = (tiny(attn_implementation="eager") for _ in range(2))
    torch.testing.assert_close(use(swap(model)), use(original), atol=1e-3, rtol=1e-4)


def _hooked(layer):
    def doubled(_, args, kwargs):
        kwargs["attention_mask"] = kwargs["attention_mask"] + torch.eye(5)
        return args, kwargs

    layer.self_attn.register_forward_pre_hook(doubled, with_kwargs=True)


def _subclassed(layer):
    layer.self_attn.__class__ = type("Own", (modeling_llama.LlamaAttention,), {})


@pytest.mark.parametrize("change", [_hooked, _subclassed])
def test_eager_attention_stays_where_a_users_code_reads_its_mask(change):
    models = tiny(how=THEIRS), tiny(how=THEIRS)
    for model in models:
        change(model.model.layers[0])
    assert swap(models[0]).config._attn_implementation == "eager"
    close(*map(logits, models))


def test_a_patched_attention_gets_the_masks_of_eager(monkeypatch):
    def forward(self, hidden_states, attention_mask, **kwargs):
        return attention_mask[:, 0].softmax(2) @ hidden_states, None

    models = pair("llama")
    monkeypatch.setattr(modeling_llama.LlamaAttention, "forward", forward)
    close(*map(logits, models))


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
    "linear": (torch.nn.Linear, "forward"),
    "linear_function": (torch.nn.functional, "linear"),
}


@pytest.mark.parametrize("is_early", [True, False], ids=["before", "after"])
@pytest.mark.parametrize("patched", _PATCHED)
def test_a_patch_holds_until_it_is_undone(patched, is_early, ran):
    original, model = (tiny(attn_implementation="eager") for _ in range(2))
    owner, name = _PATCHED[patched]
    unpatched = logits(original if is_early else swap(model))
    with pytest.MonkeyPatch.context() as patches:
        patches.setattr(owner, name, _changed(getattr(owner, name)))
        expected = logits(original)
        assert (expected - unpatched).abs().max() > 0.1
        close(logits(swap(model) if is_early else model), expected)
    ran()
    close(logits(model), unpatched)
    assert ran() == LAYERS | {FLASH}


def test_a_patch_of_eager_attention_holds_if_it_came_first(monkeypatch):
    patch = _changed(modeling_llama.eager_attention_forward)
    monkeypatch.setattr(modeling_llama, "eager_attention_forward", patch)
    close(*map(logits, pair("llama")))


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


def test_an_activations_own_forward_holds():
    models = tiny(), swap(tiny())
    for model in models:
        model.model.layers[0].mlp.act_fn.forward = torch.tanh
    close(*map(logits, models))


def attention_and_inputs(model, device):
    inner = model.to(device).model
    x = inner.norm(inner.embed_tokens(TOKENS.to(device)))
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
@on_each_device
def test_a_write_to_the_angles_is_seen(write, mode, device, ran):
    def before_and_after(model):
        with mode():
            attention, x, angles, far = attention_and_inputs(model, device)
            before = attention(x, angles, None)[0]
            _WRITES[write](angles, far)
            return before, attention(x, angles, None)[0]

    original, model = (tiny().to(device) for _ in range(2))
    result = before_and_after(swap(model))
    close(result, before_and_after(original))
    assert (result[0] - result[1]).abs().max() > 0.1
    assert "RotaryEmbedding" in ran()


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
