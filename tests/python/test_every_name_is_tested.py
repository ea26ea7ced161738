"""Each public function, method, operator and layer has a case that compares it with something outside."""

import re
import runpy

import pytest

import glassine as gs
from glassine import mint, nn, ops
from support import ROOT
from test_draws import DRAWS

MINDSPORE, PYTORCH = (
    runpy.run_path(str(ROOT / f"tests/peers/{peer}_cases.py")) for peer in ("mindspore", "pytorch")
)
CODE = "\n".join(
    [
        *MINDSPORE["CASES"],
        *(code for codes in PYTORCH["CASES"].values() for code in codes),
        *PYTORCH["SPELLINGS"],
        *(call[0] for call in PYTORCH["CALLS"]),
        *DRAWS,
    ]
)
# Optimizers, schedules, metrics and containers have tests of their own.
LAYERS = [
    name
    for name in nn.__all__
    if re.search(
        r"\._(activations|convolution|layers|losses|normalization|pooling|rearranging|recurrent|transformer)",
        getattr(nn, name).__module__,
    )
]

# The public names, and what stands before one of them in a case.
NAMES = {
    "ops": (ops.__all__, r"\bops\."),
    "nn": (LAYERS, r"\b(nn|L)\."),
    "mint": (mint.__all__, r"\b(m|mint)\."),
    "mint.nn": (mint.nn.__all__, r"\bM\."),
    "mint.nn.functional": (mint.nn.functional.__all__, r"\bF\."),
    "Tensor": ([name for name in dir(gs.Tensor) if name[0] != "_"], r"(?<!ops)(?<!mint)(?<!\b[mF])\."),
}

# What no peer can be asked about in one expression, by the file that tests it.
ELSEWHERE = {
    "peers/ported_programs.py": "MultitypeFuncGraph",
    "python/test_autograd.py": "asnumpy backward grad requires_grad requires_grad_",
    "python/collective_cases.py": (
        "AllGather AllReduce AlltoAll AlltoAllV Barrier Broadcast CollectiveGather "
        "CollectiveScatter Receive Reduce ReduceOp ReduceScatter Send"
    ),
    "python/test_compiler_structure.py": "constexpr",
    "python/test_hooks.py": "register_hook",
    "python/test_layers.py": "Cell LossBase Primitive Print functional numpy quantize_weight",
    "python/test_nn.py": "optim",
    "python/test_scripts.py": "init_data",
    "python/test_sparse_and_quantized.py": (
        "QuantizedDense dequantize_weight from_numpy pack_int4 to_coo to_csr unpack_int4 weight_quant_matmul"
    ),
}


@pytest.mark.parametrize("module", NAMES)
def test_no_name_lacks_a_case(module):
    names, before = NAMES[module]
    elsewhere = {name for listed in ELSEWHERE.values() for name in listed.split()}
    assert [
        name for name in names if name not in elsewhere and not re.search(rf"{before}{name}\b", CODE)
    ] == []


@pytest.mark.parametrize("file", ELSEWHERE)
def test_the_other_names_are_where_they_are_said_to_be(file):
    text = (ROOT / "tests" / file).read_text()
    assert [name for name in ELSEWHERE[file].split() if not re.search(rf"\.{name}\b", text)] == []
