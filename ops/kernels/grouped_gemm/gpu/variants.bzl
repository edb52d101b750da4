"""The implementation indexes that grouped GEMMs have beside 0."""

# 1 is the SIMT kernel, which is all that other vendors have.
GROUPED_GEMM_VARIANTS = {"nvidia": 1}
