"""A first tile kernel.

To see it in a profile: glassine record -o profiles -- python examples/tile_hello.py
"""

# mypy: disable-error-code="valid-type"

import numpy as np

import glassine.tile as pypto


@pypto.frontend.jit(runtime_options={"run_mode": pypto.RunMode.SIM})
def add_kernel(
    x: pypto.Tensor([pypto.DYNAMIC, 4, 1, 64], pypto.DT_FP32),
    y: pypto.Tensor([pypto.DYNAMIC, 4, 1, 64], pypto.DT_FP32),
    out: pypto.Tensor([pypto.DYNAMIC, 4, 1, 64], pypto.DT_FP32),
) -> None:
    pypto.set_vec_tile_shapes(1, 4, 1, 64)
    out.move(x + y)


def main() -> None:
    generator = np.random.default_rng(0)
    for batch in (1, 3):
        x, y = generator.standard_normal((2, batch, 4, 1, 64), np.float32)
        out = np.empty_like(x)
        add_kernel(x, y, out)
        print(f"shape {out.shape}: largest difference from NumPy {np.abs(out - (x + y)).max()}")


if __name__ == "__main__":
    main()
