"""Records PyTorch, JAX and MindSpore for `glassine record`, with their own profilers.

It runs in the job's interpreter, so it needs only the standard library of Python 3.7.
"""

from __future__ import annotations

import importlib
import os
import sys

from .options import Options
from .window import Window

_ADAPTERS = {"torch": "pytorch_adapter", "jax": "jax_adapter", "mindspore": "mindspore_adapter"}
_windows: dict[str, Window] = {}


def _is_torchrun() -> bool:
    main = getattr(sys.modules.get("__main__"), "__file__", None) or ""
    modules = {"torch.distributed.run", "torch.distributed.launch"}
    return os.path.basename(main) == "torchrun" or not modules.isdisjoint(getattr(sys, "orig_argv", [])[:4])


def imported(name: str) -> None:
    """Called once a package that sitecustomize.py waits for has been imported."""
    if name == "glassine":
        for window in _windows.values():
            window.leave_to_glassine()
    elif name == "torch_npu":
        if "torch" in _windows:
            _windows["torch"].adapter.watch_other_profilers(_windows["torch"])
    elif not _is_torchrun():
        adapter = importlib.import_module(f".{_ADAPTERS[name]}", __name__).ADAPTER(Options.of(os.environ))
        _windows[name] = Window(adapter)
        _windows[name].begin()
