"""What the sanitizer that a test runs under cannot check."""

import os

import pytest


def not_under_asan(reason):
    return pytest.mark.skipif(
        "libasan" in os.environ.get("LD_PRELOAD", ""), reason=f"ASan {reason}"
    )


def not_under_tsan(reason):
    return pytest.mark.skipif(
        "libtsan" in os.environ.get("LD_PRELOAD", ""), reason=f"TSan {reason}"
    )
