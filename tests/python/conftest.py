import os
import tempfile

# Before the first kernel: the tests must compile afresh, and leave the user's cache alone.
_cache = tempfile.TemporaryDirectory(prefix="glassine-tests-")
os.environ["GLASSINE_CACHE_DIR"] = _cache.name
