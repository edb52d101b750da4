"""A checkpoint with no files: random weights in any format, made on the device."""

import math
import re
import zlib
from collections.abc import Collection, Sequence
from typing import Any

import torch

from examples.llama import formats, gguf_file
from examples.llama.checkpoint import Checkpoint
from examples.llama.config import Config, Decoding
from examples.llama.formats import Tensors
from examples.llama.matrix import Matrix
from examples.llama.shapes import STD, mean_of

_INTEGERS = ("awq", "gptq", "gptq_v2", "compressed-tensors")
GGUF = (*gguf_file.FORMATS, "q4_k_m")
FORMATS = (*_INTEGERS, "fp8", "mxfp4", "nvfp4", *GGUF)

_E2M1_STD = 2.93
# What llama.cpp uses for rows that the blocks of a K-quant do not fill.
_FALLBACKS = {"q4_k": "q5_0", "q5_k": "q8_0", "q6_k": "q8_0"}


def _uniform_std(bits: int) -> float:
    return math.sqrt((4**bits - 1) / 12)


class _Numbers:
    """The tokenizer of a random model: bytes go in, and numbers come out."""

    chat_template = None

    def encode(self, text: str) -> list[int]:
        return list(text.encode())

    def decode(self, tokens: list[int], **_: object) -> str:
        return " ".join(map(str, tokens))


class RandomWeights(Checkpoint):
    """Each weight follows from its name, so all ranks agree on it."""

    def __init__(
        self, config: Config, device: str, dtype: torch.dtype, format: str | None = None
    ) -> None:
        self.config = config
        self._format = format
        self._generator = torch.Generator(device)
        self._like = torch.empty(0, device=device, dtype=dtype)

    def has(self, name: str) -> bool:
        return False

    def tensor(self, name: str, shape: Sequence[int]) -> torch.Tensor:
        self._generator.manual_seed(zlib.crc32(name.encode()))
        return self._normal(shape, mean_of(name))

    def matrix(self, name: str, shape: tuple[int, int]) -> Matrix:
        format = self._format
        if format is None or not self._is_quantized(name):
            return Matrix(name, shape, {"weight": self.tensor(name, shape)})
        self._generator.manual_seed(zlib.crc32(name.encode()))
        if format == "q4_k_m":
            format = "q6_k" if self._gets_more_bits(name) else "q4_k"
        if format in GGUF:
            return self._gguf(name, shape, format)
        group = math.gcd(shape[1], 128)
        tensors = (
            self._integers(format, *shape, group)
            if format in _INTEGERS
            else self._floats(format, *shape)
        )
        quantization = formats.Quantization(format, (group,))
        return formats.read_matrix(name, shape, tensors, quantization)

    def unread(self) -> Collection[str]:
        return ()

    def tokenizer(self) -> Any:
        return _Numbers()

    def decoding(self) -> Decoding:
        return Decoding()

    def _is_quantized(self, name: str) -> bool:
        """Leaves plain what published checkpoints do."""
        if self.config.model_type == "gpt_oss":
            return ".experts." in name
        is_table = name.endswith(("embed_tokens", "lm_head"))
        return "proj" in name or (is_table and self._format in GGUF)

    def _gets_more_bits(self, name: str) -> bool:
        """llama.cpp's mix favours the head, and two matrices of half of the layers."""
        layer = re.search(r"layers\.(\d+)\..*(v_proj|down_proj)", name)
        if not layer:
            head = "embed_tokens" if self.config.tie_word_embeddings else "lm_head"
            return name.endswith(head)
        index, count = int(layer[1]), self.config.num_hidden_layers
        middle = range(count // 8, 7 * count // 8)
        return index not in middle or index in middle[2::3]

    def _normal(self, shape: Sequence[int], mean: float = 0) -> torch.Tensor:
        tensor = self._like.new_empty(shape)
        return tensor.normal_(mean, STD, generator=self._generator)

    def _bytes(self, *shape: int) -> torch.Tensor:
        count = math.prod(shape)
        words = self._like.new_empty(math.ceil(count / 8), dtype=torch.int64)
        words.random_(-(2**63), None, generator=self._generator)
        return words.view(torch.uint8)[:count].view(shape)

    def _full(self, value: float, *shape: int, dtype: torch.dtype) -> torch.Tensor:
        return self._like.new_full(shape, value, dtype=dtype)

    def _integers(self, format: str, n: int, k: int, group: int) -> Tensors:
        def words(rows: int, columns: int) -> torch.Tensor:
            return self._bytes(rows, 4 * columns).view(torch.int32)

        # Zero points are 7 or 8, on either side of the mean. GPTQ stores one less.
        lowest = 0x66 if format == "gptq" else 0x77
        zeros = ((self._bytes(k // group, n // 2) & 0x11) + lowest).view(torch.int32)
        scales = self._full(STD / _uniform_std(4), k // group, n, dtype=torch.float16)
        if format == "compressed-tensors":
            return {
                "weight_packed": words(n, k // 8),
                "weight_scale": scales.T,
                "weight_zero_point": zeros.T,
            }
        codes = words(k, n // 8) if format == "awq" else words(k // 8, n)
        return {"qweight": codes, "qzeros": zeros, "scales": scales}

    def _floats(self, format: str, n: int, k: int) -> Tensors:
        fp8, single = torch.float8_e4m3fn, torch.float32
        if format == "fp8":
            blocks = math.ceil(n / 128), math.ceil(k / 128)
            return {
                "weight": (self._normal((n, k)) * 1024).to(fp8),
                "weight_scale_inv": self._full(1 / 1024, *blocks, dtype=single),
            }
        codes, scale = self._bytes(n, k // 2), STD / _E2M1_STD
        if format == "mxfp4":
            exponent = 127 + round(math.log2(scale))
            scales = self._full(exponent, n, k // 32, dtype=torch.uint8)
            return {"weight_packed": codes, "weight_scale": scales}
        return {
            "weight": codes,
            "weight_scale": self._full(1, n, k // 16, dtype=single).to(fp8),
            "weight_scale_2": self._full(scale, dtype=single),
        }

    def _gguf(self, name: str, shape: tuple[int, int], format: str) -> Matrix:
        rows, columns = shape
        if columns % 256:
            format = _FALLBACKS.get(format, format)
        values, size = gguf_file.FORMATS[format]
        blocks = self._bytes(rows, columns // values, size)
        halves, bits = blocks.view(torch.float16), int(format[1])
        scale = STD / _uniform_std(bits)
        if format == "q6_k":  # Its groups have random int8 scales.
            halves[..., -1] = scale / _uniform_std(8)
        elif format.endswith("_k"):  # Its groups get scales and minimums of 63.
            blocks[..., 4:16] = 0xFF
            halves[..., 0] = scale / 63
            halves[..., 1] = scale / 63 * (2**bits - 1) / 2
        else:
            halves[..., 0] = torch.where(blocks[..., 0] < 128, scale, -scale)
        return Matrix(name, shape, {"blocks": blocks.flatten(1)}, format, values)
