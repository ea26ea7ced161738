"""Reading ONNX files, and editing their metadata."""

import os
from typing import Any, NamedTuple, Self

from . import _core
from ._core import DType
from ._errors import bad_argument, instance

Path = str | os.PathLike[str]


def _text(op: str, file_name: Path) -> str:
    if not isinstance(file_name, str | os.PathLike):
        raise bad_argument(op, "file_name", file_name, "a path", TypeError)
    if not os.fspath(file_name) or "\0" in os.fspath(file_name):
        raise bad_argument(op, "file_name", file_name, "a file's name")
    return os.fspath(file_name)


def onnx_path(op: str, file_name: Path) -> str:
    """Where a file of that name is written."""
    path = _text(op, file_name)
    if path.endswith(".mindir"):
        raise bad_argument(op, "file_name", path, "one that ends in '.onnx': Glassine's graph files are ONNX")
    if path.endswith(os.sep):
        raise IsADirectoryError(f"{op}: '{path}' is a folder; name a file in it")
    return path if path.endswith(".onnx") else f"{path}.onnx"


def _existing_path(op: str, file_name: Path) -> str:
    path = _text(op, file_name)
    if os.path.isfile(path):
        return path
    if path.endswith(".mindir") and not os.path.exists(path):
        exported = f"{path.removesuffix('.mindir')}.onnx"
        raise ValueError(f"{op}: there is no '{path}'; Glassine's graph files are ONNX, such as '{exported}'")
    return f"{path}.onnx" if os.path.isfile(f"{path}.onnx") else path


class Port(NamedTuple):
    """An input or an output. A dynamic size is its name or None, and an unknown rank a shape of None."""

    name: str
    dtype: DType
    shape: tuple[int | str | None, ...] | None


class Graph:
    """A loaded file, which `nn.GraphCell` runs."""

    def __init__(self, file_name: Path) -> None:
        self._native = _core.OnnxGraph(_existing_path("load", file_name))
        self.inputs = [Port(*port) for port in self._native.inputs()]
        self.outputs = [Port(*port) for port in self._native.outputs()]
        self.user_info = self._native.metadata()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # A cell's copy has weights of its own, and nothing else of a graph changes.

    def __repr__(self) -> str:
        def listed(ports: list[Port]) -> str:
            return ", ".join(f"{name}: {dtype} {shape}" for name, dtype, shape in ports)

        return f"Graph({listed(self.inputs)} -> {listed(self.outputs)})"


def load(file_name: Path) -> Graph:
    """Reads an ONNX file, ours or another program's, for `nn.GraphCell`.

    A missing file is a ValueError. Bad content, or an operator that Glassine lacks, is a RuntimeError.
    """
    return Graph(file_name)


class ModelFile:
    """An ONNX file whose `user_info`, a dict of strings, can be edited. All else is kept as it is."""

    def __init__(self, file_name: Path) -> None:
        self._native = _core.OnnxDocument(_existing_path("load_mindir", file_name))
        self.user_info = self._native.metadata()


def load_mindir(file_name: Path) -> ModelFile:
    """Reads an ONNX file to edit its `user_info`, which is ONNX's `metadata_props`. Nothing of it is run."""
    return ModelFile(file_name)


def save_mindir(model: ModelFile, file_name: Path) -> None:
    """Writes what `load_mindir` read, with its `user_info`. A missing '.onnx' is added."""
    if not isinstance(model, ModelFile):
        raise bad_argument("save_mindir", "model", model, "what load_mindir returns", TypeError)
    texts = {
        instance("save_mindir", "user_info", key, str): instance(
            "save_mindir", f"user_info[{key!r}]", value, str
        )
        for key, value in model.user_info.items()
    }
    model._native.save(onnx_path("save_mindir", file_name), texts)
