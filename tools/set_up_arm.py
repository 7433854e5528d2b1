"""Set up the aarch64 builds of the runtimes, for QEMU to run. It installs nothing on the system.

It needs Debian's apt-get and dpkg-deb. The runtimes get the versions that are installed here.
"""

import json
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from accaudit.evidence.runtimes.emulation import ARM_CORES, Core, arm_folder, emulated

PACKAGES = ("numpy", "onnxruntime", "ai-edge-litert")


def run(*words: object) -> None:
    subprocess.run([str(word) for word in words], check=True, stdout=subprocess.DEVNULL)


def unpack_python(root: Path) -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)  # apt downloads as another user
        for part in ("lists/partial", "cache/archives/partial"):
            (folder / part).mkdir(parents=True)
        (folder / "status").touch()
        settings = {
            "APT::Architecture": "arm64",
            "APT::Architectures": "arm64",
            "Dir::State::lists": folder / "lists",
            "Dir::State::status": folder / "status",
            "Dir::Cache": folder / "cache",
        }
        apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
        run(*apt, "update")
        run(*apt, "install", "--download-only", "--no-install-recommends", "python3", "libstdc++6")
        for package in folder.glob("cache/archives/*.deb"):
            run("dpkg-deb", "-x", package, root)


def make_root(folder: Path, core: Core) -> None:
    """QEMU looks here first, so the guest reads this /proc/cpuinfo in place of the host's."""
    (root := folder / core.name / "proc").mkdir(parents=True)
    for entry in (folder / "system").iterdir():
        if entry.name != "proc":
            (root.parent / entry.name).symlink_to(Path("..", "system", entry.name))
    if not (root.parent / "lib").exists():
        (root.parent / "lib").symlink_to("usr/lib")
    entry = (
        f"Features\t: fp {' '.join(core.features)}\nCPU implementer\t: 0x41\nCPU architecture: 8\n"
        f"CPU variant\t: 0x0\nCPU part\t: {core.part:#x}\nCPU revision\t: 0\n\n"
    )
    cores = len(list(Path("/sys/devices/system/cpu").glob("cpu[0-9]*")))
    (root / "cpuinfo").write_text("".join(f"processor\t: {n}\n{entry}" for n in range(cores)))


def main() -> None:
    folder, versions = arm_folder(), {name: version(name) for name in PACKAGES}
    if missing := [tool for tool in ("apt-get", "qemu-aarch64") if not shutil.which(tool)]:
        sys.exit(f"{missing[0]} is missing. This needs Debian, with its package qemu-user.")
    stamp = folder / "versions.json"
    if not (stamp.exists() and json.loads(stamp.read_bytes()) == versions):
        stamp.unlink(missing_ok=True)
        for name in ("system", "packages", *ARM_CORES):
            shutil.rmtree(folder / name, ignore_errors=True)
        folder.mkdir(parents=True, exist_ok=True)
        unpack_python(folder / "system")
        python = (folder / "system/usr/bin/python3").resolve().name.removeprefix("python")
        platform = "--python-platform", "aarch64-manylinux_2_28", "--python-version", python
        pins = (f"{name}=={number}" for name, number in versions.items())
        target = "--target", folder / "packages", "--only-binary", ":all:"
        run(sys.executable, "-m", "uv", "pip", "install", "-q", *target, *platform, *pins)
        for core in ARM_CORES.values():
            make_root(folder, core)
        stamp.write_text(json.dumps(versions))
    print(f"Emulation is set up in {folder}: {emulated('cortex-a53').processor}")


if __name__ == "__main__":
    main()
