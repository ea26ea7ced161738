"""What `glassine doctor` runs in a Python: `describe NAME...` or `compute`.

It must be able to say that an interpreter is too old, so it keeps to what Python 3.6 has.
"""

import sys

# Under -c the working folder comes first, where any `numpy.py` would be run.
sys.path[:] = [folder for folder in sys.path if folder]

import importlib.util  # noqa: E402
import os  # noqa: E402


def tell(key: str, value: str) -> None:
    os.write(1, b"\0" + os.fsencode(key + "=" + value.replace("\0", "")) + b"\0")


def describe(names: "list[str]") -> None:
    """Imports none of them: a framework takes seconds, and may open a device."""
    tell("python", ".".join(map(str, sys.version_info[:3])))
    for name in names:
        spec = importlib.util.find_spec(name)
        # A folder without `__init__.py` is what an uninstalled package leaves.
        if spec is not None and spec.origin not in (None, "namespace"):
            tell(name + " folder", os.path.dirname(str(spec.origin)))
            tell(name, version_of(name))


def version_of(name: str) -> str:
    try:
        return str(importlib.import_module("importlib.metadata").version(name) or "")
    except (ImportError, OSError, ValueError):  # No metadata, or a Python before 3.8.
        return ""


def compute() -> None:
    try:
        tell("stage", "`import glassine`")
        import glassine

        tell("glassine", glassine.__version__)
        tell("stage", "`glassine.run_check()`")
        glassine.run_check()
        tell("stage", "Python's exit")
        tell("threads", str(glassine.runtime.get_num_threads()))
    except Exception as error:
        tell("error", f"{type(error).__name__}: {error}".strip()[:2000])
        sys.exit(1)


if sys.argv[1] == "describe":
    describe(sys.argv[2:])
else:
    compute()
