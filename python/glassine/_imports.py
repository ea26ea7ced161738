"""Names that load on first use, and the import paths that MindSpore's scripts reach names by."""

import importlib
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# For each module, the other paths that lead to it.
_PATHS = {
    "": """common.api common.generator common.jit_config common.lazy_inline common.mutable common.parameter
        common.seed common.sparse_tensor common.symbol common.tensor""",
    "amp": "train.amp train.loss_scale_manager",
    "boost": """boost.base boost.boost boost.boost_cell_wrapper boost.grad_accumulation boost.grad_freeze
        boost.group_loss_scale_manager boost.less_batch_normalization""",
    "communication": "communication.management",
    "dataset": "dataset.engine dataset.engine.datasets dataset.engine.samplers",
    "dataset.transforms": "dataset.transforms.transforms",
    "dataset.vision": "dataset.vision.transforms dataset.vision.utils",
    "dtype": "common.dtype",
    "nn": """nn.cell nn.dynamic_lr nn.learning_rate_schedule nn.loss nn.loss.loss nn.metrics
        nn.layer nn.layer.activation nn.layer.basic nn.layer.container nn.layer.conv nn.layer.embedding
        nn.layer.normalization nn.layer.pooling nn.layer.rnns nn.layer.transformer
        nn.optim nn.optim.ada_grad nn.optim.adadelta nn.optim.adam nn.optim.adamax nn.optim.lamb
        nn.optim.momentum nn.optim.optimizer nn.optim.rmsprop nn.optim.sgd
        nn.wrap nn.wrap.cell_wrapper nn.wrap.grad_reducer nn.wrap.loss_scale""",
    "ops": "ops.function ops.primitive",
    "profiler": """profiler.profiler profiler.schedule profiler.mstx profiler.dynamic_profiler
        profiler.experimental_config profiler.common profiler.common.constant""",
    "train": "train.metrics train.metrics.metric",
}
_TARGETS = {
    f"glassine.{path}": f"glassine.{target}".rstrip(".")
    for target, paths in _PATHS.items()
    for path in paths.split()
}
# As attributes, these are a function or a class.
_ALSO_NAMES = {
    f"glassine.{path}"
    for path in (
        "common.lazy_inline",
        "common.mutable",
        "common.tensor",
        "profiler.mstx",
        "profiler.schedule",
    )
}


def on_first_use(package: str, *sources: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`.

    A name in its `__all__` that it lacks is a submodule, or lies in the first of `sources` that has it.
    """
    module = sys.modules[package]

    def find(name: str) -> Any:
        if f".{name}" in sources or f"{package}.{name}" in _TARGETS:
            return importlib.import_module(f".{name}", package)
        for source in sources if name in vars(module).get("__all__", ()) else ():
            if name in (names := vars(importlib.import_module(source, package))):
                setattr(module, name, names[name])
                return names[name]
        raise AttributeError(f"module '{package}' has no attribute '{name}'")

    return find, lambda: sorted({*vars(module), *module.__all__})


class _PackageThatKeepsItsNames(ModuleType):
    """An import binds a path's last part in its parent, which would hide a function of that name."""

    def __setattr__(self, name: str, value: Any) -> None:
        if not (isinstance(value, ModuleType) and f"{self.__name__}.{name}" in _ALSO_NAMES):
            super().__setattr__(name, value)


class _OtherPaths:
    """Python asks it only for modules that are no files."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        loader: Any = self
        return ModuleSpec(name, loader, is_package=True) if name in _TARGETS else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        target = importlib.import_module(_TARGETS[module.__name__])
        if module.__name__ in _ALSO_NAMES:
            sys.modules[module.__name__.rpartition(".")[0]].__class__ = _PackageThatKeepsItsNames

        def find(name: str) -> Any:
            path = f"{module.__name__}.{name}"
            return importlib.import_module(path) if path in _TARGETS else getattr(target, name)

        vars(module).update(__getattr__=find, __dir__=lambda: dir(target), __file__=None)


sys.meta_path.append(_OtherPaths())
