"""Tests what a swapped model computes, and what stays as it was."""

import copy
import pickle
import weakref

import pytest
import torch
import transformers

from infini.ops.transformers import swap
from tests.transformers.models import (
    CACHED,
    FAMILIES,
    FLASH,
    LAYERS,
    LEFT,
    MASKED,
    TEXT,
    close,
    config_of,
    generated,
    logits,
    on_each_device,
    pair,
    randomized,
    tiny,
)

_ROUTED = {"FusedExperts", "TopkSoftmax"}
_DELTA = {"CausalConv1dFn", "ChunkGatedDeltaRule", "FusedRecurrentGatedDeltaRule"}
_SWAPPED = {
    "qwen3_moe": LAYERS - {"Swiglu"} | _ROUTED,
    "gemma3_text": LAYERS - {"Swiglu"} | {"Gelu", "Mul"},
    "gpt_oss": LAYERS - {"Swiglu"} | _ROUTED,
    "deepseek_v3": LAYERS | {"FusedExperts", "GroupedTopk"},
    "qwen3_next": LAYERS | _ROUTED | _DELTA | {"RmsNormGated"},
}


@on_each_device
@pytest.mark.parametrize("name", FAMILIES)
def test_a_swapped_model_decodes_as_its_eager_self(name, device, ran):
    model, eager = pair(name, device)
    for tokens, mask, attention in [
        (TEXT, LEFT, CACHED if name == "gpt_oss" else MASKED),
        (TEXT[:1, :4], LEFT[1:, :4], FLASH),
    ]:
        expected = generated(eager, tokens, mask)
        assert not ran()
        close(generated(model, tokens, mask), expected)
        layers, names = _SWAPPED.get(name.partition("/")[0], LAYERS), ran()
        assert layers | {attention} <= names <= layers | {attention, FLASH}


@on_each_device
@pytest.mark.parametrize("name", FAMILIES)
def test_bfloat16_is_as_close_to_float32_as_in_transformers(name, device, ran):
    model, eager = (m.bfloat16() for m in pair(name, device))
    exact = logits(copy.deepcopy(eager).float(), TEXT)

    def error(rounded):
        cache = transformers.DynamicCache(config=rounded.config)
        chunks = TEXT.split([6, 1, 1, 1, 1], 1)
        result = [logits(rounded, chunk, past_key_values=cache) for chunk in chunks]
        # A rounding may change a token's experts, so the median token counts.
        return (torch.cat(result, 1) - exact).norm(dim=2).median()

    assert error(model) < 1.5 * error(eager)
    assert ran() >= _SWAPPED.get(name.partition("/")[0], LAYERS)


def test_it_swaps_the_text_model_of_gemma_3(ran):
    vision = dict(hidden_size=16, intermediate_size=16, num_hidden_layers=1)
    vision |= dict(num_attention_heads=2, image_size=8, patch_size=4)
    config = transformers.Gemma3Config(
        text_config=config_of("gemma3_text"),
        vision_config=vision,
        mm_tokens_per_image=4,
        image_token_index=1,
    )
    original = randomized(transformers.Gemma3ForConditionalGeneration(config))
    tokens = torch.tensor([[5, 1, 1, 1, 1, 9, 2, 7]])
    image = dict(
        pixel_values=torch.randn(1, 3, 8, 8), token_type_ids=(tokens == 1).int()
    )
    model = swap(copy.deepcopy(original))
    close(logits(model, tokens, **image), logits(original, tokens, **image))
    assert MASKED in ran()


@pytest.mark.parametrize("name", ["qwen3_moe", "gpt_oss"])
@torch.no_grad()
def test_the_routers_logits_are_recorded(name):
    result, expected = (m(TEXT, output_router_logits=True) for m in pair(name))
    assert len(result.router_logits) == 2
    close(result.router_logits, expected.router_logits)


def test_another_model_of_the_same_config_stays_as_it_was(ran):
    config = config_of("qwen3_moe")
    other, model = (transformers.Qwen3MoeForCausalLM(config) for _ in range(2))
    assert swap(model).config is model.model.layers[0].mlp.experts.config
    assert model.config._attn_implementation == "infini"
    logits(other)
    assert not ran()


def test_an_attention_that_the_user_chose_stays(ran):
    def silent(module, query, *args, **kwargs):
        return 0 * query.transpose(1, 2), None

    transformers.AttentionInterface.register("silent", silent)
    how = dict(attn_implementation="silent")
    close(logits(swap(tiny(how=how))), logits(tiny(how=how)))
    assert ran() == LAYERS


