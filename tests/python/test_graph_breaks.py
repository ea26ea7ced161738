"""Python that needs values, changes between calls, errors that name a line, and `explain`."""

import inspect

import numpy as np
import pytest

import glassine as gs
from glassine import Tensor, nn, ops
from support import counted, run_python

MODES = [
    {},
    {"jit_level": "O0"},
    {"jit_level": "O2"},
    {"capture_mode": "bytecode"},
    {"capture_mode": "trace"},
]
WHOLE = [{"fullgraph": True}, {"capture_mode": "trace"}]
NEEDS_A_VALUE = {
    "if": lambda x: x if x.sum() > 0 else -x,
    "print": lambda x: (print(x * 2), x)[1],
    "item": lambda x: x * x.max().item(),
    "numpy": lambda x: Tensor(np.sort((-x).asnumpy())),
    "shape": lambda x: x[x > 1],
}


def place_of(function, offset=0):
    return f"{__file__}:{inspect.getsourcelines(function)[1] + offset}"


@pytest.mark.parametrize("name", NEEDS_A_VALUE)
def test_a_break_is_listed_with_its_line_and_nothing_happens_twice(name, capsys):
    def function(x):
        return NEEDS_A_VALUE[name](x.add_(1).sqrt().square()).exp().log() + 1

    expected = function(Tensor([0.0, 3.0]))
    printed, compiled, x = capsys.readouterr().out, gs.jit(function), Tensor([0.0, 3.0])
    np.testing.assert_array_equal(compiled(x), expected)
    assert (x.tolist(), capsys.readouterr().out) == ([1, 4], printed)
    account = gs.explain(compiled)
    assert account.breaks[0].line.startswith(place_of(NEEDS_A_VALUE[name]))
    assert (
        account.graphs[0].ops > account.graphs[0].launches
        and account.graphs[-1].ops > account.graphs[-1].launches
    )


@pytest.mark.parametrize("options", WHOLE)
@pytest.mark.parametrize("name", NEEDS_A_VALUE)
def test_a_break_is_an_error_where_the_graph_must_be_whole(name, options):
    compiled = gs.jit(NEEDS_A_VALUE[name], **options)
    for function in (compiled, gs.jit(compiled)):
        with pytest.raises(RuntimeError, match=f"graph break at {place_of(NEEDS_A_VALUE[name])}"):
            function(Tensor([1.0, 2.0]))


def test_a_trace_freezes_no_value_that_was_there_before():
    flag = Tensor(True)
    for function in (lambda x: x * 2 if flag else x, lambda x: x * x.item(), lambda x: ops.arange(x)):
        with pytest.raises(RuntimeError, match=r"graph break.*capture_mode='ast'"):
            gs.jit(function, capture_mode="trace")(Tensor(3))


def test_a_loop_on_a_tensor_compiles_its_body_once():
    @gs.jit
    def halve(x):
        while x.max() > 1:
            x = x / 2
        return x

    assert halve(Tensor([1024.0, 3.0])).tolist() == [1, 3 / 1024]
    account = gs.explain(halve)
    assert [graph.runs for graph in account.graphs] == [1, 10] and account.breaks[0].count == 11


@pytest.mark.parametrize("options", MODES)
def test_an_error_in_compiled_code_names_the_line(options):
    def function(table, rows):
        picked = table[rows]
        return picked.sum() // rows.min()

    compiled = gs.jit(function, **options)
    assert compiled(ops.arange(3), Tensor([1, 2])).item() == 3
    with pytest.raises(
        IndexError, match=f"got 3, wanted an index.*called at {place_of(function, 1)} in function"
    ):
        compiled(ops.arange(3), Tensor([1, 3]))
    with pytest.raises(ValueError, match=f"divisor.*called at {place_of(function, 2)} in function"):
        compiled(ops.arange(3), Tensor([0, 2]))


class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.scale, self.dense, self.norm = 2, nn.Dense(2, 2, 1.0, 0.5), nn.BatchNorm1d(2)

    def construct(self, x):
        return self.norm(self.dense(x) * self.scale)


