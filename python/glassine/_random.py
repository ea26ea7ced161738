"""Seeding the default generator."""

from ._core import Generator, default_generator
from ._errors import bad_argument


def manual_seed(seed: int) -> Generator:
    """Restarts the default generator from a seed, and returns it."""
    return default_generator.manual_seed(seed)


def seed() -> int:
    """Restarts the default generator from the system's entropy, and returns the seed."""
    return default_generator.seed()


def initial_seed() -> int:
    """The default generator's seed."""
    return default_generator.initial_seed()


def set_seed(seed: int) -> None:
    """Seeds the default generator and NumPy's global one."""
    import numpy  # Importing it is most of a short program's start.

    if not isinstance(seed, int) or isinstance(seed, bool):
        raise bad_argument("set_seed", "seed", seed, "an int", TypeError)
    if seed < 0:
        raise bad_argument("set_seed", "seed", seed, "0 or more")
    manual_seed(seed)
    numpy.random.seed(seed % 2**32)
