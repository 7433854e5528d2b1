"""Processors that QEMU stands in for. `make arm` sets up the Arm ones."""

import os
import platform
import shutil
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

from accaudit.errors import RuntimeRefusal
from accaudit.evidence.runtimes.machine import Machine, this_machine


class Core(NamedTuple):
    name: str
    qemu: str  # QEMU's name for it
    part: int  # by which the runtimes choose some kernels
    features: tuple[str, ...]


ARM_CORES = {
    core.name: core
    for core in (
        Core("cortex-a53", "cortex-a53", 0xD03, ("asimd",)),
        Core("cortex-a72", "cortex-a72", 0xD08, ("asimd",)),
        Core("cortex-a76", "cortex-a76", 0xD0B, ("asimd", "asimddp")),
        Core("neoverse-v1", "max,sve=off,pauth=off", 0xD40, ("asimd", "asimddp", "i8mm")),
    )
}
ARM_PYTHON = "3.14"  # the latest that the runtimes have builds for
HASWELL = ["qemu-x86_64", "-cpu", "Haswell"]  # AVX2 without VNNI, which QEMU cannot emulate


def arm_folder() -> Path:
    cache_home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("ACCAUDIT_ARM") or Path(cache_home, "accaudit", "arm")).absolute()


def machine_for(kind: str) -> Machine:
    """This machine if its processor is of that kind, or else an emulated one."""
    return this_machine() if this_machine().processor.kind == kind else emulated(kind)


@cache
def emulated(kind: str) -> Machine:
    """It raises `RuntimeRefusal` with the reason if there is none."""
    if kind in ARM_CORES:
        folder = arm_folder()
        python = folder / f"system/bin/python{ARM_PYTHON}"
        is_set_up = python.exists() and (folder / "versions.json").exists()
        if not (is_set_up and shutil.which("qemu-aarch64")):
            raise RuntimeRefusal(
                "Arm emulation is not set up: run `make arm` in the book's repository"
            )
        qemu = ["qemu-aarch64", "-cpu", ARM_CORES[kind].qemu, "-L", str(folder / kind)]
        # The guest's own library comes before any of the host's.
        library = folder / "system/lib" / python.name
        return Machine(
            [*qemu, str(python)],
            [library, library / "lib-dynload", folder / "packages"],
            emulated=True,
        )
    if kind != "avx2" or (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise RuntimeRefusal(f"a processor with {kind.upper()} cannot be emulated here")
    if not shutil.which(HASWELL[0]):
        raise RuntimeRefusal(f"emulating AVX2 without VNNI needs {HASWELL[0]}, from QEMU")
    return Machine([*HASWELL, sys.executable], emulated=True)
