"""Brings build/ up to date, and packs some of its components. Usage: build_wheel.py FOLDER COMPONENT..."""

import sys

from scikit_build_core import build

build.build_wheel(
    sys.argv[1],
    {
        "build-dir": "build",
        "cmake.define.GLASSINE_DEVELOPER": "ON",
        "cmake.define.CMAKE_INSTALL_MESSAGE": "NEVER",
        "cmake.args": ["--log-level=WARNING"],
        "install.components": sys.argv[2:],
    },
)
