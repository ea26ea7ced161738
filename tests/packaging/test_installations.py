"""Each form that is handed out works away from the checkout. `make packaged` builds the wheel first."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support import ROOT, run

pytestmark = pytest.mark.usefixtures("empty_folder")

AWKWARD = "my 'own' 文件夹"
C_LIBRARY = {"libc", "libm", "ld-linux-x86-64", "linux-vdso"}
OTHERS_CODE = {
    "CLI11",
    "ISA-L",
    "SQLite",
    "Zstandard",
    "cereal",
    "fmt",
    "protozero",
    "simdjson",
    "xxHash",
    "GCC",
}
TRAINING = """
import glassine as gs
from glassine import mint, nn, ops

net = nn.SequentialCell(nn.Conv2d(2, 4, 3, group=2), nn.Flatten(), nn.Dense(256, 3))
optimizer = mint.optim.AdamW(net.trainable_params())
step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.CrossEntropyLoss()), optimizer)
x, y = ops.rand(16, 2, 8, 8), ops.zeros(16, gs.int32)
losses = [float(step(x, y)) for _ in range(30)]
assert losses[-1] < losses[0] / 2
"""
# What the manual's pieces of C++ take for granted.
AROUND_PIECES = """
#include <glassine/analysis.h>
#include <glassine/glassine.h>
#include <iostream>

int main() {
  using namespace glassine;
  const nn::SequentialCell net{std::make_shared<nn::Flatten>(), std::make_shared<nn::Dense>(784, 10)};
  const Tensor images = ones({2, 1, 28, 28});
  const auto train_step = [&] { net(images); };
  PIECES
}
"""


def libraries_outside(folder, binary):
    lines = run(["ldd", binary]).splitlines()
    return {Path(line.split()[0]).name.split(".")[0] for line in lines if str(folder) not in line}


def install(prefix, *components):
    for component in components:
        run(["cmake", "--install", ROOT / "build", "--prefix", prefix, "--component", component])


def test_the_wheel_brings_its_libraries_and_trains_records_and_reports():
    (wheel,) = (ROOT / "dist").glob("glassine-*manylinux*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert sum(member.file_size for member in archive.infolist()) < 120e6
        licences = {Path(name).stem for name in archive.namelist() if "/third-party/" in name}
    assert licences >= OTHERS_CODE | {"LLVM", "oneDNN", "OpenCL", "nanobind", "robin-map", "Apache-2"}

    environment = Path(AWKWARD).resolve()
    run([sys.executable, "-m", "venv", environment])
    python, command = environment / "bin/python", environment / "bin/glassine"
    run([python, "-m", "pip", "install", wheel])
    (package,) = environment.glob("lib/*/site-packages/glassine")
    for binary in [*package.glob("_*.so"), package / "_bin/glassine"]:
        assert libraries_outside(environment, binary) <= C_LIBRARY | {"libstdc++", "libgcc_s", "libz"}
    assert not list(package.parent.glob("glassine.libs/libmpi*"))

    run([command, "record", "-o", "profiles", "--", python, "-c", TRAINING])
    assert len(json.loads(run([command, "summary", "profiles", "--json"]))["ranks"][0]["steps"]) == 30
    assert list(Path("profiles").glob("PROF_*/report.html"))
    checks = {check["name"]: check for check in json.loads(run([command, "doctor", "--json"]))["checks"]}
    assert str(environment) in checks["python"]["detail"]
    assert checks["mpi"]["status"] == "ok"
    ignored = run([command, "record", "--", "grep", "SigIgn", "/proc/self/status"])
    assert int(ignored.split()[1], 16) & 1 << 12 == 0  # SIGPIPE


def test_the_commands_folder_can_be_moved():
    install("first", "command", "command_libraries")
    folder = Path("first").rename(AWKWARD).resolve()
    assert libraries_outside(folder, folder / "bin/glassine") <= C_LIBRARY
    assert {file.stem for file in folder.glob("share/doc/glassine/third-party/*.txt")} == OTHERS_CODE
    text = run([folder / "bin/glassine", "summary", ROOT / "tests/data/tables_v1.db.gz", "--json"])
    assert json.loads(text)["ranks"][0]["kernels"][0]["total_ns"] == 20_000


def configure_consumer(components):
    shutil.copytree(Path(__file__).parent / "consumer", "source", dirs_exist_ok=True)
    for file in (
        "examples/fashion_mnist.cpp",
        "tests/cpp/recorder/markers.c",
        "tests/cpp/runtime/profiled_model.cpp",
    ):
        shutil.copy(ROOT / file, "source")
    options = [f"-DCMAKE_PREFIX_PATH={Path('moved prefix').resolve()}", f"-DCOMPONENTS={components}"]
    return subprocess.run(
        ["cmake", "-S", "source", "-B", "built", "-G", "Ninja", *options], capture_output=True, text=True
    )


def test_another_project_trains_and_profiles_with_the_cmake_package():
    install("prefix", "recorder", "profiler", "runtime")
    os.rename("prefix", "moved prefix")
    assert not [file for file in Path("moved prefix").rglob("*.cmake") if str(ROOT) in file.read_text()]
    configured = configure_consumer("runtime;profiler")
    assert configured.returncode == 0, configured.stderr
    run(["cmake", "--build", "built"])
    assert str(ROOT) not in run(["ldd", "built/profiled_model"])
    assert float(re.findall(r"accuracy ([\d.]+)%", run(["built/fashion_mnist"]))[-1]) > 86
    run(["built/profiled_model"])
    assert list(Path("profiles").rglob("kernel_details.csv"))


def blocks(page, languages):
    return re.findall(rf"```(?:{languages})\n(.*?)```", page.read_text(), re.DOTALL)


def test_the_manuals_cpp_runs():
    install("prefix", "recorder", "profiler", "runtime")
    page = ROOT / "docs/cpp.md"
    Path("fit.cpp").write_text(*blocks(page, "cpp"))
    pieces = [piece for other in ROOT.glob("docs/*.md") if other != page for piece in blocks(other, "c|cpp")]
    body = "".join("{\n" + re.sub("#include.*", "", piece) + "}\n" for piece in pieces)
    Path("pieces.cpp").write_text(AROUND_PIECES.replace("PIECES", body))
    more = "add_executable(pieces pieces.cpp)\n"
    more += "target_link_libraries(pieces glassine::glassine glassine::profiler)"
    Path("CMakeLists.txt").write_text(blocks(page, "cmake")[0] + more)
    run(["cmake", "-B", "built", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={Path('prefix').resolve()}"])
    run(["cmake", "--build", "built"])
    assert run(["built/fit"]) == "1\n"
    assert "step" in run(["built/pieces"]) and Path("net.onnx").exists()


def test_the_recorder_is_a_component_of_its_own():
    install("moved prefix", "recorder")
    assert "no component 'runtime'" in " ".join(configure_consumer("runtime").stderr.split())
    assert configure_consumer("recorder").returncode == 0
    run(["cmake", "--build", "built"])
    assert run([ROOT / "build/bin/glassine", "record", "--", "built/markers"]) == "1\n"


def test_missing_dependencies_are_named_together_with_their_command():
    hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("simdjson", "CLI11")]
    done = subprocess.run(["cmake", "-S", ROOT, "-B", "built", *hidden], capture_output=True, text=True)
    assert done.returncode != 0
    assert "sudo apt-get install libsimdjson-dev libcli11-dev" in done.stderr
