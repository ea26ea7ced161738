"""The notice for settings that tune an accelerator or MindSpore's own compiler."""

import warnings

_has_noticed = False


def notice(what: str) -> None:
    global _has_noticed
    if not _has_noticed:
        _has_noticed = True
        warnings.warn(
            f"Glassine runs on the CPU, with its own compiler, so {what} has no effect.", stacklevel=3
        )
