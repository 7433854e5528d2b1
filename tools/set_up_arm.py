"""Set up the aarch64 builds of the runtimes, for QEMU to run. It installs nothing on the system.

Python comes from conda-forge, through micromamba. The runtimes get the versions installed here.
"""

import json
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from accaudit.evidence.runtimes.emulation import ARM_CORES, ARM_PYTHON, Core, arm_folder, emulated

PACKAGES = ("numpy", "onnxruntime", "ai-edge-litert")
_SYSROOT = "system/aarch64-conda-linux-gnu/sysroot"  # which holds the C library


def run(*words: object) -> None:
    subprocess.run([str(word) for word in words], check=True, stdout=subprocess.DEVNULL)


def make_root(folder: Path, core: Core) -> None:
    """QEMU looks here first, so the guest reads this /proc/cpuinfo in place of the host's."""
    (root := folder / core.name / "proc").mkdir(parents=True)
    for entry in (folder / _SYSROOT).iterdir():
        (root.parent / entry.name).symlink_to(Path("..", _SYSROOT, entry.name))
    entry = (
        f"Features\t: fp {' '.join(core.features)}\nCPU implementer\t: 0x41\nCPU architecture: 8\n"
        f"CPU variant\t: 0x0\nCPU part\t: {core.part:#x}\nCPU revision\t: 0\n\n"
    )
    cores = len(list(Path("/sys/devices/system/cpu").glob("cpu[0-9]*")))
    (root / "cpuinfo").write_text("".join(f"processor\t: {n}\n{entry}" for n in range(cores)))


def main() -> None:
    folder, versions = arm_folder(), {name: version(name) for name in PACKAGES}
    if missing := [tool for tool in ("micromamba", "qemu-aarch64") if not shutil.which(tool)]:
        sys.exit(f"{missing[0]} is missing. This needs Linux, with micromamba and qemu-user.")
    stamp, wanted = folder / "versions.json", versions | {"python": ARM_PYTHON}
    if not (stamp.exists() and json.loads(stamp.read_bytes()) == wanted):
        stamp.unlink(missing_ok=True)
        for name in ("system", "packages", *ARM_CORES):
            shutil.rmtree(folder / name, ignore_errors=True)
        folder.mkdir(parents=True, exist_ok=True)
        where = "--prefix", folder / "system", "--platform", "linux-aarch64"
        system = f"python={ARM_PYTHON}", "libstdcxx", "sysroot_linux-aarch64>=2.28"
        channel = "--override-channels", "--channel", "conda-forge"
        run("micromamba", "create", "--yes", "--quiet", *channel, *where, *system)
        platform = "--python-platform", "aarch64-manylinux_2_28", "--python-version", ARM_PYTHON
        pins = (f"{name}=={number}" for name, number in versions.items())
        target = "--target", folder / "packages", "--only-binary", ":all:"
        run(sys.executable, "-m", "uv", "pip", "install", "-q", *target, *platform, *pins)
        for core in ARM_CORES.values():
            make_root(folder, core)
        stamp.write_text(json.dumps(wanted))
    print(f"Emulation is set up in {folder}: {emulated('cortex-a53').processor}")


if __name__ == "__main__":
    main()
