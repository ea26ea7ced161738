"""Sparse tensors. Their indices are checked when they are made, and gradients flow through their values."""

from __future__ import annotations

import copy
import math
from typing import TYPE_CHECKING, Any, Self

from . import _core, ops
from ._core import DType, Tensor
from ._errors import bad_argument, counted, instance

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ._core import DTypeLike


def _checked_indices(op: str, arg: str, indices: Tensor, shape: tuple[int, ...], limits: Any) -> Tensor:
    if instance(op, arg, indices, Tensor).dtype not in (DType.int16, DType.int32, DType.int64):
        raise bad_argument(op, arg, indices.dtype, "int16, int32 or int64", TypeError)
    if indices.shape != shape:
        raise bad_argument(op, arg, indices.shape, f"the shape {shape}")
    outside = indices[(indices < 0) | (indices >= Tensor(limits))]
    if outside.size:
        raise bad_argument(op, arg, outside[0].item(), f"indices of 0 or more, below {limits}")
    return indices


class _Sparse:
    def __init__(
        self, values: Tensor, shape: Sequence[int], indexed_axes: int, has_blocks: bool = True
    ) -> None:
        op = type(self).__name__
        self.values = instance(op, "values", values, Tensor)
        self.shape = tuple(counted(op, "shape", size) for size in shape)
        if len(self.shape) < indexed_axes or (len(self.shape) > indexed_axes and not has_blocks):
            raise bad_argument(op, "shape", shape, f"{indexed_axes} axes" + " or more" * has_blocks)
        if values.ndim == 0 or values.shape[1:] != self.shape[indexed_axes:]:
            raise bad_argument(
                op, "values", values.shape, f"one value of shape {self.shape[indexed_axes:]} per index"
            )
        if indexed_axes == 2 and len(values) > math.prod(self.shape[:2]):
            raise bad_argument(
                op, "values", values.shape, f"no more values than the shape {self.shape} has places"
            )

    @property
    def dtype(self) -> DType:
        """That of the values."""
        return self.values.dtype

    @property
    def ndim(self) -> int:
        """The number of axes of the dense tensor."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of stored values."""
        return self.values.size

    @property
    def itemsize(self) -> int:
        """The bytes of one value."""
        return self.values.itemsize

    def _with(self, values: Tensor) -> Self:
        result = copy.copy(self)
        result.values = values
        return result

    def _positions(self) -> tuple[Tensor, ...]:
        raise NotImplementedError

    def to_dense(self) -> Tensor:
        """The dense tensor; values at one position add up."""
        return _core.index_put(_core.zeros(self.shape, self.dtype), self._positions(), self.values, True)

    def astype(self, dtype: DTypeLike) -> Self:
        """The values in another dtype."""
        return self._with(self.values.to(dtype))

    def abs(self) -> Self:
        """The absolute values."""
        return self._with(self.values.abs())

    def __neg__(self) -> Self:
        return self._with(-self.values)

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(shape={list(self.shape)}, dtype={self.dtype}, {len(self.values)} values)"
        )


class _Matrix(_Sparse):
    def _like(self, op: str, other: Any) -> Any:
        if not isinstance(other, Tensor | type(self)):
            raise bad_argument(op, "other", other, f"a Tensor or a {type(self).__name__}", TypeError)
        if other.shape != self.shape:
            raise bad_argument(op, "other", other.shape, f"the shape {self.shape}")
        return other

    def _at_positions(self, op: str, other: Any) -> Any:
        return self._like(op, instance(op, "other", other, Tensor))[self._positions()]

    def __mul__(self, other: Tensor) -> Self:
        return self._with(self.values * self._at_positions("*", other))

    def __truediv__(self, other: Tensor) -> Self:
        return self._with(self.values / self._at_positions("/", other))

    def mm(self, matrix: Tensor) -> Tensor:
        """The product with a dense matrix or vector. The work grows with the stored values."""
        if (
            self.ndim != 2
            or instance("mm", "matrix", matrix, Tensor).shape[:1] != self.shape[1:]
            or matrix.ndim > 2
        ):
            raise bad_argument(
                "mm", "matrix", matrix.shape, f"one row per column of the sparse matrix {self.shape}"
            )
        rows, columns = self._positions()
        terms = matrix[columns] * (self.values[:, None] if matrix.ndim == 2 else self.values)
        return _core.index_put(
            _core.zeros((self.shape[0], *matrix.shape[1:]), terms.dtype), [rows], terms, True
        )

    mv = __matmul__ = mm

    def sum(self, axis: int) -> Tensor:
        """The dense sums along an axis, which stays with size 1."""
        if axis not in (0, 1, -2, -1) or self.ndim != 2:
            raise bad_argument("sum", "axis", axis, "an axis of a matrix")
        kept = 1 - axis % 2
        return _core.index_put(
            _core.zeros(self.shape[kept], self.dtype), [self._positions()[kept]], self.values, True
        ).unsqueeze(axis)


