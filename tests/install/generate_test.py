"""Runs the C++ example `generate` on tiny checkpoints, beside transformers."""

import json
import shutil
from pathlib import Path

import pytest
import safetensors.torch
import torch
import transformers

from tests.install.commands import CMAKE, attempt, configure, install, run

PROMPT = list(range(3, 40))  # It ends inside its third page.
COUNT = 48
LLAMA3 = dict(
    factor=8.0,
    low_freq_factor=1.0,
    high_freq_factor=4.0,
    original_max_position_embeddings=64,
)
LLAMA3_ROPE = dict(rope_type="llama3", rope_theta=500.0, **LLAMA3)
NORM, HEAD = "model.norm.weight", "lm_head.weight"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generate")
    assert install(folder, "--prefix=prefix").returncode == 0
    [nlohmann] = Path.cwd().parent.glob("*nlohmann_json/root")
    project = Path("examples/installed/generate").absolute()
    result = configure(folder / "prefix", project, folder, nlohmann_json_ROOT=nlohmann)
    assert result.returncode == 0, result.stderr
    run(CMAKE, "--build", folder)
    return folder / "generate"


@pytest.fixture
def generate(program, tmp_path):
    def generate(*flags, prompt=PROMPT):
        command = program, f"--tokens={COUNT}", *flags, tmp_path, *map(str, prompt)
        return [int(token) for token in run(*command, env={}).split()]

    return generate


@pytest.fixture
def refusal(program, tmp_path):
    def refusal(*arguments):
        result = attempt(program, "--tokens=2", tmp_path, "1", *arguments)
        assert (result.returncode, result.stdout) == (1, ""), result.stderr
        return result.stderr

    return refusal


def llama(**changes):
    settings = dict(
        vocab_size=150,
        hidden_size=72,
        intermediate_size=100,
        num_hidden_layers=2,
        num_attention_heads=6,
        num_key_value_heads=2,
        max_position_embeddings=128,
        eos_token_id=None,
        initializer_range=0.2,  # Large enough for the whole context to matter.
    )
    torch.manual_seed(0)
    model = transformers.LlamaForCausalLM(
        transformers.LlamaConfig(**settings | changes)
    ).requires_grad_(False)
    for weight in model.parameters():
        if weight.dim() == 1:
            weight.uniform_(0.5, 1.5)
    return model.eval()


@pytest.fixture
def peer(tmp_path):
    model = llama()
    model.save_pretrained(tmp_path)
    return model


def greedy(folder, prompt=PROMPT):
    model = transformers.LlamaForCausalLM.from_pretrained(folder, dtype=torch.float32)
    tokens = model.generate(torch.tensor([prompt]), max_new_tokens=COUNT)
    return tokens[0, len(prompt) :].tolist()


def likelier(peer, answer, temperature=1):
    """Returns how many tokens were likelier than each, and their probability."""
    logits = peer(torch.tensor([PROMPT + answer])).logits[0, len(PROMPT) - 1 : -1]
    above = logits > logits.gather(1, torch.tensor(answer)[:, None])
    return above.sum(1), ((logits / temperature).softmax(1) * above).sum(1)


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def edit_weights(folder, changes):
    path = folder / "model.safetensors"
    tensors = safetensors.torch.load(path.read_bytes()) | changes
    kept = {name: tensor for name, tensor in tensors.items() if tensor is not None}
    safetensors.torch.save_file(kept, path)


def edit_header(folder, edit):
    path = folder / "model.safetensors"
    content = path.read_bytes()
    end = 8 + int.from_bytes(content[:8], "little")
    text = edit(content[8:end].decode()).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + content[end:])


@pytest.mark.parametrize("prompt", [PROMPT, [7]], ids=["long", "short"])
@pytest.mark.parametrize(
    "changes",
    [
        {},
        dict(tie_word_embeddings=True),
        dict(num_key_value_heads=6, rms_norm_eps=0.1),
        dict(rope_parameters=LLAMA3_ROPE, head_dim=32),
    ],
    ids=["gqa", "tied", "mha", "llama3"],
)
def test_greedy_tokens_are_those_of_transformers(generate, tmp_path, changes, prompt):
    llama(**changes).save_pretrained(tmp_path)
    answer = generate(prompt=prompt)
    assert answer == greedy(tmp_path, prompt)
    assert len(answer) == COUNT and len(set(answer)) > 10


