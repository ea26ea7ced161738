"""The limit of `decode`: no model, but a pass over as much memory, by rows or by columns."""

import glassine as gs
from contenders import THREADS, Stepper

VERSION = gs.__version__
STREAMED_SHAPE = 80_004, 1536  # About as many floats as GPT-2 has.


def stepper(row: str, variant: str) -> Stepper:
    gs.runtime.set_num_threads(THREADS)
    table = gs.ops.ones(STREAMED_SHAPE)
    table = table.T if variant == "rows" else table.reshape(STREAMED_SHAPE[::-1])
    vector = gs.ops.ones((1, len(table)))
    return lambda: float((vector @ table)[0, 0])
