"""As much of MindSpore as `glassine record` uses, on Ascend. It records as the mock PyTorch does."""

import logging
import sys
from types import SimpleNamespace

import mock_torch

state = mock_torch.state


class Profile(mock_torch.profile):
    def start(self):
        self.__enter__()

    def stop(self):
        self.__exit__()


class RecordFunction(mock_torch.record_function):
    def __init__(self, name):
        super().__init__(name)
        self.stop = self.__exit__

    def start(self):
        self.__enter__()


class Cell(mock_torch.Module):
    get_parameters = mock_torch.Module.parameters


def get_context(key):
    return {"device_target": "Ascend"}[key]


nn, log = SimpleNamespace(Cell=Cell), SimpleNamespace(_get_logger=logging.getLogger)
profiler = SimpleNamespace(
    **{**vars(sys.modules["torch_npu"].profiler), "profile": Profile}, Profiler=Profile
)
sys.modules["mindspore.common.api"] = SimpleNamespace(_pynative_executor=SimpleNamespace(sync=bool))
sys.modules["mindspore.profiler.profiler"] = SimpleNamespace(RecordFunction=RecordFunction)
