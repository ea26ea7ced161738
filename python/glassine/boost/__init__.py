"""Ways to train that trade exactness for time or memory. `Model(boost_level=...)` combines them."""

from ._accumulation import GradientAccumulation
from ._adasum import AdaSum
from ._auto import AutoBoost
from ._cells import BoostTrainOneStepCell, BoostTrainOneStepWithLossScaleCell, freeze_cell
from ._freezing import FreezeOpt, GradientFreeze
from ._group_scale import GroupLossScaleManager
from ._head import CommonHeadLastFN
from ._less_bn import LessBN
from ._regrouping import OptimizerProcess, ParameterProcess

__all__ = [
    "AdaSum",
    "AutoBoost",
    "BoostTrainOneStepCell",
    "BoostTrainOneStepWithLossScaleCell",
    "CommonHeadLastFN",
    "FreezeOpt",
    "GradientAccumulation",
    "GradientFreeze",
    "GroupLossScaleManager",
    "LessBN",
    "OptimizerProcess",
    "ParameterProcess",
    "freeze_cell",
]