@pytest.mark.parametrize(
    "changes",
    [
        dict(rope_theta=500),
        dict(rope_theta=500, rope_scaling=dict(rope_type="llama3", **LLAMA3)),
        dict(rope_scaling=dict(type="llama3", **LLAMA3)),
    ],
)
def test_older_spellings_of_rope_are_read(generate, peer, tmp_path, changes):
    before = generate()
    edit_json(tmp_path / "config.json", rope_parameters=None, **changes)
    assert generate() == greedy(tmp_path) != before


def test_shards_are_read(generate, refusal, tmp_path):
    llama().save_pretrained(tmp_path, max_shard_size="100KB")
    assert generate() == greedy(tmp_path)
    first, second, *_ = sorted(tmp_path.glob("*.safetensors"))
    shutil.copy(first, second)
    assert "is in two shards" in refusal()
    second.unlink()
    assert f'cannot read "{second}"' in refusal()


def test_a_head_in_the_files_outweighs_the_config(generate, peer, tmp_path):
    edit_json(tmp_path / "config.json", tie_word_embeddings=True)
    assert generate() == greedy(tmp_path)


@pytest.mark.parametrize("padding", range(1, 4))
def test_old_files_run(generate, peer, tmp_path, padding):
    """They hold RoPE's frequencies, and their tensors may start at any byte."""
    expected = generate()
    edit_weights(tmp_path, {"model.rotary_emb.inv_freq": torch.ones(6)})
    edit_header(tmp_path, lambda text: text + " " * padding)
    assert generate() == expected


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_half_types_run(generate, tmp_path, dtype):
    peer = llama().to(getattr(torch, dtype))
    peer.save_pretrained(tmp_path)
    answer = generate()
    assert answer == generate(f"--dtype={dtype}")
    assert generate("--dtype=float32") == greedy(tmp_path)
    ranks, _ = likelier(peer.float(), answer)
    # Rounding may swap tokens that are close.
    assert ranks.max() <= 2 and (ranks == 0).sum() >= 0.85 * COUNT


def test_an_overflow_is_an_error(generate, refusal, peer, tmp_path):
    edit_weights(tmp_path, {NORM: torch.full([72], 1e6)})
    assert generate() == greedy(tmp_path)
    assert "NaN" in refusal("--dtype=float16")


def test_it_stops_at_an_end_token(generate, peer, tmp_path):
    whole = generate()
    first, second, third = list(dict.fromkeys(whole))[4:7]
    edit_json(tmp_path / "config.json", eos_token_id=first)
    edit_json(tmp_path / "generation_config.json", eos_token_id=[third, second])
    assert generate() == greedy(tmp_path) == whole[: whole.index(second) + 1]
    (tmp_path / "generation_config.json").unlink()
    assert generate() == greedy(tmp_path) == whole[: whole.index(first) + 1]


def test_a_seed_repeats_its_draws(generate, peer):
    answers = [generate("--temperature=1", f"--seed={seed}") for seed in (1, 1, 2)]
    assert answers[0] == answers[1] != answers[2]


def test_each_step_draws_anew(generate, peer, tmp_path):
    edit_weights(tmp_path, {HEAD: torch.zeros(150, 72)})
    assert len(set(generate("--temperature=1"))) > COUNT / 2


def test_draws_keep_to_top_k(generate, peer):
    ranks, _ = likelier(peer, generate("--temperature=5", "--top_k=3"))
    assert set(ranks.tolist()) == {0, 1, 2}


@pytest.mark.parametrize("temperature", [0.7, 4])
def test_draws_keep_to_top_p(generate, peer, temperature):
    answer = generate(f"--temperature={temperature}", "--top_k=0", "--top_p=0.5")
    _, mass = likelier(peer, answer, temperature)
    assert 0.4 < mass.max() < 0.5


