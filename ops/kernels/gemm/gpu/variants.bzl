"""The implementation indexes that the matrix products have beside 0."""

load("//platforms:accelerators.bzl", "GPU_PLATFORMS")

# 1 is the portable kernel, which needs no BLAS library.
PRODUCT_VARIANTS = {platform: 1 for platform in GPU_PLATFORMS}
