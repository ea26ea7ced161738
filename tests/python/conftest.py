import os
import tempfile

import pytest

# Before the first kernel: the tests must compile afresh, and leave the user's cache alone.
_cache = tempfile.TemporaryDirectory(prefix="glassine-tests-")
os.environ["GLASSINE_CACHE_DIR"] = _cache.name


@pytest.fixture(params=["eager", "compiled"])
def mode(request):
    """Wraps a function to run as it is, or compiled."""
    import glassine

    return glassine.jit if request.param == "compiled" else lambda function: function
