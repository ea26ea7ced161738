"""Prints docs/ops.md from the op records."""

from glassine import _core

print("""# Ops

These are the records that every function on tensors comes down to, and the names that kernels have in a
profile. `scripts/op_table.py` writes this page from them. A gradient can be differentiated again. *Precision*
is the op's class for mixed precision: `low` gains from 16-bit floats, and `full` needs float32's range.

| Op | Tensor arguments | Gradient | Precision |
|---|---|---|---|""")
for op in _core._op_records():
    gradient = "yes" if op["has_gradient"] else f"no: {op['no_gradient']}"
    name = f"`{op['name']}`" + (" (a view)" if op["is_view"] else "")
    print(f"| {name} | {', '.join(op['arguments'])} | {gradient} | {op['precision']} |")
