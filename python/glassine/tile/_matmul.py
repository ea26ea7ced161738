"""Matrix products."""

from .._core import DType
from .._errors import bad_argument
from ._elementwise import as_type, broadcast
from ._scalars import Size, agreed, least
from ._shapes import narrowed, transpose
from ._tensor import Tensor, as_dtype, tensor_of, value_of
from ._trace import current
from ._values import ANY_TILE, NO_TILE, WHOLE_AXIS, call


def _accumulator(dtype: DType) -> DType:
    if dtype.itemsize >= 4:
        return dtype
    return DType.float32 if dtype.is_floating_point else DType.int32


def matmul(
    input: Tensor,
    mat2: Tensor,
    out_dtype: DType | None = None,
    *,
    a_trans: bool = False,
    b_trans: bool = False,
) -> Tensor:
    """The product of two matrices, or of batches that broadcast, over the k that is valid in both.

    Floats of 16 bits are summed in float32, and narrow integers in int32.
    """
    for arg, given in (("input", input), ("mat2", mat2)):
        if len(value_of("matmul", arg, given).shape) < 2:
            raise bad_argument("matmul", arg, given, "at least two axes")
    if mat2.dtype != input.dtype or input.dtype == DType.bool_:
        raise bad_argument(
            "matmul", "mat2", mat2.dtype, f"numbers like the input's {input.dtype!r}", TypeError
        )
    dtype = _accumulator(input.dtype)
    if out_dtype is None:
        out_dtype = input.dtype if dtype.is_floating_point else dtype
    a, b = (
        (transpose(factor, -1, -2) if swaps else factor)._value
        for factor, swaps in ((as_type(input, dtype), a_trans), (as_type(mat2, dtype), b_trans))
    )
    agreed(a.shape[-1], b.shape[-2], "matmul: the input has {} columns, and mat2 has {} rows")
    depth = least(a.valid[-1], b.valid[-2])
    a, b = narrowed(a, -1, depth), narrowed(b, -2, depth)
    batch, valid, (a_axes, b_axes) = broadcast("matmul", [(x.shape[:-2], x.valid[:-2]) for x in (a, b)])
    operands = [(a, [*a_axes, len(batch), WHOLE_AXIS]), (b, [*b_axes, WHOLE_AXIS, len(batch) + 1])]
    shape, valid = [*batch, a.shape[-2], b.shape[-1]], [*valid, a.valid[-2], b.valid[-1]]

    op, tile = "matmul", [ANY_TILE] * len(shape)
    attributes: list[Size] = []
    if cube := current().cube_tile:
        m, k, n, splits_k = cube
        tile = [NO_TILE] * len(shape) if splits_k else [*[1] * len(batch), m[1], n[1]]
        if dtype == DType.float32:
            op, attributes = "tiled_product", [*m, *k, *n, int(splits_k)]
        elif splits_k:
            raise bad_argument("matmul", "input", input.dtype, "floats of up to 32 bits, for enable_split_k")
    result = tensor_of(call(op, operands, shape, valid, attributes, tile=tile))
    return as_type(result, as_dtype("matmul", "out_dtype", out_dtype))
