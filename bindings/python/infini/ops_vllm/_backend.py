"""What our two attention backends tell vLLM alike."""

from typing import ClassVar

import torch
from typing_extensions import override
from vllm.v1.attention import backend

FLOAT8 = {
    "fp8": torch.float8_e4m3fn,
    "fp8_e4m3": torch.float8_e4m3fn,
    "fp8_e5m2": torch.float8_e5m2,
}


class Traits(backend.AttentionBackend):
    supported_dtypes: ClassVar = [torch.float16, torch.bfloat16, torch.float32]

    @override
    @staticmethod
    def get_name() -> str:
        return "CUSTOM"  # The one name that vLLM's enum has for others' backends.

    @override
    @classmethod
    def supports_kv_connector(cls) -> bool:
        return False
