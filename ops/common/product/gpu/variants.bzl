"""The implementation indexes that the matrix products have beside 0."""

# 1 is the portable kernel, which needs no BLAS library.
PRODUCT_VARIANTS = {"nvidia": 1}
