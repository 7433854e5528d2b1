"""The processor of this machine, as the runtimes see it."""

import platform
import re
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

# The features by which the runtimes choose an 8-bit kernel.
_X86 = ("sse4_1", "avx2", "avx512bw", "avx_vnni", "avx512_vnni", "amx_int8")
_ARM = ("asimd", "asimddp", "i8mm")
_ARM_PARTS = {
    "0xd03": "Cortex-A53",
    "0xd08": "Cortex-A72",
    "0xd0b": "Cortex-A76",
    "0xd40": "Neoverse V1",
}


class Processor(NamedTuple):
    name: str
    features: tuple[str, ...]
    emulated: bool = False

    @property
    def has_vnni(self) -> bool:
        return any("vnni" in feature for feature in self.features)

    @property
    def saturates_pairs(self) -> bool:
        """Whether ONNX Runtime adds two uint8 by int8 products in 16 bits here."""
        return "avx2" in self.features and not self.has_vnni

    @property
    def kind(self) -> str:
        """The processor that stands for it in the targets, or "other"."""
        if "asimddp" in self.features:
            return "neoverse-v1" if "i8mm" in self.features else "cortex-a76"
        if "asimd" in self.features:
            return "cortex-a53" if self.name == "Cortex-A53" else "cortex-a72"
        return "vnni" if self.has_vnni else "avx2" if self.saturates_pairs else "other"

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name, "features": list(self.features)} | {"emulated": self.emulated}

    def __str__(self) -> str:
        features = ", ".join(self.features) or "no known vector features"
        return f"{self.name} ({features})" + ", emulated by QEMU" * self.emulated


@cache
def processor() -> Processor:
    if (machine := platform.machine().lower()) in ("aarch64", "arm64"):
        return _arm()
    if machine not in ("x86_64", "amd64"):
        return Processor(machine, ())
    from archspec.cpu.detect import CpuidInfoCollector  # type: ignore[import-untyped]

    cpu = CpuidInfoCollector()  # under an emulator, /proc/cpuinfo describes the host
    features = tuple(name for name in _X86 if name in cpu.features)
    return Processor((cpu.brand_string() or cpu.vendor).strip(), features)


def _arm() -> Processor:
    if not (info := Path("/proc/cpuinfo")).exists():
        return Processor("Arm", _ARM[:2])  # macOS and Windows both require the dot product
    words = re.findall(r"\w+", info.read_text())
    name = next((_ARM_PARTS[word] for word in words if word in _ARM_PARTS), "Arm")
    return Processor(name, tuple(feature for feature in _ARM if feature in words))
