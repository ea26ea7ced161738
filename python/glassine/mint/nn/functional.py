"""The layers' functions, with PyTorch's signatures."""

from ..._core import Tensor, cross_entropy, relu, sigmoid, tanh
from ..._core import dense as linear


def softmax(input: Tensor, dim: int = -1) -> Tensor:
    """exp(x) / sum(exp(x)) along an axis."""
    return Tensor.softmax(input, dim)


def log_softmax(input: Tensor, dim: int = -1) -> Tensor:
    """The logarithm of softmax, computed stably."""
    return Tensor.log_softmax(input, dim)


__all__ = ["cross_entropy", "linear", "log_softmax", "relu", "sigmoid", "softmax", "tanh"]
