"""The implementation indexes that the attention operators have beside 0."""

# 1 leaves out the Hopper kernel, and 2 all that use tensor cores.
ATTENTION_VARIANTS = {"nvidia": 2}