class COOTensor(_Matrix):
    """A matrix as a (row, column) for each value. Several values may share a position."""

    def __init__(self, indices: Tensor, values: Tensor, shape: Sequence[int]) -> None:
        super().__init__(values, shape, 2, has_blocks=False)
        self.indices = _checked_indices("COOTensor", "indices", indices, (len(values), 2), self.shape)

    def _positions(self) -> tuple[Tensor, ...]:
        return ops.unstack(self.indices, 1)

    def _joined(self, indices: Tensor, values: Tensor) -> COOTensor:
        result = self._with(values)
        result.indices = indices
        return result

    def to_tuple(self) -> tuple[Tensor, Tensor, tuple[int, ...]]:
        """The indices, the values and the shape."""
        return self.indices, self.values, self.shape

    def coalesce(self) -> COOTensor:
        """The same matrix in row-major order, with one value per position."""
        rows, columns = self._positions()
        keys, order = _core.sort(rows.to(DType.int64) * self.shape[1] + columns, 0, False)
        is_first = keys != ops.pad(keys, (1, 0), value=-1)[:-1]
        firsts = order[is_first]
        sums = _core.index_put(
            _core.zeros(len(firsts), self.dtype), [_core.cumsum(is_first, 0) - 1], self.values[order], True
        )
        return self._joined(self.indices[firsts], sums)

    def to_csr(self) -> CSRTensor:
        """The same matrix by rows."""
        ordered = self.coalesce()
        rows, columns = ordered._positions()
        counts = _core.index_put(_core.zeros(self.shape[0], DType.int64), [rows], 1, True)
        dtype = DType.int64 if columns.dtype == DType.int64 or len(rows) >= 2**31 else DType.int32
        return CSRTensor(
            ops.pad(_core.cumsum(counts, 0), (1, 0)).to(dtype), columns.clone(), ordered.values, self.shape
        )

    def __add__(self, other: COOTensor | Tensor) -> Any:
        if isinstance(self._like("+", other), Tensor):
            return self.to_dense() + other
        assert isinstance(other, COOTensor)
        return self._joined(
            ops.cat([self.indices, other.indices]), ops.cat([self.values, other.values])
        ).coalesce()

    __radd__ = __add__

    def __sub__(self, other: COOTensor | Tensor) -> Any:
        return self + -self._like("-", other)

    def __rsub__(self, other: Tensor) -> Any:
        return -self + other

    def add(self, other: COOTensor, thresh: Any) -> COOTensor:
        """The sum, without the values whose magnitude is below `thresh`."""
        total = self + instance("add", "other", other, COOTensor)
        is_kept = total.values.abs() >= thresh
        return self._joined(total.indices[is_kept], total.values[is_kept])


class CSRTensor(_Matrix):
    """A matrix by rows: row r has the values, and their columns, from indptr[r] up to indptr[r + 1]."""

    def __init__(self, indptr: Tensor, indices: Tensor, values: Tensor, shape: Sequence[int]) -> None:
        super().__init__(values, shape, 2)
        self.indptr = _checked_indices("CSRTensor", "indptr", indptr, (self.shape[0] + 1,), len(values) + 1)
        self.indices = _checked_indices("CSRTensor", "indices", indices, (len(values),), self.shape[1])
        if indptr[0] != 0 or indptr[-1] != len(values) or ops.any(indptr[1:] < indptr[:-1]):
            raise bad_argument(
                "CSRTensor", "indptr", indptr.tolist(), f"numbers that rise from 0 to {len(values)}"
            )
        self._rows = ops.repeat_interleave(_core.arange(self.shape[0]), (indptr[1:] - indptr[:-1]).asnumpy())

    def _positions(self) -> tuple[Tensor, ...]:
        return self._rows, self.indices

    def to_tuple(self) -> tuple[Tensor, Tensor, Tensor, tuple[int, ...]]:
        """The rows' starts, the columns, the values and the shape."""
        return self.indptr, self.indices, self.values, self.shape

    def to_coo(self) -> COOTensor:
        """The same matrix by positions."""
        indices = ops.stack(self._positions(), 1)
        return COOTensor(
            indices.to(DType.int32)
            if self.indices.dtype != DType.int64 and max(self.shape) < 2**31
            else indices,
            self.values,
            self.shape,
        )


class RowTensor(_Sparse):
    """A tensor of which only the rows `indices` are other than zero."""

    def __init__(self, indices: Tensor, values: Tensor, shape: Sequence[int]) -> None:
        super().__init__(values, shape, 1)
        self.indices = _checked_indices("RowTensor", "indices", indices, (len(values),), self.shape[0])
        self.dense_shape = self.shape

    def _positions(self) -> tuple[Tensor, ...]:
        return (self.indices,)

    def mm(self, matrix: Tensor) -> Tensor:
        """The product with a dense matrix or vector."""
        rows = self.values @ matrix
        return _core.index_put(
            _core.zeros((self.shape[0], *rows.shape[1:]), rows.dtype), [self.indices], rows, True
        )

    __matmul__ = mm


def to_coo(self: Tensor) -> COOTensor:
    """The elements of a matrix that are not zero, by positions."""
    if self.ndim != 2:
        raise bad_argument("to_coo", "self", self.shape, "a matrix")
    indices = _core.nonzero(self)
    return COOTensor(
        indices.to(DType.int32) if max(self.shape) < 2**31 else indices,
        self[ops.unstack(indices, 1)],
        self.shape,
    )


def to_csr(self: Tensor) -> CSRTensor:
    """The elements of a matrix that are not zero, by rows."""
    return to_coo(self).to_csr()
