import json
import os

import pytest

os.environ["INFINI_OPS_TRACE_CALLS"] = "1"  # The first call reads it.


@pytest.fixture
def ran(capfd):
    """Returns a function that names the native operators traced since it last ran."""

    def names():
        lines = capfd.readouterr().err.splitlines()
        prefix = "[INFINI_OPS_TRACE_CALLS] "
        calls = [
            json.loads(s.removeprefix(prefix)) for s in lines if s.startswith(prefix)
        ]
        assert all(call["implementation"] == 0 for call in calls)
        return {call["operator_name"] for call in calls}

    return names
