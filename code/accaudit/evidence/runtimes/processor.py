"""The processor of this machine, as the runtimes see it."""

import platform
from functools import cache
from typing import Any, NamedTuple

# The features by which the runtimes choose an 8-bit kernel.
_FEATURES = ("sse4_1", "avx2", "avx512bw", "avx_vnni", "avx512_vnni", "amx_int8")


class Processor(NamedTuple):
    name: str
    features: tuple[str, ...]

    @property
    def has_vnni(self) -> bool:
        return any("vnni" in feature for feature in self.features)

    @property
    def saturates_pairs(self) -> bool:
        """Whether ONNX Runtime adds two uint8 by int8 products in 16 bits here."""
        return "avx2" in self.features and not self.has_vnni

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name, "features": list(self.features)}

    def __str__(self) -> str:
        return f"{self.name} ({', '.join(self.features) or 'no x86 vector features'})"


@cache
def processor() -> Processor:
    """It asks the processor itself, since under an emulator /proc/cpuinfo describes the host."""
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return Processor(platform.machine(), ())
    from archspec.cpu.detect import CpuidInfoCollector  # type: ignore[import-untyped]

    cpu = CpuidInfoCollector()
    features = tuple(name for name in _FEATURES if name in cpu.features)
    return Processor((cpu.brand_string() or cpu.vendor).strip(), features)
