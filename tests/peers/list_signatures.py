"""Prints, as JSON, the arguments that can be passed by position in the package named by its argument."""

import importlib
import inspect
import json
import sys

found = {}
for path in (
    "ops",
    "nn",
    "mint",
    "mint.nn",
    "mint.nn.functional",
    "boost",
    "runtime",
    "communication",
    "communication.comm_func",
):
    module = importlib.import_module(f"{sys.argv[1]}.{path}")
    for name in dir(module):
        value = getattr(module, name, None)
        function = getattr(value, "_build", value.__init__) if inspect.isclass(value) else value
        if name[0] != "_" and inspect.isfunction(function):
            found[f"{path}.{name}"] = [
                (argument.name, None if argument.default is argument.empty else str(argument.default).lower())
                for argument in inspect.signature(function).parameters.values()
                if argument.kind == argument.POSITIONAL_OR_KEYWORD and argument.name != "self"
            ]
# Both name the world, the first until MindSpore knows that it runs on a CPU.
print(json.dumps(found).replace("hccl_world_group", "mccl_world_group"))
