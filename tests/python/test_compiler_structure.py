"""jit's options, cells in graph mode, blocks that compile once, constants and FLOPs."""

import numpy as np
import pytest

import glassine as gs
from glassine import Tensor, mint, nn, ops
from support import counted, run_python


def chain(x):
    return (x.sin() * 2).cos()


@pytest.mark.parametrize(("level", "launches"), [("O0", 3), ("O1", 1), ("O2", 1)])
def test_levels_and_configurations(level, launches):
    class Net(nn.Cell):
        construct = staticmethod(chain)

    class Traced(nn.Cell):
        @gs.ms_function(capture_mode="trace")
        def construct(self, x):
            return chain(x)

    x, cells = ops.ones(3), [Net(), Traced()]
    for cell in cells:
        cell.set_jit_config(gs.JitConfig(jit_level=level))
    for function in (gs.jit(chain, jit_level=level), *cells) * 2:
        assert counted("launches", function, x) == launches
    assert gs.explain(cells[1]).replays == 1
    assert counted("launches", Net().compile_and_run, x) == 1


def test_a_strict_configuration_allows_no_break():
    class Net(nn.Cell):
        def construct(self, x):
            return (x + 1).item()

    net = Net()
    net.set_jit_config(gs.JitConfig(jit_syntax_level="STRICT"))
    with pytest.raises(RuntimeError, match=r"Net\.construct: graph break"):
        net(Tensor(1))


def test_graph_mode_and_the_contexts_settings(tmp_path):
    code = f"""
        net = nn.SequentialCell(nn.Tanh(), nn.Sigmoid(), nn.ReLU())
        gs.set_context(mode=gs.GRAPH_MODE)
        saving = dict(save_graphs=True, save_graphs_path={str(tmp_path)!r})
        for settings in ({{}}, dict(jit_config={{"jit_level": "O0"}}, **saving)):
            gs.set_context(**settings)
            net(ops.ones(3))
            print(gs.explain(net).name, [graph.launches for graph in gs.explain(net).graphs])
    """
    assert run_python(code).splitlines() == ["SequentialCell.construct [1]", "SequentialCell.construct [3]"]
    assert [path.name for path in tmp_path.iterdir()] == ["graph_2"]


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: gs.jit(chain, capture_mode="source"), ValueError, "'ast', 'bytecode' or 'trace'"),
        (lambda: gs.jit(chain, jit_level="O3"), ValueError, "jit_level"),
        (lambda: gs.jit(chain, dynamic=2), ValueError, "dynamic"),
        (lambda: gs.jit(chain, fullgraph="yes"), TypeError, "fullgraph"),
        (lambda: gs.jit(chain, backend="xla"), ValueError, "backend"),
        (lambda: gs.jit(chain, level="O1"), ValueError, "'level'"),
        (lambda: gs.jit(chain, exec_order="random"), ValueError, "exec_order"),
        (lambda: gs.jit(chain, disable_passes=["fusion"]), ValueError, "'fusion', wanted names among fold"),
        (lambda: gs.jit(chain, disable_passes="fuse"), TypeError, "a list of names"),
        (lambda: gs.JitConfig(jit_level="O3"), ValueError, "jit_level"),
        (lambda: gs.JitConfig(exc_mode="fast"), ValueError, "exc_mode"),
        (lambda: gs.set_context(jit_config={"level": "O0"}), ValueError, "'level'"),
        (lambda: nn.ReLU().set_jit_config("O0"), TypeError, "JitConfig"),
        (lambda: gs.lazy_inline(nn.ReLU), ValueError, "__init__"),
        (lambda: gs.lazy_inline(chain), ValueError, "no_inline"),
        (lambda: gs.lazy_inline(policy="back"), ValueError, "policy"),
        (lambda: gs.lazy_inline(attrs=[1]), ValueError, "attrs"),
        (lambda: gs.jit_class(nn.ReLU), TypeError, "no cell"),
        (lambda: gs.jit_class(chain), TypeError, "a class"),
        (lambda: gs.flops_collection("test"), ValueError, "phase"),
    ],
)
def test_bad_options(call, kind, message):
    with pytest.raises(kind, match=message):
        call()


def train_blocks(count, width, policy=None, wrap=gs.jit, recomputes=False):
    class Block(nn.Cell):
        @gs.lazy_inline(attrs="dense", policy=policy)
        def __init__(self):
            super().__init__()
            self.norm, self.dense = nn.LayerNorm((width,)), nn.Dense(width, width)

        def construct(self, x):
            return x + self.dense(self.norm(x)).tanh()

    gs.manual_seed(0)
    net = nn.SequentialCell([Block() for _ in range(count)])
    for block in net if recomputes else ():
        block.recompute()
    optimizer = mint.optim.AdamW(net.trainable_params())
    grad_fn = gs.value_and_grad(lambda x: net(x).square().mean(), None, optimizer.parameters)

    @wrap
    def step(x):
        loss, grads = grad_fn(x)
        optimizer(grads)
        return loss

    return step, [step(ops.rand(3, width)).item() for _ in range(3)]


