"""Tile kernels on PyTorch's tensors."""

import runpy
import sys
from pathlib import Path

import pytest
import torch

import glassine as gs
import glassine.tile as pypto
from command_support import REPOSITORY, glassine, table

EXAMPLES = runpy.run_path(str(REPOSITORY / "examples/tile_kernels.py"))
Rank4 = pypto.Tensor([pypto.STATIC] * 4, pypto.DT_FP32)


@pypto.frontend.jit(runtime_options={"run_mode": pypto.RunMode.NPU})
def add_direct_kernel(x: Rank4, y: Rank4, z: Rank4):
    pypto.set_vec_tile_shapes(1, 4, 1, 64)
    z.move(x + y)


@pytest.mark.usefixtures("empty_folder")
def test_a_profile_shows_the_kernel_by_name_and_type():
    x, y, z = torch.rand(3, 1, 4, 1, 64)
    with gs.profiler.profile(
        schedule=gs.profiler.schedule(skip_first=5, wait=0, warmup=0, active=1, repeat=1),
        on_trace_ready=gs.profiler.tensorboard_trace_handler("out"),
    ) as profiler:
        for _ in range(10):
            add_direct_kernel(x, y, z)
            profiler.step()
    assert torch.equal(z, x + y)
    (path,) = Path("out").rglob("kernel_details.csv")
    assert [(row["Name"], row["Type"]) for row in table(path)] == [("PYPTO_add_direct_kernel", "PyPTO")]


@pytest.mark.usefixtures("empty_folder")
def test_record_shows_the_kernel_beside_pytorchs_own():
    example = str(REPOSITORY / "examples/tile_hello.py")
    Path("job.py").write_text(
        f"import runpy, torch\nadd = runpy.run_path({example!r})['add_kernel']\n"
        "x, y, out = torch.rand(3, 1, 4, 1, 64)\nadd(x, y, out)\nassert torch.equal(out, x + y)"
    )
    glassine("record", "-o", "out", sys.executable, "job.py")
    rows = [row for path in Path("out").glob("PROF_*/*/op_summary_*.csv") for row in table(path)]
    assert [row["OP Type"] for row in rows if row["Op Name"] == "PYPTO_add_kernel"] == ["PyPTO"]


def test_the_examples_give_pytorchs_values():
    torch.manual_seed(0)
    functional = torch.nn.functional
    x, gamma, (q, k, v) = torch.randn(50, 300), torch.randn(300), torch.randn(3, 2, 600, 32)
    for name, inputs, options, expected in [
        ("softmax", [x], {}, x.softmax(-1)),
        ("rms_norm", [x, gamma], {}, functional.rms_norm(x, [300], gamma, 1e-6)),
        ("attention", [q, k, v], {}, functional.scaled_dot_product_attention(q, k, v)),
        (
            "attention",
            [q, k, v],
            {"causal": True},
            functional.scaled_dot_product_attention(q, k, v, is_causal=True),
        ),
    ]:
        out = torch.empty_like(expected)
        EXAMPLES[name](*inputs, out, **options)
        torch.testing.assert_close(out, expected)


def test_bfloat16_is_shared_and_summed_in_float32():
    @pypto.jit
    def product(a: pypto.Tensor[[...], pypto.DT_BF16], out: pypto.Tensor):
        pypto.set_cube_tile_shapes([16, 16], [64, 64], [16, 16])
        out[:] = pypto.matmul(a, a, pypto.DT_FP32, b_trans=True)

    a, out = torch.randn(20, 200).bfloat16(), torch.empty(20, 20)
    product(a, out)
    torch.testing.assert_close(out, a.float() @ a.float().T, rtol=1e-5, atol=1e-4)


def test_a_tensor_that_requires_a_gradient_needs_a_function_of_pytorchs():
    class Softmax(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.out = torch.empty_like(x)
            EXAMPLES["softmax"](x, context.out)
            return context.out

        @staticmethod
        def backward(context, grad):
            return context.out * (grad - (context.out * grad).sum(-1, keepdim=True))

    x = torch.randn(3, 5, requires_grad=True)
    with pytest.raises(RuntimeError, match="'x' requires a gradient, and PyTorch cannot follow"):
        EXAMPLES["softmax"](x, torch.empty(3, 5))
    found, expected = (torch.autograd.grad(y[0, 1], x) for y in (Softmax.apply(x), x.softmax(-1)))
    torch.testing.assert_close(found, expected)
