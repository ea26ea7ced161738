"""The `glassine` command of a self-contained wheel. The package itself would be slower to import."""

import os
import signal
import sys


def main() -> None:
    # Python ignores these, and the command and what it records would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execv(os.path.join(os.path.dirname(__file__), "glassine", "_bin", "glassine"), sys.argv)