@pytest.mark.parametrize(
    ("changes", "name"),
    [
        (dict(model_type="mistral"), "`model_type`"),
        (dict(model_type=None), "`model_type`"),
        (dict(quantization_config=dict(quant_method="fp8")), "`quantization_config`"),
        (dict(attention_bias=True), "`attention_bias`"),
        (dict(mlp_bias=True), "`mlp_bias`"),
        (dict(hidden_act="gelu"), "`hidden_act`"),
        (dict(sliding_window=8), "`sliding_window`"),
        (dict(rope_interleaved=True), "`rope_interleaved`"),
        (dict(rope_parameters=dict(rope_type="yarn", factor=2)), "yarn"),
        (dict(rope_scaling=dict(type="linear", factor=2)), "linear"),
        (dict(rope_scaling=LLAMA3_ROPE), "`rope_parameters`"),
        (dict(rope_parameters=[]), "rope_parameters must be a JSON object"),
        (dict(rope_parameters=dict(rope_type="llama3")), "`factor`"),
        (dict(rope_parameters=LLAMA3_ROPE | dict(low_freq_factor=4)), "`low_freq"),
        (dict(rope_parameters=dict(partial_rotary_factor=0.5)), "`partial_rotary"),
        (dict(vocab_size=None), "`vocab_size`"),
        (dict(hidden_size=72.5), "`hidden_size`"),
        (dict(num_attention_heads=0), "`num_attention_heads`"),
        (dict(num_key_value_heads=4), "`num_key_value_heads`"),
        (dict(head_dim=3), "`head_dim`"),
        (dict(head_dim=2**62), "`head_dim`"),
        (dict(rms_norm_eps="small"), "`rms_norm_eps`"),
        (dict(tie_word_embeddings="no"), "`tie_word_embeddings`"),
        (dict(eos_token_id="</s>"), "`eos_token_id`"),
        (dict(num_hidden_layers=1), "model.layers.1.input_layernorm.weight is unused"),
        (dict(num_hidden_layers=3), "model.layers.2.input_layernorm.weight is missing"),
    ],
    ids=str,
)
def test_a_setting_is_refused(refusal, peer, tmp_path, changes, name):
    edit_json(tmp_path / "config.json", **changes)
    assert name in refusal()


@pytest.mark.parametrize("key", ["repetition_penalty", "num_beams", "min_new_tokens"])
def test_a_way_to_decode_is_refused(refusal, peer, tmp_path, key):
    edit_json(tmp_path / "generation_config.json", **{key: 2})
    assert f"generation_config.json: `{key}`" in refusal()


@pytest.mark.parametrize(
    ("name", "tensor", "fault"),
    [
        (HEAD, None, "is missing"),
        (HEAD, torch.ones(72, 150), "must be (150, 72) by the config, got (72, 150)"),
        (HEAD, torch.ones(150, 72, dtype=torch.int8), "must be F32, BF16 or F16"),
        ("model.layers.0.self_attn.q_proj.bias", torch.ones(72), "is unused"),
    ],
)
def test_a_weight_is_refused(refusal, peer, tmp_path, name, tensor, fault):
    edit_weights(tmp_path, {name: tensor})
    assert f"{name} {fault}" in refusal()


@pytest.mark.parametrize(
    ("file", "edit", "fault"),
    [
        ("model.safetensors", lambda content: b"", "cannot map the 0 bytes"),
        ("model.safetensors", lambda content: content[:5], "is truncated"),
        ("model.safetensors", lambda content: content[:100], "is truncated"),
        ("model.safetensors", lambda content: content[:-1], "is truncated"),
        ("model.safetensors", lambda content: content + b" ", "after its last tensor"),
        ("config.json", lambda content: content[:100], "must be a JSON object"),
        ("generation_config.json", lambda content: b"", "must be a JSON object"),
    ],
)
def test_a_damaged_file_is_refused(refusal, peer, tmp_path, file, edit, fault):
    (tmp_path / file).write_bytes(edit((tmp_path / file).read_bytes()))
    message = refusal()
    assert file in message and fault in message


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("{", "[", "bad header"),
        ('"shape"', '"sizes"', "bad header"),
        ("[150,72]", "[151,72]", f"wrong `data_offsets` for {HEAD}"),
        ("[0,43200]", "[4,43204]", f"wrong `data_offsets` for {HEAD}"),
    ],
)
def test_a_damaged_header_is_refused(refusal, peer, tmp_path, old, new, fault):
    edit_header(tmp_path, lambda text: text.replace(old, new, 1))
    assert fault in refusal()


@pytest.mark.parametrize("file", ["config.json", "model.safetensors"])
def test_a_missing_file_is_named(refusal, peer, tmp_path, file):
    (tmp_path / file).unlink()
    assert f'cannot read "{tmp_path / file}"' in refusal()


def test_an_adapter_is_refused(refusal, peer, tmp_path):
    (tmp_path / "adapter_config.json").write_text("{}")
    assert "adapter_config.json" in refusal()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("150", "token id 150 must be below `vocab_size`"),
        ("-- -1", "a token id must be"),
        ("2,3", "a token id must be"),
        ("--tokens=128", "`max_position_embeddings`"),
        ("--tokens=0", "--tokens must be"),
        ("--temperature=nan", "--temperature must be"),
        ("--top_k=-1", "--top_k must be"),
        ("--top_p=1.5", "--top_p must be"),
        ("--seed=", "--seed must be"),
        ("--dtype=int8", "--dtype must be"),
        ("--beams=2", "--beams"),
    ],
)
def test_an_argument_is_refused(refusal, peer, arguments, message):
    assert message in refusal(*arguments.split())
