"""Whether an open first axis holds samples, or is part of one, such as its time."""

import re

from accaudit.formats import Model
from accaudit.graph import Site, Value

_BATCH_NAME = re.compile(r"batch|^(b|bs|n|samples?)$", re.IGNORECASE)


def is_batch(model: Model, source: Value, observed: set[Site]) -> bool:
    """It is if the file names it so, or if no node up to an observed one mixes values along it."""
    if _BATCH_NAME.search(source.first_axis):
        return True
    waiting, seen = [(source, False)], set()
    while waiting:
        value, mixed = waiting.pop()
        for node in value.readers:
            if node.op.upper() in ("SHAPE", "SIZE"):
                continue
            mixes = mixed or not model.format.keeps_samples_apart(node, value)
            if mixes and node.site in observed:
                return False
            if (node, mixes) not in seen:
                seen.add((node, mixes))
                waiting += [(result, mixes) for result in node.outputs]
    return True