@pytest.mark.parametrize("recomputes", [False, True])
def test_a_repeated_block_compiles_once(recomputes):
    (few, _), (many, losses) = (train_blocks(count, 7, recomputes=recomputes) for count in (4, 48))
    assert losses == pytest.approx(train_blocks(48, 7, wrap=lambda step: step)[1], rel=1e-5)
    compiled_ops = [sum(graph.ops for graph in gs.explain(step).graphs) for step in (few, many)]
    assert compiled_ops[0] == compiled_ops[1] and not gs.explain(many).breaks


def test_blocks_are_inlined_where_one_graph_is_wanted():
    expected = train_blocks(3, 5, wrap=lambda step: step)[1]
    for step, losses in (train_blocks(3, 5, "front"), train_blocks(3, 5, wrap=gs.jit(capture_mode="trace"))):
        assert len(gs.explain(step).graphs) == 1 and losses == pytest.approx(expected, rel=1e-6)


def test_a_function_called_a_hundred_times_compiles_once():
    affine = gs.no_inline(lambda v: v * 3 + 2)
    function = gs.jit(lambda x: [x := affine(x) for _ in range(100)][-1], fullgraph=True)
    assert function(Tensor(-1.0)).item() == affine(Tensor(-1.0)).item() == -1
    assert [(graph.ops, graph.runs) for graph in gs.explain(function).graphs] == [(2, 100)]


def test_compiled_code_uses_a_class():
    @gs.ms_class
    class Holder:
        value = 10

        def func(self, x):
            return 2 * x

    holder = Holder()
    assert gs.jit(lambda x: holder.value + holder.func(x))(Tensor(5)).item() == 20


def test_constexpr():
    calls = []

    def total(limit):
        calls.append(limit)
        return sum(i for i in range(int(limit)) if i % 2 == 0 and i % 7 != 0) // 100000

    once = ops.constexpr(total)
    function = gs.jit(lambda x: x + once(100000))
    assert [function(Tensor(0)).item() for _ in range(2)] == [21428] * 2 and len(calls) == 1
    every_time = gs.constexpr(get_instance=False, name="Total", reuse_result=False)(total)
    assert (every_time.__name__, every_time()(9), every_time()(9), len(calls)) == ("Total", 0, 0, 3)
    with pytest.warns(UserWarning, match="total was given a tensor"):
        once(Tensor(5))
    assert gs.constexpr(total, check=False)(Tensor(5)) == 0


def test_flops_of_the_worked_example():
    x, weight = ops.ones((32, 400)), ops.ones((400, 120))
    gs.jit(ops.matmul)(x, weight)
    gs.jit(gs.grad(ops.matmul, (0, 1)))(x, weight)
    assert gs.flops_collection("eval") == (3_072_000,) * 4 + (False,)
    assert gs.flops_collection() == (9_216_000,) * 4 + (False,)
    again = gs.jit(gs.grad(lambda x, weight: gs.recompute(ops.matmul, x, weight), (0, 1)))
    for rows in (16, 32):
        again(ops.ones((rows, 400)), weight)
    assert gs.flops_collection() == (9_216_000, 12_288_000) * 2 + (True,)


def test_flops_of_convolution_and_attention():
    image, weight, heads = ops.ones((2, 6, 8, 8)), ops.ones((4, 3, 3, 3)), ops.ones((2, 3, 5, 4))
    gs.jit(gs.grad(lambda x, w: ops.conv2d(x, w, groups=2), (0, 1)))(image, weight)
    assert gs.flops_collection()[0] == 3 * 2 * 2 * 3 * 3 * 3 * 6 * 6 * 4
    gs.jit(gs.grad(lambda x: mint.nn.functional.scaled_dot_product_attention(x, x, x)))(heads)
    forward = 4 * 2 * 5 * 5 * 12
    # Only the scores are computed again.
    assert gs.flops_collection()[:2] == (3 * forward, 3.5 * forward)


def test_recomputation_keeps_less_in_a_graph(tmp_path):
    weight = ops.rand(64, 64) / 64

    def block(x):
        for _ in range(6):
            x = (x @ weight).tanh()
        return x

    arenas, grads = [], []
    for name, call in (("kept", lambda x: block(x)), ("recomputed", lambda x: gs.recompute(block, x))):
        function = gs.grad(lambda x, call=call: [x := call(x) for _ in range(6)][-1])
        grads.append(gs.jit(function, dump_path=tmp_path / name)(ops.ones((128, 64))))
        arenas.append(int(next((tmp_path / name).glob("*/*_reuse.txt")).read_text().split()[2]))
    np.testing.assert_array_equal(*grads)
    assert arenas[1] < arenas[0] / 2
