"""The implementation indexes that projections have beside 0."""

# 1 is the portable kernel, which is all that other vendors have.
PROJECTION_VARIANTS = {"nvidia": 1}
