# Before JAX, whose wheel would load the system's libstdc++, which is too old for conda-forge's PyTorch.
import torch  # noqa: F401
