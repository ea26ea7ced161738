"""Reading training data."""

from ._core import read_idx

__all__ = ["read_idx"]
