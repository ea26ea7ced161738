"""What `glassine doctor` says of the machine, and of the toolkits that the environment names."""

import os
import subprocess
from pathlib import Path

import pytest

from command_support import BINARIES, GLASSINE
from doctor_support import doctor, expect, follow, mock_package, put


@pytest.fixture(autouse=True)
def package(empty_folder):
    mock_package()


def test_cores_follow_the_affinity_mask():
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0))), GLASSINE]
    expect(
        doctor(command=pinned)["cores"], "ok", f"1 usable: {os.cpu_count()} online, 1 in the affinity mask"
    )
    expect(doctor(command=pinned, OMP_NUM_THREADS="1,4")["cores"], "ok")
    expect(doctor(command=pinned, OMP_NUM_THREADS=2)["cores"], "warning", "is '2'", "at most 1")
    expect(doctor(OMP_NUM_THREADS="all")["cores"], "warning", "is 'all'", "no count")


def test_the_instruction_set_is_the_one_in_cpuinfo():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    if not {"avx2", "fma", "f16c"} <= flags:
        pytest.skip("the processor has only the baseline")
    best = "avx512" if {"avx512f", "avx512bw", "avx512dq", "avx512vl"} <= flags else "avx2"
    expect(doctor()["instructions"], "ok", best)
    expect(doctor(GLASSINE_ISA="baseline")["instructions"], "warning", f"the processor has {best}", "unset")
    expect(doctor(GLASSINE_ISA="neon", status=1)["instructions"], "failed", "'neon'", "Unset GLASSINE_ISA")


@pytest.mark.parametrize(
    ("current", "available", "status", "detail", "remedy"),
    [
        ("tsc", "tsc hpet", "ok", "the processor's counter", ""),
        ("kvm-clock", "kvm-clock tsc", "ok", "clock_gettime, from kvm-clock", ""),
        ("hpet", "tsc hpet", "warning", "too slow", "echo tsc | sudo tee"),
        ("acpi_pm", "acpi_pm", "warning", "too slow", "dmesg"),
    ],
)
def test_the_clock(current, available, status, detail, remedy):
    put("clock/current_clocksource", current + "\n")
    put("clock/available_clocksource", available + " \n")
    script = 'mount --bind clock /sys/devices/system/clocksource/clocksource0 && exec "$@"'
    with_that_clock = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    if subprocess.run([*with_that_clock, "true"], capture_output=True).returncode != 0:
        pytest.skip("no mount namespace can be made here")
    expect(doctor(command=[*with_that_clock, GLASSINE])["clock"], status, detail, remedy)


def test_refused_counters_come_with_the_setting_that_allows_them():
    soft_counters = BINARIES.parent / "lib/libglassine_test_soft_counters.so"
    paranoia = Path("/proc/sys/kernel/perf_event_paranoid")
    remedy = "sysctl" if paranoia.exists() and int(paranoia.read_text()) > 2 else "CAP_PERFMON"
    checks = doctor(LD_PRELOAD=soft_counters, SOFT_COUNTERS_DENY=1)
    expect(checks["counters"], "warning", "not allowed", remedy)


class TestCache:
    def test_it_is_measured_and_left_as_it_was(self):
        expect(doctor(GLASSINE_CACHE_DIR="new/cache")["cache"], "ok", "holds 0 kernels")
        assert os.listdir() == ["site"]
        folder = put("cache/kernels/a", "x" * 300).parent
        put(folder / "b", "x" * 200)
        expect(doctor(GLASSINE_CACHE_DIR="cache")["cache"], "ok", f"{folder} holds 2 kernels in 500 B")
        assert sorted(os.listdir(folder)) == ["a", "b"]

    @pytest.mark.parametrize("opened", ["it's shared", "it's shared/kernels"])
    def test_one_that_others_can_write_is_mended_by_the_remedy(self, opened):
        put("it's shared/kernels/a")
        Path(opened).chmod(0o777)
        check = doctor(GLASSINE_CACHE_DIR="it's shared")["cache"]
        expect(check, "warning", "may not hold code", "chmod")
        follow(check["remedy"])
        expect(doctor(GLASSINE_CACHE_DIR="it's shared")["cache"], "ok")

    def test_an_unusable_one_is_a_warning(self):
        for folder in (put("file"), "/proc/glassine"):
            expect(doctor(GLASSINE_CACHE_DIR=folder)["cache"], "warning", "cannot be written", "of your own")
        checks = doctor(GLASSINE_CACHE_DIR=None, XDG_CACHE_HOME=None, HOME=None)
        expect(checks["cache"], "warning", "HOME is set")


CUDA_12_4_1 = '{"cuda" : {"name" : "CUDA SDK", "version" : "12.4.1"}, "cuda_cccl" : {"version" : "12.4.127"}}'
CUDA_12_4 = "#define CUDA_VB 1\n#define CUDA_VERSION 12040\n"
CANN_8_3 = "package_name=Ascend-cann-toolkit\ninnerversion=V100R001C23\nversion=8.3.RC2\n"
CANN_8_0 = "# version: 1.0\nopp_running_version=[7.5:7.0]\ntoolkit_running_version=[7.6.0.1.220:8.0.0]\n"


class TestToolkits:
    def test_none_is_needed(self):
        checks = doctor(CUDA_HOME="")
        expect(checks["cuda"], "absent", "CUDA_HOME")
        expect(checks["cann"], "absent", "ASCEND_HOME_PATH")

    @pytest.mark.parametrize(
        ("variable", "file", "text", "version"),
        [
            ("CUDA_HOME", "version.json", CUDA_12_4_1, "12.4.1"),
            ("CUDA_PATH", "version.json", "\ufeff" + CUDA_12_4_1 + "\r\n", "12.4.1"),
            ("CUDA_HOME", "version.txt", "CUDA Version 10.2.89\n", "10.2.89"),
            ("CUDA_HOME", "include/cuda.h", CUDA_12_4, "12.4"),
            ("ASCEND_HOME_PATH", "aarch64-linux/ascend_toolkit_install.info", CANN_8_3, "8.3.RC2"),
            ("ASCEND_TOOLKIT_HOME", "version.cfg", CANN_8_0, "8.0.0"),
        ],
    )
    def test_its_version_is_read_whatever_the_folders_name(self, variable, file, text, version):
        folder = Path("tmp/opt/binutils").absolute()  # MindSpore refuses a path with "/tmp/" or "/bin" in it.
        put(folder / file, text)
        check = doctor(**{variable: folder})["cuda" if "CUDA" in variable else "cann"]
        expect(check, "ok", f"{version} in {folder} ({variable})")

    def test_a_folder_without_one_is_a_warning(self):
        put("cut/version.json", CUDA_12_4_1[:30])
        os.mkfifo("cut/version.txt")
        checks = doctor(CUDA_HOME="cut", ASCEND_HOME_PATH="gone")
        expect(checks["cuda"], "warning", "missing or damaged", "Set CUDA_HOME")
        expect(checks["cann"], "warning", "no folder", "Set ASCEND_HOME_PATH")

    def test_variables_must_agree(self):
        put("a/version.json", CUDA_12_4_1)
        put("b/include/cuda.h", CUDA_12_4)
        put("c/version.txt", "CUDA Version 10.2.89")
        expect(doctor(CUDA_HOME="a", CUDA_PATH="b")["cuda"], "ok")
        expect(doctor(CUDA_HOME="a", CUDA_PATH="c")["cuda"], "warning", "10.2.89", "one folder")