@pytest.mark.parametrize("options", MODES)
def test_changes_between_calls_give_eagers_results(options):
    handles = []
    changes = [
        lambda net: setattr(net, "scale", 3),
        lambda net: net.set_train(),
        lambda net: net.set_train(False),
        lambda net: handles.append(net.dense.register_forward_hook(lambda cell, args, out: out.sin())),
        lambda net: handles.pop(0).remove(),
        lambda net: setattr(net, "dense", nn.Dense(2, 2, 2.0, 0.0)),
        lambda net: net.dense.weight.set_data(4),
        lambda net: net.dense.to_float(gs.float16),
    ]
    eager, compiled = Net(), gs.jit(Net(), **options)
    for change in [id, *changes]:
        change(eager), change(compiled)
        for _ in range(2):
            x = ops.rand(4, 2)
            with gs.no_grad():
                np.testing.assert_allclose(compiled(x), eager(x), 1e-6, 1e-6)


FACTOR = 1


@pytest.mark.parametrize("options", MODES[:-1])
def test_a_changed_global_is_seen(options, monkeypatch):
    function = gs.jit(lambda x: x * FACTOR, **options)
    for factor in (1, 2, Tensor([3, 4])):
        monkeypatch.setitem(globals(), "FACTOR", factor)
        assert function(Tensor([1, 1])).tolist() == (Tensor([1, 1]) * factor).tolist()


@pytest.mark.parametrize("options", MODES)
@pytest.mark.parametrize("order", [1, -1])
def test_changed_aliasing_gives_eagers_results(options, order):
    def function(x, y):
        x += y
        return x * y

    compiled = gs.jit(function, **options)
    ways = [lambda a, b: (a, b), lambda a, b: (a, a), lambda a, b: (a, a[::-1]), lambda a, b: (a[:2], a[1:])]
    for way in ways[::order] * 2:
        runs = [(f, Tensor([1.0, 2.0, 3.0]), Tensor([4.0, 5.0, 6.0])) for f in (function, compiled)]
        expected, found = ([f(*way(a, b)).tolist(), a.tolist(), b.tolist()] for f, a, b in runs)
        assert found == expected


@pytest.mark.parametrize("mode", ["ast", "trace"])
def test_a_hook_recompiles_only_the_graphs_that_it_touches(mode):
    first, second = (
        gs.jit(nn.SequentialCell(nn.Dense(2, n), nn.Tanh()), capture_mode=mode) for n in (31, 33)
    )
    x = ops.ones((1, 2))
    first(x), second(x)
    with first[0].register_forward_hook(lambda cell, args, out: out.cos() * len(mode)):
        assert (counted("graphs_compiled", first, x) <= 1, counted("graphs_compiled", second, x)) == (True, 0)
    assert counted("graphs_compiled", first, x) == 0
    assert [len(gs.explain(net).graphs) for net in (first, second)] == [2, 1]


def test_explain_reads_well():
    def function(x):
        y = (x.atan() + 1).sum(0)
        return y * y[0].item()

    compiled = gs.jit(function)
    for rows in (2, 3, 4):
        compiled(ops.ones((rows, 5)))
    lines = str(gs.explain(compiled)).splitlines()
    assert lines[0].endswith("function: 3 calls, 3 graphs, 3 graph breaks")
    assert (
        "3 ops in 1 launch, fixed sizes" in lines[1]
        and "dynamic sizes" in lines[5]
        and lines[5].endswith("2 runs")
    )
    assert lines[6] == "    an input of op 1, atan, changed shape from [2, 5] to [3, 5]"
    assert lines[7] == f"  break at {place_of(function, 2)} in function, 3 times"
    assert len(gs.explain(function, ops.ones((2, 5))).breaks) == 1
    with pytest.raises(ValueError, match="arguments to call it with"):
        gs.explain(function)


def test_the_graph_cache_is_bounded():
    code = """
        import resource
        function = gs.jit(lambda x: [x := x[1:] + 1 for _ in range(30)][-1], jit_level="O2")
        for first in (100, 2100):
            for size in range(first, first + 2000):
                function(ops.ones(size))
            print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
        print(len(gs.explain(function).graphs))
    """
    before, after, listed = map(int, run_python(code).split())
    assert after < before * 1.1 and listed == 256
