"""Other programs' ONNX files: the standard's own cases, and models that PyTorch exports."""

import warnings

import numpy as np
import onnx
import pytest
import torch
import transformers
from onnx.backend.test.case.node import collect_testcases

import glassine as gs
from glassine import nn
from onnx_cases import flat
from support import ROOT, run

T = torch.nn
# What Glassine says where it knows that it cannot run a file.
REFUSALS = ("Glassine lacks", "Glassine reads", "Glassine quantises", "training mode")


def test_the_standards_cases_are_right_or_refused_by_name(tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    passed, wrong = 0, {}
    for case in cases:
        # The expanded ones repeat the others in simpler operators, and nobody can repeat random numbers.
        if any(word in case.name for word in ("expanded", "training_dropout", "bernoulli")):
            continue
        onnx.save(case.model, tmp_path / "case.onnx")
        inputs, outputs = (
            [onnx.numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else x for x in values]
            for values in case.data_sets[0]
        )
        try:
            found = flat(nn.GraphCell(gs.load(tmp_path / "case.onnx"))(*map(gs.Tensor, inputs)))
            for result, expected in zip(found, map(np.asarray, outputs), strict=True):
                assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
                tolerance = {"float16": 4e-3, "bfloat16": 2e-2}.get(result.dtype.name, 1e-6)
                np.testing.assert_allclose(result.astype(float), expected.astype(float), 1e-3, tolerance)
            passed += 1
        except Exception as error:
            if not any(refusal in str(error) for refusal in REFUSALS):
                wrong[case.name] = " ".join(str(error).split())[:200]
    print(passed, "passed", *wrong.items(), sep="\n")
    assert wrong == {}
    assert passed > 700


class Vision(T.Module):
    def __init__(self):
        super().__init__()
        self.down = T.Sequential(
            *(T.Conv2d(3, 8, 3, 2, 1), T.BatchNorm2d(8), T.Hardswish(), T.Conv2d(8, 8, 3, 1, 1, groups=8)),
            *(T.GroupNorm(2, 8), T.ReLU6(), T.ReflectionPad2d(1), T.MaxPool2d(3, 1), T.AvgPool2d(3, 1, 1)),
        )
        self.up = T.Sequential(T.ConvTranspose2d(8, 4, 2, 2), T.PReLU(4), T.Upsample(None, 2, "bilinear"))
        self.head = T.Sequential(T.AdaptiveAvgPool2d(1), T.Flatten(), T.Linear(8, 5), T.LogSoftmax(1))

    def forward(self, x):
        features = self.down(x)
        return self.up(features), self.head(features)


class Recurrent(T.Module):
    def __init__(self):
        super().__init__()
        self.table = T.Embedding(50, 6)
        self.lstm, self.gru = (
            T.LSTM(6, 4, batch_first=True, bidirectional=True),
            T.GRU(8, 3, batch_first=True),
        )

    def forward(self, x):
        return (self.gru(self.lstm(self.table(x))[0])[0][:, -1],)


class Language(T.Module):
    def __init__(self, family):
        super().__init__()
        sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 24}
        config = transformers.AutoConfig.for_model(family, vocab_size=50, use_cache=False, **sizes)
        self.model = transformers.AutoModel.from_config(config)

    def forward(self, x):
        return (self.model(x).last_hidden_state,)


MODELS = {
    "vision": (Vision, False),
    "vision, by torch.export": (Vision, True),
    "recurrent": (Recurrent, False),
    "bert": (lambda: Language("bert"), False),
    "llama, by torch.export": (lambda: Language("llama"), True),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", MODELS)
def test_pytorchs_models_at_other_sizes(name, tmp_path):
    make, dynamo = MODELS[name]
    torch.manual_seed(0)
    model, path = make().eval(), tmp_path / "model.onnx"

    def batch(count, size):
        return torch.rand(count, 3, size, 12) if make is Vision else torch.randint(50, (count, size))

    axes = {"x": {0: "batch", 2 if make is Vision else 1: "size"}}
    free = {"dynamic_shapes" if dynamo else "dynamic_axes": axes}
    torch.onnx.export(model, (batch(2, 8),), path, input_names=["x"], dynamo=dynamo, verbose=False, **free)
    x = batch(3, 14)
    for found, expected in zip(
        flat(nn.GraphCell(gs.load(path))(gs.Tensor(x.numpy()))), model(x), strict=True
    ):
        np.testing.assert_allclose(found, expected.detach().numpy(), 1e-4, 1e-5)


def test_a_real_mindir_file_is_pointed_to_onnx(tmp_path):
    code = "import mindspore as m; m.export(m.nn.ReLU(), m.ops.ones(2), file_name='a', file_format='MINDIR')"
    run([ROOT / ".peers/mindspore/bin/python", "-c", code], cwd=tmp_path)
    (tmp_path / "b.onnx").write_bytes((tmp_path / "a.mindir").read_bytes())
    for name in ("a.mindir", "b.onnx"):
        for read, error in ((gs.load, RuntimeError), (gs.load_mindir, ValueError)):
            with pytest.raises(error, match=r"is a MindIR file.*file_format='ONNX'"):
                read(tmp_path / name)
