"""Where a process's recording goes, and what it tells the user."""

from __future__ import annotations

import contextlib
import os
import shutil

_HOOK_FOLDER = os.path.dirname(os.path.realpath(__file__))
_RANK_VARIABLES = ("RANK_ID", "RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID")
_DEVICE_VARIABLES = ("DEVICE_ID", "LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "SLURM_LOCALID")


def tell(message: str) -> None:
    # Past sys.stderr, which the script may have turned to its log.
    with contextlib.suppress(OSError):
        os.write(2, ("glassine: " + message.replace("\n", "\n  ") + "\n").encode(errors="replace"))


def _first_number(variables: tuple[str, ...]) -> int | None:
    texts = (os.environ.get(name, "") for name in variables)
    return next((int(text) for text in texts if text.isdecimal() and int(text) < 2**31), None)


def _make_folder(path: str) -> str:
    with contextlib.suppress(FileExistsError):
        os.mkdir(path, 0o750)
    return _refuse_links(path)


def _refuse_links(folder: str) -> str:
    if os.path.realpath(folder) != folder:
        raise OSError(f"nothing is written through a link inside an output folder, as in {folder}")
    return folder


class Outputs:
    """Keeps one recording of a process, which a better one replaces."""

    def __init__(self, maker: str) -> None:
        self._maker = maker
        self._kept: str | None = None

    @property
    def has_recording(self) -> bool:
        return self._kept is not None

    def new_draft(self) -> str:
        """A folder in which nothing counts as recorded yet. `record` deletes what is left of it."""
        letters = "".join(chr(ord("A") + byte % 26) for byte in os.urandom(8))
        return _make_folder(os.path.join(_HOOK_FOLDER, f"{self._maker}_{os.getpid()}_{letters}"))

    def keep(self, draft: str, path: str, suffix: str, rank: int | None, has_model: bool) -> None:
        name = os.path.basename(draft)
        rank = _first_number(_RANK_VARIABLES) if rank is None else rank
        for word, number in (("rank", rank), ("device", _first_number(_DEVICE_VARIABLES))):
            name += "" if number is None else f"_{word}_{number}"
        if has_model:
            folder = _refuse_links(os.path.join(os.path.dirname(_HOOK_FOLDER), "data"))
        else:
            folder = _make_folder(os.path.join(_HOOK_FOLDER, "modelless"))
        os.chmod(path, 0o750 if os.path.isdir(path) else 0o640)
        os.rename(path, os.path.join(folder, name + suffix))
        earlier, self._kept = self._kept, os.path.join(folder, name + suffix)
        if earlier:
            self.remove(earlier)

    @staticmethod
    def remove(path: str) -> None:
        with contextlib.suppress(OSError):
            _refuse_links(path)
            if os.path.isdir(path):
                shutil.rmtree(path)
            else:
                os.unlink(path)
