"""Tests "infini" as an attention and as experts."""

import os
from pathlib import Path

import pytest
import torch
import transformers

from tests.transformers.models import (
    ATTENTIONS,
    CACHED,
    FAMILIES,
    FLASH,
    LEFT,
    MASKED,
    OTHERS,
    OURS,
    PACKED,
    TEXT,
    THEIRS,
    close,
    config_of,
    generated,
    logits,
    on_each_device,
    pair,
    randomized,
    tiny,
)

if "TRANSFORMERS_PINS" in os.environ:

    def test_the_pinned_release_is_the_one_imported():
        pins = Path(os.environ["TRANSFORMERS_PINS"]).read_text()
        assert f"transformers=={transformers.__version__};" in pins


@on_each_device
@pytest.mark.parametrize("name", [*FAMILIES, *OTHERS])
def test_the_interfaces_decode_a_padded_batch(name, device, ran, tmp_path):
    tiny(name).save_pretrained(tmp_path)
    auto = transformers.AutoModelForCausalLM
    model, eager = (auto.from_pretrained(tmp_path, **how) for how in (OURS, THEIRS))
    close(generated(model.to(device)), generated(eager.to(device)))
    expected = {CACHED if name in ("gpt_oss", "gemma2") else MASKED}
    has_experts = any(hasattr(module, "experts") for module in model.modules())
    if has_experts and (name != "gpt_oss" or device == "cpu"):
        expected.add("FusedExperts")
    assert ran() - {FLASH} == expected  # A window leaves the padding behind.


@on_each_device
@pytest.mark.parametrize("name", ["mistral", "gpt_oss", "gemma2", "deepseek_v3"])
@pytest.mark.parametrize("is_padded", [True, False])
def test_a_static_cache(name, is_padded, device, ran):
    options = dict(mask=LEFT | (not is_padded), cache_implementation="static")
    close(*(generated(model, **options) for model in pair(name, device)))
    assert ran() & {CACHED, MASKED}


@on_each_device
@pytest.mark.parametrize("name", ["qwen2", "gpt_oss", "deepseek_v3", "qwen3_next"])
def test_a_prompt_in_chunks(name, device, ran):
    model, eager = pair(name, device)
    cache = transformers.DynamicCache(config=model.config)
    chunks = TEXT.split([2, 3, 1, 4], 1)
    result = [logits(model, chunk, past_key_values=cache) for chunk in chunks]
    close(torch.cat(result, 1), logits(eager, TEXT))
    assert ran() & {CACHED, MASKED}


def _custom(hidden):
    visible = torch.rand(2, 1, 10, 10, generator=torch.Generator().manual_seed(0)) < 0.5
    return torch.where(visible | torch.eye(10, dtype=torch.bool), 0, hidden)


_POSITIONS = torch.tensor([[0, 1, 2, 0, 1, 2, 3, 4, 5, 6]])
_MASKS = {
    "right": dict(attention_mask=LEFT.flip(1)),
    "holes": dict(attention_mask=TEXT % 3 != 1),
    "packed": dict(position_ids=_POSITIONS, use_cache=False),
    "custom": dict(attention_mask=_custom(-torch.inf)),
    "biases": dict(attention_mask=_custom(-1.0)),
    "heads": dict(
        attention_mask=_custom(-torch.inf).repeat(3, 1, 1, 1).transpose(0, 1)
    ),
    "bidirectional": dict(is_causal=False),
}


@on_each_device
@pytest.mark.parametrize("name", ["qwen2", "gpt_oss", "gemma2"])
def test_other_masks(name, device, ran):
    model, eager = pair(name, device)
    for kind, options in _MASKS.items():
        result, expected = (logits(m, TEXT, **options) for m in (model, eager))
        kept = options["attention_mask"] if kind == "holes" else ...
        close(result[kept], expected[kept])  # Padding may see no key at all.
        # No operator takes biases, or a mask for each head, with sinks or a soft cap.
        is_ours = name == "qwen2" or kind not in ("biases", "heads")
        assert bool(ran() & ATTENTIONS) == is_ours, kind


@on_each_device
@pytest.mark.parametrize("name", ["qwen2", "gpt_oss"])
def test_decoding_after_padding_on_the_right(name, device):
    close(*(generated(model, mask=LEFT.flip(1)) for model in pair(name, device)))


@on_each_device
@pytest.mark.parametrize("name", ["qwen2", "gpt_oss", "gemma2"])
@pytest.mark.parametrize("has_gradients", [False, True])
def test_cu_seq_lens_part_the_sequences(name, has_gradients, device, ran):
    model, eager = pair(name, device)
    starts = torch.tensor([0, 3, 10], dtype=torch.int32, device=device)
    with torch.set_grad_enabled(has_gradients):
        result = model(
            TEXT[:1].to(device),
            position_ids=_POSITIONS.to(device),
            cu_seq_lens_q=starts,
            cu_seq_lens_k=starts,
        )
    expected = [logits(eager, part) for part in TEXT[:1].split([3, 7], 1)]
    close(result.logits.cpu(), torch.cat(expected, 1))
    assert bool(ran() & ATTENTIONS) != has_gradients
    with pytest.raises(ValueError, match="with a batch of one row"):
        logits(model, TEXT, cu_seq_lens_q=starts, cu_seq_lens_k=starts)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_write_to_a_mask_is_seen(mode):
    def hide_a_key(_, args, kwargs):
        mask = kwargs["attention_mask"]
        mask[..., 5] = False if mask.dtype == torch.bool else torch.finfo().min

    models = pair("gpt_oss", layer_types=["full_attention"] * 2)
    for model in models:
        layer = model.model.layers[1]
        layer.register_forward_pre_hook(hide_a_key, with_kwargs=True)
    with mode():
        close(*(logits(m, TEXT, attention_mask=LEFT)[LEFT] for m in models))


