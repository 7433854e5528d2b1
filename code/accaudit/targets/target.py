"""A family of kernels, and the source that says how they add."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from accaudit.errors import ModelError, NotUnderstood
from accaudit.formats import Format
from accaudit.graph import CODES, Layer, Node, bits_of
from accaudit.steps import Kernel, Register


class Source(NamedTuple):
    repository: str
    revision: str
    files: tuple[str, ...]


def as_stored(format_: Format, node: Node) -> Iterator[Layer]:
    return format_.layers(node)


class Target(NamedTuple):
    name: str
    summary: str
    formats: tuple[str, ...]
    kernel: Callable[[Layer], Kernel | None]  # None if the target cannot run the layer
    sources: tuple[Source, ...] = ()
    # A node's sums in each form in which they may reach a kernel.
    layers: Callable[[Format, Node], Iterator[Layer]] = as_stored
    default: bool = True

    def kernel_for(self, layer: Layer) -> Kernel | None:
        """Arithmetic whose type the file fixes is the same on every target."""
        if type_ := layer.declared_type:
            return Kernel(Register(bits_of(type_), signed=CODES[type_].lo < 0))
        return self.kernel(layer)


class Plan(NamedTuple):
    """How the targets run one node."""

    kernels: dict[Layer, dict[Kernel, list[str]]]  # each with the targets that take it
    cannot_run: set[str]
    reasons: list[str]  # why some sum in it is unchecked


def plan(format_: Format, node: Node, targets: Iterable[Target]) -> Plan:
    result, alike = Plan({}, set(), []), defaultdict(list)
    for target in targets:
        alike[target.layers].append(target)
    for layers, group in alike.items():
        try:
            for layer in layers(format_, node):
                kernels = result.kernels[layer] = defaultdict(list)
                for target in group:
                    if kernel := target.kernel_for(layer):
                        kernels[kernel].append(target.name)
                    else:
                        result.cannot_run.add(target.name)
        except NotUnderstood as reason:
            result.reasons.append(str(reason))
        except ModelError as cause:
            where = f"operator {node.site.index} ({node.site.op})"
            raise ModelError(f"{where} is malformed: {cause}") from None
    return result
