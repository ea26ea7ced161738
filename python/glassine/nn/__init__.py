"""Cells, layers, losses and optimizers, with the signatures of `mindspore.nn`."""

from ._cell import Cell
from ._container import SequentialCell
from ._layers import CrossEntropyLoss, Dense, Flatten, ReLU
from ._optimizer import SGD

__all__ = ["SGD", "Cell", "CrossEntropyLoss", "Dense", "Flatten", "ReLU", "SequentialCell"]
