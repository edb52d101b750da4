"""The implementation indexes that the scans over prompts have beside 0."""

# 1 is the recurrence, which uses no tensor core.
PREFILL_VARIANTS = {"nvidia": 1}
