"""Runs as each Python of a recorded job starts: waits for a framework's import, and hands over to the
sitecustomize that it hides.

Every Python 3 of the job reads this file, so its syntax is old, and it loads as little as it can.
"""

import os
import sys

_FOLDER = os.path.dirname(os.path.abspath(__file__))
_PACKAGE = "_glassine_hook"


def _imported(name: str) -> None:
    import importlib.util

    try:
        if _PACKAGE not in sys.modules:
            if name == "glassine":
                return
            spec = importlib.util.spec_from_file_location(_PACKAGE, os.path.join(_FOLDER, "__init__.py"))
            assert spec and spec.loader
            sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[_PACKAGE])
        sys.modules[_PACKAGE].imported(name)
    except Exception as error:
        # The folder goes when the job ends, which its background processes may outlive.
        if os.path.isdir(_FOLDER) and sys.stderr:
            sys.stderr.write("glassine: warning: " + name + " runs unrecorded: " + repr(error) + "\n")


class _ImportWatcher:
    """Finds no module itself. It has the loader that another finder chose tell when it is done."""

    def __init__(self) -> None:
        self.awaited = {"torch", "torch_npu", "jax", "mindspore", "glassine"}

    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        if name not in self.awaited:
            return None
        self.awaited.remove(name)  # Other finders may start the search again.
        try:
            finders = [getattr(finder, "find_spec", None) for finder in sys.meta_path]
            spec = next(filter(None, (find(name, path, target) for find in finders if find)), None)
        finally:
            self.awaited.add(name)
        if spec and hasattr(spec.loader, "exec_module") and hasattr(spec.loader, "__dict__"):
            self.watch(spec.loader, name)
        return spec

    def watch(self, loader: object, name: str) -> None:
        run = loader.exec_module  # type: ignore[attr-defined]

        def exec_module(module: object) -> None:
            run(module)
            if getattr(module, "__name__", None) == name and name in self.awaited:
                self.awaited.remove(name)
                _imported(name)

        loader.exec_module = exec_module  # type: ignore[attr-defined]


def _run_the_hidden_one() -> None:
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _FOLDER]
if os.environ.get("GLASSINE_CAPTURE_DIR"):
    sys.meta_path.insert(0, _ImportWatcher())  # type: ignore[arg-type]
_run_the_hidden_one()
