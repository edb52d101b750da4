import torch

from infini import ops
from ops.kernels.rope import rope_testing as shared
from tests.harness import Index, N, OperatorTest, Refused, T, native_only
from tests.harness.compare import assert_same_bits


def sample(
    heads,
    kv_heads,
    head_size,
    rot_dim=None,
    tokens=(N,),
    split=False,
    cache_dtype=None,
    **others,
):
    def tensor(count):
        return T(*tokens, *([count, head_size] if split else [count * head_size]))

    return (
        dict(
            positions=Index(*tokens, below=50),
            query=tensor(heads),
            key=tensor(kv_heads) if kv_heads else None,
            cos_sin_cache=T(
                50,
                head_size if rot_dim is None else rot_dim,
                dtype=cache_dtype,
                between=(-1, 1),
            ),
            head_size=head_size,
        )
        | others
    )


def mrope(*section, **others):
    return shared.mrope("positions", *section, **others)


def turned(
    combine,
    positions,
    query,
    key,
    cos_sin_cache,
    head_size,
    is_neox=True,
    rope_dim_offset=0,
    inverse=False,
    **sections,
):
    cos, sin = shared.cosines_and_sines(cos_sin_cache, positions, **sections)
    sin = -sin if inverse else sin
    tensors = (query,) if key is None else (query, key)
    for tensor in tensors:
        heads = (
            tensor
            if tensor.dim() == cos.dim()
            else tensor.unflatten(-1, [tensor.shape[-1] // head_size, head_size])
        )
        part = heads.narrow(-1, rope_dim_offset, cos_sin_cache.shape[1])
        x, y = (
            part.tensor_split(2, dim=-1)
            if is_neox
            else (part[..., ::2], part[..., 1::2])
        )
        x[:], y[:] = combine(x * cos, -y * sin), combine(y * cos, x * sin)
    return tensors


class TestRotaryEmbedding(OperatorTest):
    @staticmethod
    def reference(**arguments):
        return turned(torch.add, **arguments)

    @staticmethod
    def magnitude(**arguments):
        return turned(lambda a, b: a.abs() / 4 + b.abs() / 4, **arguments)

    largest = 1e15  # Past overflow, a fused product differs from a rounded one.
    samples = (
        sample(16, 8, 128),  # Qwen.
        sample(1, 1, 2),
        sample(16, 16, 256, 64, is_neox=False),  # GPT-J.
        sample(32, 8, 128, split=True, cache_dtype=torch.float32),  # Llama.
        sample(8, 4, 256, tokens=(2, 3), inverse=True),  # Gemma.
        sample(32, 32, 80, 32),  # Phi-2.
        sample(4, 4, 96, tokens=(2, 3), split=True),  # Phi-3.
        sample(
            16,
            1,
            192,
            64,
            split=True,
            is_neox=False,
            rope_dim_offset=128,
            cache_dtype=torch.float32,
        ),  # DeepSeek.
        sample(3, 0, 72, 44, is_neox=False, rope_dim_offset=3, inverse=True),
        sample(3, 1, 22, 20, positions=Index(N, below=50, dtype=torch.int32)),
        *(
            sample(2, 1, 64, cache_dtype=dtype)
            for dtype in (torch.float16, torch.bfloat16, torch.float64)
        ),
        sample(2, 1, 64, 0),
        sample(7, 1, 128) | mrope(16, 24, 24),  # Qwen2.5-VL.
        sample(4, 2, 256, 64, cache_dtype=torch.float32)
        | mrope(11, 11, 10, mrope_interleaved=True),  # Qwen3.5.
        sample(4, 1, 128, 64, is_neox=False) | mrope(8, 12, 12),  # GLM-4V.
        sample(3, 1, 22, 14, tokens=(3, 2), inverse=True, rope_dim_offset=5)
        | mrope(2, 4, 1, tokens=(3, 2), mrope_interleaved=True),
        sample(1, 0, 4100) | mrope(1000, 0, 1050),
        sample(2, 1, 16, mrope_section=(2, 3, 3)),  # Text alone.
    )
    refused = (
        *shared.refused_sections("positions", sample(2, 1, 8)),
        Refused(
            ValueError,
            "`head_size` must be positive",
            **sample(2, 1, 8) | dict(head_size=0),
        ),
        Refused(
            ValueError,
            "`query` must have the shape of `positions`, (5,), and then [heads * 8]",
            **sample(2, 1, 8, query=T(N, 12)),
        ),
        Refused(
            ValueError,
            "`key` must have the shape of `positions`",
            **sample(2, 1, 8, key=T(4, 8)),
        ),
        Refused(
            ValueError,
            "`key` must have the shape of `positions`",
            **sample(2, 1, 8, key=T(N, 2, 4)),
        ),
        Refused(
            TypeError,
            "`key` must have dtype float32",
            **sample(2, 1, 8, key=T(N, 8, dtype=torch.float16)),
        ),
        Refused(
            ValueError,
            "even width of at most 8, got shape (50, 7)",
            **sample(2, 1, 8, 7),
        ),
        Refused(
            ValueError,
            "even width of at most 8, got shape (50, 10)",
            **sample(2, 1, 8, 10),
        ),
        Refused(
            ValueError,
            "`rope_dim_offset` must be from 0 to 2, got 3",
            **sample(2, 1, 8, 6, rope_dim_offset=3),
        ),
    )

    def test_an_mrope_position_out_of_range(self, op, float_dtype):
        arguments = sample(2, 1, 32) | mrope(4, 6, 6)
        shared.check_strays_on_each_axis(op, "positions", arguments, float_dtype)

    @native_only
    def test_query_and_key_as_slices_of_qkv(self, op, float_dtype):
        values = op.values(op.samples[3], float_dtype)
        arguments = op.on_device(values)
        qkv = torch.cat([arguments["query"], arguments["key"], arguments["key"]], dim=1)
        query, key, value = qkv.split([32, 8, 8], dim=1)
        assert (
            ops.rotary_embedding(
                arguments["positions"],
                query,
                key,
                arguments["cos_sin_cache"],
                128,
                True,
            )
            is None
        )
        assert_same_bits(dict(query=query, key=key), op.results(values))
        assert_same_bits(value, values["key"])
