import copy
import pickle
import weakref

import pytest
import torch
import transformers
from torch.autograd import forward_ad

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


@torch.no_grad()
def logits(model):
    return model(_TOKENS).logits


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