@on_each_device
@pytest.mark.parametrize(
    "name", ["mistral", "qwen3_moe", "gpt_oss", "gemma2", "phimoe"]
)
def test_continuous_batching(name, device, ran):
    model, eager = pair(name, device)
    prompts = [[5, 9, 2], [7], list(range(3, 30)), list(range(40, 51))]
    answers = model.generate_batch(
        prompts,
        transformers.GenerationConfig(max_new_tokens=8, eos_token_id=-1),
        # The long prompts come in chunks, beside the others' decodes.
        transformers.ContinuousBatchingConfig(num_blocks=16, max_batch_tokens=16),
        progress_bar=False,
    )
    assert PACKED in ran()
    for prompt, answer in zip(prompts, answers.values(), strict=True):
        tokens = answer.generated_tokens
        expected = logits(eager, torch.tensor([prompt + tokens[:-1]]))[0, -8:]
        assert tokens == expected.argmax(1).tolist()
    assert model.config._attn_implementation == "infini"


def test_an_unknown_argument_is_refused():
    model = tiny(how=OURS)
    with pytest.raises(NotImplementedError, match="the argument `position_bias`"):
        logits(model, position_bias=torch.ones(1))
    close(logits(model, position_bias=None), logits(model))


@pytest.mark.parametrize("name", ["mistral", "gpt_oss", "gemma2", "deepseek_v3"])
@pytest.mark.parametrize("length", [1, 5, 10])
@torch.no_grad()
def test_attention_weights_are_given_when_asked_for(name, length):
    options = dict(output_attentions=True, output_hidden_states=True)
    result, expected = (model(TEXT[:, :length], **options) for model in pair(name))
    assert len(result.attentions) == 2
    close(result.attentions, expected.attentions)
    close(result.hidden_states, expected.hidden_states)


def test_dropout_drops_what_eager_attention_does():
    results = []
    for model in pair("gemma2", attention_dropout=0.5):
        torch.manual_seed(1)
        results.append(logits(model.train()))
    close(*results)
    assert (results[1] - logits(model.eval())).abs().max() > 0.1


def test_a_model_without_the_interface_stays_causal():
    close(*(logits(tiny("bloom", how), TEXT) for how in (OURS, THEIRS)))


@torch.no_grad()
def test_an_encoder_attends_both_ways(ran):
    auto = transformers.AutoModel
    model, eager = (
        randomized(auto.from_config(config_of("bert"), **how)) for how in (OURS, THEIRS)
    )
    for mask in None, LEFT:
        close(model(TEXT, mask)[0], eager(TEXT, mask)[0])
        assert ran() & ATTENTIONS


class _Quantized(torch.Tensor):
    """Stands in for the weights of torchao, or a DTensor."""


def _with_a_subclass(experts):
    weight = experts.down_proj.data.as_subclass(_Quantized)
    experts.down_proj = torch.nn.Parameter(weight, requires_grad=False)


_UNSERVED = {
    "activation is unknown": lambda m: setattr(m, "act_fn", torch.nn.Tanh()),
    "gate function": lambda m: setattr(m, "_apply_gate", lambda x: x[:, ::2].tanh()),
    "quantized or sharded, as _Quantized": _with_a_subclass,
}


@pytest.mark.parametrize("cause", _UNSERVED)
def test_experts_that_we_cannot_run_are_left_with_a_warning(cause, ran):
    batched = dict(experts_implementation="batched_mm")
    model, original = (tiny("mixtral", how) for how in (OURS, batched))
    for layer in *model.model.layers, *original.model.layers:
        _UNSERVED[cause](layer.mlp.experts)
    with pytest.warns(UserWarning, match=f"leaves MixtralExperts .*{cause}"):
        close(logits(model), logits(original))
    assert "FusedExperts" not in ran()


@on_each_device
@torch.no_grad()
def test_a_shard_skips_the_experts_of_other_ranks(device, ran):
    ours, theirs = (m.model.layers[0].mlp.experts for m in pair("mixtral", device))
    ours.forward = ours.forward  # As expert parallelism wraps it.
    x, weights = torch.randn(2, 96, device=device), torch.rand(2, 2, device=device)
    ids = torch.tensor([[1, 4], [4, 3]], device=device)
    close(ours(x, ids, weights), theirs(x, ids % 4, weights * (ids < 4)))
    assert ran() == {"FusedExperts"}


@torch.no_grad()
def test_gpt_oss_keeps_its_own_limit_and_alpha():
    models = pair("gpt_oss")
    for model in models:
        experts = model.model.layers[0].mlp.experts
        experts.limit, experts.alpha = 0.5, 3.0
    close(*map(logits, models))
