"""The real models from which every case takes its sizes."""

import dataclasses

PREFILL = 8192  # The tokens of one step of chunked prefill.


@dataclasses.dataclass(frozen=True)
class Model:
    """A transformer, with the sizes of its `config.json`."""

    name: str
    hidden: int
    intermediate: int
    heads: int
    kv_heads: int
    head_dim: int
    vocab: int = 0
    window: int = 0  # Of the layers with sliding-window attention.
    experts: int = 0
    top_k: int = 0
    expert_intermediate: int = 0
    expert_groups: int = 0
    top_groups: int = 0
    # MLA has these. A key is `head_dim` wide, with `rope_dim` of it rotated.
    rope_dim: int = 0
    v_head_dim: int = 0
    kv_lora_rank: int = 0
    chosen_keys: int = 0  # That a query attends to, in sparse attention.
    encoder_tokens: int = 0  # Of one image, or one clip of audio.

    def shard(self, ranks: int) -> "Model":
        """Returns one rank's part under tensor parallelism."""
        return dataclasses.replace(
            self,
            name=f"{self.name} TP{ranks}",
            intermediate=self.intermediate // ranks,
            heads=self.heads // ranks,
            kv_heads=max(1, self.kv_heads // ranks),
            expert_intermediate=self.expert_intermediate // ranks,
        )

    def projection(self, name: str) -> tuple[int, int]:
        """Returns K and N of a linear layer."""
        return {
            "qkv": (self.hidden, (self.heads + 2 * self.kv_heads) * self.head_dim),
            "o": (self.heads * self.head_dim, self.hidden),
            "up": (self.hidden, self.intermediate),
            "gate_up": (self.hidden, 2 * self.intermediate),
            "down": (self.intermediate, self.hidden),
            "router": (self.hidden, self.experts),
            "lm_head": (self.hidden, self.vocab),
        }[name]


# fmt: off
#                                    hidden, intermediate, heads, kv_heads, head_dim, vocab
LLAMA2_7B =   Model("Llama 2 7B",      4096, 11008,  32,  32, 128,  32000)
LLAMA3_1B =   Model("Llama 3.2 1B",    2048,  8192,  32,   8,  64, 128256)
LLAMA3_8B =   Model("Llama 3 8B",      4096, 14336,  32,   8, 128, 128256)
LLAMA3_70B =  Model("Llama 3 70B",     8192, 28672,  64,   8, 128, 128256)
GEMMA3_12B =  Model("Gemma 3 12B",     3840, 15360,  16,   8, 256, 262208, window=1024)
# Its layers of global attention.
GEMMA4_31B =  Model("Gemma 4 31B",     5376, 21504,  32,   4, 512, 262144)
MIXTRAL =     Model("Mixtral 8x7B",    4096, 14336,  32,   8, 128,  32000,
                    experts=8, top_k=2, expert_intermediate=14336)
QWEN3_30B =   Model("Qwen3-30B-A3B",   2048,  6144,  32,   4, 128, 151936,
                    experts=128, top_k=8, expert_intermediate=768)
QWEN3_235B =  Model("Qwen3-235B-A22B", 4096, 12288,  64,   4, 128, 151936,
                    experts=128, top_k=8, expert_intermediate=1536)
GPT_OSS_20B = Model("gpt-oss-20b",     2880,  2880,  64,   8,  64, 201088, window=128,
                    experts=32, top_k=4, expert_intermediate=2880)
DEEPSEEK_V3 = Model("DeepSeek V3",     7168, 18432, 128, 128, 192, 129280,
                    experts=256, top_k=8, expert_intermediate=2048, expert_groups=8, top_groups=4,
                    rope_dim=64, v_head_dim=128, kv_lora_rank=512)
WHISPER =     Model("Whisper large-v3", 1280, 5120,  20,  20,  64,  51866, encoder_tokens=1500)
VIT_B =       Model("ViT-B/16",         768,  3072,  12,  12,  64, encoder_tokens=197)
# fmt: on
DEEPSEEK_V32 = dataclasses.replace(DEEPSEEK_V3, name="DeepSeek V3.2", chosen_keys=2048)


@dataclasses.dataclass(frozen=True)
class Recurrence:
    """A hybrid model's recurrent layer. Mamba's B and C count as keys and queries."""

    name: str
    key_heads: int
    heads: int
    key_size: int
    value_size: int
    conv_width: int = 4

    @property
    def channels(self) -> int:
        return 2 * self.key_heads * self.key_size + self.heads * self.value_size

    @property
    def state(self) -> tuple[int, int, int]:
        return self.heads, self.value_size, self.key_size


QWEN3_NEXT = Recurrence("Qwen3-Next-80B", 16, 32, 128, 128)
NEMOTRON_H = Recurrence("Nemotron-H 8B", 8, 128, 128, 64)


@dataclasses.dataclass(frozen=True)
class Convolution:
    """A layer with a square filter, for one image or one clip of audio."""

    name: str
    in_channels: int
    out_channels: int
    size: tuple[int, ...]
    filter: int
    stride: int
    padding: int


WHISPER_CONV1 = Convolution("Whisper large-v3 conv1", 128, 1280, (3000,), 3, 1, 1)
WHISPER_CONV2 = Convolution("Whisper large-v3 conv2", 1280, 1280, (3000,), 3, 2, 1)
VIT_PATCHES = Convolution("ViT-B/16 patch embedding", 3, 768, (224, 224), 16, 16, 0)
RESNET_STEM = Convolution("ResNet-50 stem", 3, 64, (224, 224), 7, 2, 3)
RESNET_CONV2 = Convolution("ResNet-50 conv2, 3 x 3", 64, 64, (56, 56), 3, 1, 1)
RESNET_CONV4 = Convolution("ResNet-50 conv4, 3 x 3", 256, 256, (14, 14), 3, 1, 1)
