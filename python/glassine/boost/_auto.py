"""Boost's levels and their configuration."""

import warnings
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from .. import nn
from .._errors import bad_argument, counted, instance, one_of
from ._freezing import FreezeOpt, GradientFreeze
from ._less_bn import LessBN, has_less_bn
from ._regrouping import OptimizerProcess, ParameterProcess, substituted

_OP = "AutoBoost"
_LEVELS = {"O0": (), "O1": ("less_bn", "grad_freeze"), "O2": ("less_bn", "grad_freeze", "adasum")}
# Each switch has a section of settings. Any of them may stand in 'common' instead.
_SECTIONS: dict[str, dict[str, Any]] = {
    "common": {"device_number": 8, "gradient_split_groups": None},
    "less_bn": {"fn_flag": True, "gc_flag": True},
    "grad_freeze": {"param_groups": 10, "freeze_type": 1, "freeze_p": 0.7, "total_steps": 65536},
    "adasum": {"device_number": 8},
    "grad_accumulation": {"grad_accumulation_step": 1},
    "loss_scale_group": {},
    # MindSpore's sample configuration has this section with its switch off.
    "dim_reduce": {"rho": 0.55, "gamma": 0.9, "alpha": 0.001, "sigma": 0.4, "n_components": 32}
    | {"pca_mat_path": None, "weight_load_dir": None, "timeout": 1800},
}
_SWITCHES = [name for name in _SECTIONS if name != "common"]
_DEFAULTS = {key: value for section in _SECTIONS.values() for key, value in section.items()}


def _section(config: Mapping[str, Any], name: str, *keys: str) -> dict[str, Any]:
    arg = f"boost_config_dict['{name}']"
    section = config.get(name, {})
    if not isinstance(section, Mapping):
        raise bad_argument(_OP, arg, section, "a dict", TypeError)
    if section and not keys:
        raise bad_argument(_OP, arg, section, "no settings, since it has none")
    return {one_of(_OP, arg, key, *keys): value for key, value in section.items()}


def _switches(level: str, given: dict[str, Any]) -> dict[str, bool]:
    mode = one_of(_OP, "mode", given.pop("mode", "auto"), "auto", "manual", "enable_all", "disable_all")
    for name, value in given.items():
        instance(_OP, name, value, bool)
    if given.get("dim_reduce"):
        raise ValueError(f"{_OP}: 'dim_reduce' (PCA quasi-Newton training) does not exist here; set it False")
    available = [name for name in _SWITCHES if name != "dim_reduce"]
    on = {"enable_all": available, "disable_all": []}.get(mode, _LEVELS[level])
    switches = {name: name in on for name in _SWITCHES} | (given if mode == "manual" else {})
    if overruled := [name for name, value in given.items() if switches[name] != value]:
        message = f"{_OP}: the mode '{mode}' overrules {overruled}; the mode 'manual' would follow them."
        warnings.warn(message, stacklevel=4)
    return switches


def _settings(config: Mapping[str, Any], switches: dict[str, bool]) -> dict[str, Any]:
    settings = dict(_DEFAULTS)
    for name, defaults in _SECTIONS.items():
        settings |= _section(config, name, *(_DEFAULTS if name == "common" else defaults))
    for name in _SWITCHES:
        own = _SECTIONS[name].keys() - _SECTIONS["common"].keys()
        if not switches[name] and (unused := sorted(key for key in own if settings[key] != _DEFAULTS[key])):
            message = f"{_OP}: {unused} will have no effect, since the switch '{name}' is off."
            warnings.warn(message, stacklevel=4)
    return settings


class AutoBoost:
    """Which of boost's features are on, and their settings.

    'O1' is `less_bn` and `grad_freeze`, and 'O2' adds `adasum`. `boost_config_dict` has the sections 'boost',
    with the 'mode' and the switches, 'common', and one for each switch.

    `AutoBoost()` with no arguments is the one that the program made last, which the boost cells follow unless
    they are given another.
    """

    _latest: ClassVar["AutoBoost | None"] = None

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        latest = AutoBoost._latest
        return latest if isinstance(latest, cls) and not args and not kwargs else super().__new__(cls)

    def __getnewargs__(self) -> tuple[str]:
        return (self.level,)  # Or else a copy would overwrite the latest.

    def __init__(self, level: str = "O0", boost_config_dict: Any = "") -> None:
        if not vars(self):
            self._configure(level, boost_config_dict)
            AutoBoost._latest = self

    @classmethod
    def _for_model(cls, level: str, config: Any) -> "AutoBoost":
        """The program's latest if it has this level and there is no `config`; else one apart from it."""
        if not config and cls._latest is not None and cls._latest.level == level:
            return cls._latest
        own = super().__new__(cls)
        own._configure(level, config)
        return own

    def _configure(self, level: str, given: Any) -> None:
        self.level: str = one_of(_OP, "level", level, *_LEVELS)
        self.boost_config_dict = given
        config = given or {}
        if not isinstance(config, Mapping):
            wanted = "a dict; read a JSON file with json.load"
            raise bad_argument(_OP, "boost_config_dict", given, wanted, TypeError)
        for name in config:
            one_of(_OP, "boost_config_dict", name, "boost", *_SECTIONS)
        self.boost_config = _switches(level, _section(config, "boost", "mode", *_SWITCHES))
        is_manual = config.get("boost", {}).get("mode") == "manual"
        self._needs_group_scales = is_manual and self.boost_config["loss_scale_group"]
        settings = _settings(config, self.boost_config)
        self._fn_flag, self._gc_flag = (
            instance(_OP, key, settings[key], bool) for key in _SECTIONS["less_bn"]
        )
        self._freezer = GradientFreeze(*(settings[key] for key in _SECTIONS["grad_freeze"]))
        self.device_number = counted(_OP, "device_number", settings["device_number"])
        self.grad_accumulation_step = counted(
            _OP, "grad_accumulation_step", settings["grad_accumulation_step"]
        )
        splits = settings["gradient_split_groups"]
        self.gradient_groups = (
            None
            if splits is None
            else [
                counted(_OP, "gradient_split_groups", position, 0)
                for position in (splits if isinstance(splits, tuple | list) else [splits])
            ]
        )

    def network_auto_process_train(
        self, network: nn.Cell, optimizer: nn.Optimizer
    ) -> tuple[nn.Cell, nn.Optimizer]:
        """Applies LessBN, centralisation and freezing. Returns the network and optimizer to train."""
        instance(_OP, "network", network, nn.Cell)
        is_frozen = isinstance(instance(_OP, "optimizer", optimizer, nn.Optimizer), FreezeOpt)
        if self.boost_config["less_bn"] and not (is_frozen and has_less_bn(network)):
            process = OptimizerProcess(optimizer)
            network = LessBN(network, self._fn_flag)
            process.origin_params = substituted(process.origin_params, network._replacements)
            if self._gc_flag:
                process.add_grad_centralization(network)
            if self._gc_flag or network._replacements:
                optimizer = process.generate_new_optimizer()
        if self.gradient_groups:
            ParameterProcess().assign_parameter_group(optimizer.parameters, self.gradient_groups)
        if self.boost_config["grad_freeze"] and not is_frozen:
            network, optimizer = self._freezer.freeze_generate(network, optimizer)
        return network, optimizer

    def network_auto_process_eval(self, network: nn.Cell) -> nn.Cell:
        """Changes the network as training does, so that a checkpoint of that fits it."""
        instance(_OP, "network", network, nn.Cell)
        return LessBN(network, self._fn_flag) if self.boost_config["less_bn"] else network