def test_quantized_experts_stay_as_they_are(ran):
    from transformers.integrations.finegrained_fp8 import replace_with_fp8_linear

    model = tiny("qwen3_moe", hidden_size=128, moe_intermediate_size=128)
    before = model.config._experts_implementation
    replace_with_fp8_linear(
        model, quantization_config=transformers.FineGrainedFP8Config()
    )
    assert swap(model).config._experts_implementation == before
    assert model.config._attn_implementation == "infini"


@pytest.mark.parametrize("name", ["llama", "gpt_oss"])
def test_it_survives_copying_saving_and_a_second_swap(name, ran, tmp_path):
    model, original = pair(name)
    expected = logits(original)
    torch.testing.assert_close(
        swap(model).state_dict(), original.state_dict(), atol=0, rtol=0
    )
    for copied in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        close(logits(copied), expected)
        assert ran() == _SWAPPED.get(name, LAYERS) | {FLASH}
    model.save_pretrained(tmp_path)
    assert "infini" not in (tmp_path / "config.json").read_text()
    close(logits(transformers.AutoModelForCausalLM.from_pretrained(tmp_path)), expected)
    assert not ran()


def test_the_experts_of_gpt_oss_are_laid_out_once():
    model, _ = pair("gpt_oss")
    experts = model.model.layers[0].mlp.experts
    weights = experts.gate_up_proj, experts.down_proj
    assert all(weight.mT.is_contiguous() for weight in weights)
    before = [weight.data_ptr() for weight in weights]
    logits(swap(model))
    assert [weight.data_ptr() for weight in weights] == before


@pytest.mark.parametrize("name", ["llama", "mistral", "deepseek_v3", "qwen3_next"])
def test_gradients_are_those_of_the_original(name):
    models = tiny(name), swap(tiny(name))
    for model in models:
        model.train()(TEXT, labels=TEXT).loss.backward()
    for a, b in zip(*(model.parameters() for model in models), strict=True):
        assert torch.equal(a.grad, b.grad)


@pytest.mark.parametrize("trained", ["", "sinks", "k_proj", "router", "down_proj"])
def test_training_a_part_of_gpt_oss(trained):
    gradients = []
    for model in pair("gpt_oss"):
        for name, parameter in model.named_parameters():
            parameter.requires_grad_(trained in name)
        model(TEXT, labels=TEXT).loss.backward()
        gradients.append([p.grad for p in model.parameters() if p.requires_grad])
    assert all(gradient.any() for gradient in gradients[1])
    close(*gradients)


@pytest.mark.parametrize("name", ["qwen2", "gpt_oss"])
def test_it_compiles_as_one_graph(name, ran):
    # Only for this dtype can torch trace its own grouped GEMM.
    model = swap(tiny(name)).bfloat16()
    compiled = torch.compile(model, fullgraph=True, backend="eager")
    # With gradients it runs in torch too, which other tests hold to the original.
    torch.testing.assert_close(logits(compiled, TEXT), model(TEXT).logits)
    assert not ran()


@pytest.mark.parametrize("name", ["llama", "qwen3_moe"])
def test_autocast_and_mixed_dtypes_are_left_to_torch(name, ran):
    models = swap(tiny(name)), tiny(name)
    with torch.autocast("cpu", torch.bfloat16):
        assert torch.equal(*map(logits, models))
    assert not ran()
    x = torch.randn(3, 96, dtype=torch.bfloat16)
    with torch.no_grad():
        assert torch.equal(*(model.model.norm(x) for model in models))
    assert not ran()


def test_float64_is_left_to_torch(ran):
    assert torch.equal(logits(swap(tiny()).double()), logits(tiny().double()))
    assert not ran()


def test_another_activation_stays(ran):
    close(*map(logits, pair("llama", hidden_act="gelu")))
    assert "Swiglu" not in ran()


def test_deleting_the_model_frees_its_weights_at_once():
    model = swap(tiny())
    weight = weakref.ref(model.model.layers[0].mlp.up_proj.weight)
    del model
    assert weight() is None


def test_a_model_that_is_refused_stays_as_it_was(ran):
    with pytest.raises(ValueError, match="qwen3_next, got GemmaForCausalLM"):
        swap(tiny("gemma"))
    model = tiny()
    model.model.norm.forward = lambda x: x
    with pytest.raises(ValueError, match="replaced the forward of LlamaRMSNorm"):
        swap(model)
    logits(model)
    assert not ran()
