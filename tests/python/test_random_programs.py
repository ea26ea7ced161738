"""Random programs give NumPy's results, eagerly and compiled. GLASSINE_TEST_PROGRAMS sets how many."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import glassine as gs
from random_programs import Program

COUNT = int(os.environ.get("GLASSINE_TEST_PROGRAMS", "200"))


def check(seed):
    program = Program(seed)
    dtype, tolerance = (np.float32, 1e-4) if seed % 2 else (np.float64, 1e-10)
    arrays = [x.astype(dtype) for x in program.inputs]
    # Every third program works on memory that NumPy shares.
    make = gs.Tensor if seed % 3 else lambda x: gs.from_numpy(x.copy())
    runs = [(function, [make(x) for x in arrays]) for function in (program, gs.jit(program))]
    # Twice, so that the compiled graph is also replayed, on what the first call wrote.
    for _ in range(2):
        expected = program(*arrays) + arrays
        for function, tensors in runs:
            for actual, wanted in zip(function(*tensors) + tensors, expected, strict=True):
                scale = np.abs(wanted).max(initial=1)
                np.testing.assert_allclose(
                    actual.asnumpy(),
                    wanted,
                    tolerance,
                    tolerance * scale,
                    err_msg=f"seed {seed}",
                    strict=True,
                )


def test_values():
    for seed in range(COUNT):
        check(seed)


def test_values_from_two_threads_at_once():
    with ThreadPoolExecutor(2) as pool:
        # Both threads run each program, so they also meet in the kernel cache.
        list(pool.map(check, np.repeat(range(COUNT, COUNT + COUNT // 2), 2).tolist()))


def test_gradients_are_right_or_refused():
    refused = 0
    for seed in range(COUNT):
        program = Program(seed, length=14, differentiable=True)

        def loss(*inputs, program=program):
            copies = [np.array(x) if isinstance(x, np.ndarray | np.generic) else x.clone() for x in inputs]
            return sum((x * x).sum() for x in program(*copies) + copies)

        gradient = gs.grad(loss, (0, 1, 2))
        tensors = [gs.Tensor(x) for x in program.inputs]
        try:
            results = [gradient(*tensors)]
        except RuntimeError as error:
            assert "has been changed in place" in str(error)
            with pytest.raises(RuntimeError, match="has been changed in place"):
                gs.jit(gradient)(*tensors)
            refused += 1
            continue
        results.append(gs.jit(gradient)(*tensors))
        rng = np.random.default_rng(seed)
        direction = [rng.normal(size=x.shape) for x in program.inputs]
        above, below = (
            loss(*(x + step * d for x, d in zip(program.inputs, direction, strict=True)))
            for step in (1e-6, -1e-6)
        )
        for grads in results:
            slope = sum(np.sum(g.asnumpy() * d) for g, d in zip(grads, direction, strict=True))
            assert slope == pytest.approx((above - below) / 2e-6, rel=1e-5, abs=1e-5), seed
    assert 0 < refused < COUNT * 0.6
