"""From a file to its graph, and back. The content decides the format, not the name."""

import os
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NamedTuple, Protocol, cast

from accaudit.errors import ModelError, NotUnderstood
from accaudit.formats.files import map_file
from accaudit.graph import Array, Graph, Layer, Node, Operand, Value


class Format(Protocol):
    """What each format's package offers. It says what the file says, and knows no runtime."""

    NAME: str

    def recognizes(self, head: bytes, /) -> bool: ...

    def read(self, data: memoryview, path: Path, /) -> Graph: ...

    def layers(self, node: Node, /) -> Iterator[Layer]:
        """The node's integer sums. It raises `NotUnderstood` if there may be others."""

    def adds_floats(self, node: Node, /) -> bool:
        """Whether a node that has no integer sum has a long one in floating point."""

    def input_codes(self, value: Value, /) -> Operand | None:
        """The quantization of a model's input, or the one that it is given as it enters."""

    def keeps_samples_apart(self, node: Node, value: Value, /) -> bool:
        """Whether the node is sure to mix no values along the first axis of this input."""

    def cut(self, graph: Graph, layer: Layer, source: Array, result: Array, /) -> bytes:
        """One layer as a file, between tensors like these."""


class Model(NamedTuple):
    name: str  # its path, as the user gave it
    format: Format
    graph: Graph

    def layers(self) -> Iterator[Layer]:
        """Every sum that is understood, as the file describes it."""
        for node in self.graph.nodes:
            with suppress(NotUnderstood):
                yield from (layer for layer in self.format.layers(node) if layer.is_sum)


FORMATS = ("tflite", "onnx")  # each is imported when it is tried, so that `check` starts quickly
_ARCHIVE = "a zip archive, such as a PyTorch checkpoint or a .keras file"
_LOOKALIKES = {
    b"version https://git-lfs": "a Git LFS pointer, not the model: run `git lfs pull`",
    b"PK\x03\x04": f"{_ARCHIVE}: export it to ONNX or TFLite",
    **{
        bytes([0x80, protocol]): "a pickle, such as a PyTorch checkpoint: export it to ONNX"
        for protocol in range(2, 6)
    },
    b"\x89HDF": "an HDF5 file, such as a Keras model: convert it to TFLite",
    b"GGUF": "a GGUF file, not a TFLite or ONNX model",
    b"\x1f\x8b": "a gzip archive: unpack it first",
}


def read_model(path: str | os.PathLike[str]) -> Model:
    """Map a model into memory and read its graph, or raise `ModelError`."""
    data = map_file(Path(path))
    head = bytes(data[:512])
    if not head:
        raise ModelError("the file is empty")
    for name in FORMATS:
        format_ = cast(Format, import_module(f"{__name__}.{name}"))
        if format_.recognizes(head):
            return Model(os.fspath(path), format_, format_.read(data, Path(path)))
    if found := _lookalike(head):
        raise ModelError(f"this is {found}")
    cut = "truncated, or " if len(head) < 8 else ""
    raise ModelError(f"the file is {cut}neither a TFLite nor an ONNX model")


def _lookalike(head: bytes) -> str | None:
    if head.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"<"):
        return "a saved web page (HTML), not the model: download the raw file"
    if head[4:8] == b"ORTM":
        return "an ORT-format file: check the .onnx file that it was made from"
    if head[8:10] == b'{"':
        return "a safetensors checkpoint, which has no graph: export the model to ONNX"
    return next((what for start, what in _LOOKALIKES.items() if head.startswith(start)), None)
