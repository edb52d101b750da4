"""The implementation indexes that the GEMMs have beside 0."""

load("//platforms:accelerators.bzl", "GPU_PLATFORMS")

# 1 is the SIMT kernel, which needs no BLAS library.
GEMM_VARIANTS = {platform: 1 for platform in GPU_PLATFORMS}
