#!/usr/bin/env python
"""The `glassine` command of a self-contained wheel: it becomes the program that lies inside the package."""

import importlib.util
import os
import signal
import sys

package = importlib.util.find_spec("glassine")
if package is None or package.origin is None:
    sys.exit(f"glassine: error: {sys.executable} does not find the package; install the wheel again")
# Python ignores these, and the command and what it records would inherit that.
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
os.execv(os.path.join(os.path.dirname(package.origin), "_bin", "glassine"), sys.argv)
