#!/usr/bin/env bash
# Installs peers into .peers, apart from the project's own environment. Usage: peers.sh [torch] [mindspore] [analysers]
set -euo pipefail
cd "$(dirname "$0")/.."

pip_in() { ".peers/$1/bin/python" -m pip install --quiet --disable-pip-version-check --root-user-action=ignore "${@:2}"; }

# PyTorch, JAX and ONNX Runtime, beside the Glassine that was just built.
install_torch() {
  if [[ ! -e .peers/torch/installed ]]; then
    rm -rf .peers/torch
    if command -v micromamba >/dev/null; then
      echo "Installing PyTorch's CPU build from conda-forge, and JAX, into .peers/torch"
      local python
      python=$(.venv/bin/python -c 'import sys; print(*sys.version_info[:2], sep=".")')
      micromamba create --yes --quiet --prefix "$PWD/.peers/torch" --channel conda-forge "python=$python" 'pytorch-cpu>=2.9,<3' pip
    else
      echo "Installing PyTorch and JAX into .peers/torch (several GB; with micromamba it is far less)"
      .venv/bin/python -m venv .peers/torch
      pip_in torch 'torch>=2.9,<3'
    fi
    pip_in torch 'jax>=0.10,<0.11' 'pytest>=9,<10'
    touch .peers/torch/installed
  fi
  # What the examples with real weights need, and GPT-2 as PyTorch's users know it.
  .peers/torch/bin/python -c 'import importlib.util as u; assert all(map(u.find_spec, ["transformers", "PIL", "hypothesis"]))' 2>/dev/null ||
    pip_in torch 'transformers>=4.50,<6' 'pillow>=10' 'ml_dtypes>=0.5,<1' 'hypothesis>=6.100,<7'
  # ONNX's checker and runtime, and what PyTorch's exporter needs.
  .peers/torch/bin/python -c 'import importlib.util as u; assert all(map(u.find_spec, ["onnx", "onnxruntime", "onnxscript"]))' 2>/dev/null ||
    pip_in torch 'onnx>=1.24,<1.25' 'onnxruntime>=1.32,<2' 'onnxscript>=0.7,<1'
  pip_in torch --no-deps --no-index --force-reinstall build/wheel/*.whl
}

# On its own, because it needs NumPy 1.
install_mindspore() {
  [[ -e .peers/mindspore/installed ]] && return
  echo "Installing MindSpore into .peers/mindspore"
  rm -rf .peers/mindspore
  .venv/bin/python -m venv .peers/mindspore
  pip_in mindspore 'mindspore>=2.7,<2.11' 'numpy<2'
  touch .peers/mindspore/installed
}

# Holistic Trace Analysis and msprof-analyze. The former would also bring JupyterLab, which it does not import.
install_analysers() {
  [[ -e .peers/analysers/installed ]] && return
  echo "Installing Holistic Trace Analysis and msprof-analyze into .peers/analysers"
  rm -rf .peers/analysers
  .venv/bin/python -m venv .peers/analysers
  pip_in analysers 'msprof-analyze>=8.2,<27' 'pandas>=2.2,<3' networkx plotly pydot psutil
  pip_in analysers --no-deps 'HolisticTraceAnalysis>=0.5,<0.7'
  touch .peers/analysers/installed
}

for peer in "$@"; do "install_$peer"; done
