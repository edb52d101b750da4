"""The implementation indexes that LoRA's GEMMs have beside 0."""

# 1 has only the kernels that other vendors have.
LORA_VARIANTS = {"nvidia": 1}
