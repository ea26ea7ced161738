"""Our exported files in ONNX's checker and in ONNX Runtime."""

import importlib
import os
import runpy

import numpy as np
import onnx
import onnxruntime
import pytest

import glassine as gs
from glassine import _core, mint, nn
from onnx_cases import CASES, check_case, export_case, flat
from random_programs import Program, read_value
from support import ROOT
from test_ops import FLOATS_ONLY, RECORDS, inputs_for, samples_of

onnxruntime.set_default_logger_severity(4)


def in_onnx_runtime(path):
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    names = [port.name for port in session.get_inputs()]
    return lambda *arrays: session.run(None, dict(zip(names, arrays, strict=True)))


def operators(path):
    return [node.op_type for node in onnx.load(path).graph.node]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


def mlp():
    weights = runpy.run_path(str(ROOT / "benchmarks/mlp.py"))["WEIGHTS"]
    a, b, c = (nn.Dense(*w.shape[::-1], w, b) for w, b in zip(weights[::2], weights[1::2], strict=True))
    return nn.SequentialCell(a, nn.ReLU(), b, nn.ReLU(), c)


def benchmarked(row):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "benchmarks")
        ours = importlib.import_module("contenders.with_glassine")
    workload = ours.WORKLOADS[row]()
    functions, weights = ours.Functions(), ours.tensors_of(workload)
    return lambda x: workload.forward(functions, weights, x)


def resnet18():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "examples")
        net = runpy.run_path(str(ROOT / "examples/resnet18.py"))["ResNet18"]()
    for name, tensor in net.state_dict().items():
        if "running" in name or "bn" in name:
            with gs.no_grad():
                tensor.copy_(mint.rand(tensor.shape) + (-0.5 if "mean" in name or "bias" in name else 0.5))
    return net


# The model, the shapes to run, and how many transposes it needs.
MODELS = {
    "mlp": (mlp, [(64, 784), (1, 784), (19, 784)], 0),
    "cnn": (lambda: benchmarked("cnn"), [(64, 1, 28, 28), (11, 1, 28, 28)], 0),
    "gpt": (lambda: benchmarked("gpt"), [(8, 128), (1, 128), (6, 41), (2, 1)], 4 * 8 + 1),
    "resnet18": (resnet18, [(1, 3, 224, 224), (2, 3, 97, 150)], 0),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_benchmarks_models(name, path):
    make, shapes, transposes = MODELS[name]
    gs.manual_seed(0)
    model, rng = make(), np.random.default_rng(0)
    batches = [rng.integers(0, 256, s) if name == "gpt" else rng.random(s, np.float32) for s in shapes]
    axes = [axis for axis, sizes in enumerate(zip(*shapes, strict=True)) if len(set(sizes)) > 1]
    gs.export(model, gs.Tensor(batches[0]), file_name=path, file_format="ONNX", dynamic_axes={0: axes})
    assert operators(path).count("Transpose") == transposes
    theirs, ours = in_onnx_runtime(path), nn.GraphCell(gs.load(path))
    for batch in batches:
        expected = model(gs.Tensor(batch)).asnumpy()
        errors = [
            abs(found - expected).max() for found in (theirs(batch)[0], ours(gs.Tensor(batch)).asnumpy())
        ]
        print(name, batch.shape, errors, abs(expected).max())
        assert max(errors) < 1e-5 * abs(expected).max()


@pytest.mark.parametrize("name", CASES)
def test_dynamic_sizes(name, path):
    export_case(name, path)
    check_case(name, in_onnx_runtime(path))
    found = operators(path)
    assert [op for op in CASES[name][2].split() if (op.lstrip("-") in found) == op.startswith("-")] == []


COMPLEX, RANDOM = {"complex"}, {"rand", "randn"}


def sample_calls(name, dtype):
    """Each sample that the op takes in that dtype: a function, its inputs and its results."""
    rng = np.random.default_rng(0)
    for shapes, attributes in samples_of(name):
        inputs = [gs.Tensor(x) for x in inputs_for(rng, name, shapes, dtype)]

        def function(*tensors, attributes=attributes):
            return _core._call_op(name, list(tensors), attributes)

        # Dropout draws other numbers there, and ONNX leaves the mean of nothing open.
        differs = ("attention" in name and attributes[2]) or (name == "mean" and inputs[0].numel() == 0)
        try:
            results = function(*inputs)
        except TypeError:
            continue
        if not differs and not any(x.dtype == gs.bfloat16 for x in results):
            yield function, inputs, flat(results)


@pytest.mark.parametrize("name", sorted(RECORDS.keys() - COMPLEX - RANDOM))
def test_every_op_record(name, path):
    count = 0
    for dtype in ["float32", "float16"] + ["int32", "uint8"] * (name not in FLOATS_ONLY):
        for function, inputs, expected in sample_calls(name, dtype):
            gs.export(function, *inputs, file_name=path)
            found = in_onnx_runtime(path)(*flat(inputs)), flat(nn.GraphCell(gs.load(path))(*inputs))
            for wanted, *results in zip(expected, *found, strict=True):
                tolerance = {"float16": 1e-2, "float32": 2e-5, "float64": 1e-6}.get(wanted.dtype.name, 0)
                for result in results:
                    note = f"{dtype} {[x.shape for x in inputs]}"
                    np.testing.assert_allclose(
                        result, wanted, tolerance, tolerance, err_msg=note, strict=True
                    )
            count += 1
            if dtype != "float32" and inputs[0].numel() > 1:
                break
    assert count > 0


def test_random_ops_draw_from_the_same_distributions(path):
    def draws(x):
        return mint.rand_like(x), mint.rand_like(x), mint.randn_like(x), mint.nn.functional.dropout(x, 0.25)

    gs.export(draws, mint.ones(2), file_name=path, dynamic_axes={"x": [0]})
    first, second, normal, dropped = in_onnx_runtime(path)(np.ones(100_000, np.float32))
    found = [first.mean(), first.var(), np.corrcoef(first, second)[0, 1], normal.std(), (dropped == 0).mean()]
    np.testing.assert_allclose(found, [0.5, 1 / 12, 0, 1, 0.25], atol=0.02)


def test_external_data_and_metadata(path, tmp_path):
    net, x = mlp(), mint.rand(3, 784)
    gs.export(net, x, file_name=path, external_data=True)
    model = gs.load_mindir(path)
    model.user_info["version"] = "2 ☃"
    edited = tmp_path / "elsewhere/edited.onnx"
    gs.save_mindir(model, edited)
    assert edited.stat().st_size < 4096
    np.testing.assert_allclose(in_onnx_runtime(edited)(x.asnumpy())[0], net(x).asnumpy(), atol=1e-5)
    before, after = onnx.load(path), onnx.load(edited)
    onnx.helper.set_model_props(before, {"version": "2 ☃"})
    assert before == after


def test_random_programs_of_views_and_writes(path):
    for seed in range(int(os.environ.get("GLASSINE_TEST_PROGRAMS", "60"))):
        program = Program(seed, differentiable=True)
        program.steps = [step for step in program.steps if step[0] is not read_value]
        arrays = [x.astype(np.float32) for x in program.inputs]
        gs.export(program, *map(gs.Tensor, arrays), file_name=path)
        found = in_onnx_runtime(path)(*arrays), flat(nn.GraphCell(gs.load(path))(*map(gs.Tensor, arrays)))
        for expected, *results in zip(program(*arrays), *found, strict=True):
            for result in results:
                np.testing.assert_allclose(result, expected, 1e-4, 1e-4, err_msg=f"seed {seed}", strict=True)
