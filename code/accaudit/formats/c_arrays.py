"""A model as the initializer of an array in C or C++, as microcontroller projects ship it."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, islice

import numpy as np

from accaudit.errors import ModelError

MOST_BYTES = 1 << 28  # of source, which holds a model of about 40 MB
_CHUNK = 1 << 16  # characters that are split into elements at once
_HEAD = 8  # elements that tell a model from other data
_DECLARATION = 400  # characters before an initializer in which its name is sought
# ONNX has no signature: this is a small IR version, and the key of a field that may follow it.
_MODEL = re.compile(rb".{4}(TFL3|ORTM)|\x08[\x01-\x1f][\x12\x1a\x22\x28\x32\x3a\x42]", re.DOTALL)
_LEXEME = re.compile(
    r"""//[^\r\n]*+ | /\*.*?(?:\*/|\Z) | R"(?P<fence>\w{0,16})\(.*?(?:\)(?P=fence)"|\Z)
    | "(?P<string>(?:[^"\\\r\n]++|\\.)*+)"? | '(?P<character>\\.\w{0,3}|[^'\\\r\n])'""",
    re.DOTALL | re.VERBOSE,
)
_STRINGS = r'(?:"\d+"\s*+)++'  # as `_Source` leaves them
_ELEMENTS = r"""(?=\s*+[-+(\d"#])(?:#[^{};\n]*+|[^{};=#]++)*+"""  # with any directive among them
_INITIALIZER = re.compile(rf"\{{(?P<list>{_ELEMENTS})|=\s*+(?P<strings>{_STRINGS})")
_CAST = r"\([a-z][\w ]*\)\s*"
_NUMBER = re.compile(rf"(?:{_CAST})?([-+]?)\s*(0x[\da-f]+|0b[01]+|0[0-7]*|[1-9]\d{{0,9}})[ul]*")
_IS_C = re.compile(r"#(include|define|embed)\b|(char|int8_t)\s++\w++\s*+\[")
_ESCAPE = re.compile(rb"\\(?:x([\da-fA-F]+)|([0-7]{1,3})|(.))", re.DOTALL)
_LETTERS = dict(zip(b"abefnrtv", b"\a\b\x1b\f\n\r\t\v", strict=True))


def models_in(data: memoryview) -> dict[str, bytes]:
    """Each model, by the name of its array. Empty if the file is not C source."""
    encoding = json.detect_encoding(bytes(data[:4]))  # PowerShell's `>` writes UTF-16
    head = str(data[:512], encoding, "replace")
    if "\0" in head or re.match(r'[\s\[]*\{\s*"', head):  # binary, or JSON
        return {}
    if len(data) > MOST_BYTES:
        raise ModelError(f"this is text, and C source is read only up to {MOST_BYTES >> 20} MB")
    source = _Source(str(data, encoding, "replace"))
    models, seen = {}, Counter[str]()
    for name, initializer, ends in source.models():
        seen[name] += 1  # the branches of an #if may each define it
        try:
            if not ends:
                raise ValueError("it does not end, so the file may be truncated")
            models[name if seen[name] == 1 else f"{name}.{seen[name]}"] = source.value(initializer)
        except ValueError as cause:
            raise ModelError(f"cannot read the array {name}: {cause}") from None
    if not models and _IS_C.search(source.text):
        raise ModelError(f"this is C source, but no array in it holds a model: {source.advice()}")
    return models


class _Source:
    """Text without comments, with each character as its number and each string as its index."""

    def __init__(self, text: str) -> None:
        self._strings: list[str] = []
        self.text = _LEXEME.sub(self._simplify, re.sub(r"\\\r?\n", "", text))

    def _simplify(self, lexeme: re.Match[str]) -> str:
        if lexeme["string"] is not None:
            self._strings.append(lexeme["string"])
            return f'"{len(self._strings) - 1}"'
        try:
            return str(ord(_unescaped(lexeme["character"]))) if lexeme["character"] else " "
        except ValueError, TypeError:  # not one byte, which matters only inside a model
            return lexeme[0]

    def models(self) -> Iterator[tuple[str, str, bool]]:
        """The name and initializer of each array that starts as a model does, and if it ends."""
        if self._starts_a_model(self.text):  # elements alone, for an #include to bring in
            yield "model", self.text, True
        for found in _INITIALIZER.finditer(self.text):
            if self._starts_a_model(initializer := found["list"] or found["strings"] or ""):
                before = self.text[max(found.start() - _DECLARATION, 0) : found.start()]
                own = before.rpartition(";")[2]
                names = re.findall(r"\b(\w+)\s*\[(?!\[)", own) or re.findall(r"\w+", own)
                ends = self.text.startswith("}" if found["list"] else (";", ","), found.end())
                yield (names or ["model"])[-1], initializer, ends

    def _starts_a_model(self, initializer: str) -> bool:
        head = re.sub(r"#.*", "", initializer[:_CHUNK]).lstrip()
        try:
            if strings := re.match(_STRINGS, head):
                parts = (_unescaped(text[: 4 * _HEAD]) for text in self._texts(strings[0]))
                start = bytes(islice(chain.from_iterable(parts), _HEAD))
            else:
                start = self.value(",".join(head.split(",", _HEAD)[:_HEAD]))
        except ValueError:
            return False
        return bool(_MODEL.match(start))

    def value(self, initializer: str) -> bytes:
        if directive := re.search(r"#\s*\w*", initializer):
            raise ValueError(f"it has an {directive[0]} inside, so run the preprocessor first")
        if re.fullmatch(_STRINGS, text := initializer.strip().removesuffix(",")):
            return b"".join(map(_unescaped, self._texts(text)))
        numbers = np.fromiter(map(_number, _elements(text)), np.int64)
        # Some tools write words, not bytes. A model's first elements are enough to tell.
        widest = max(numbers[:_HEAD].tolist(), default=0)
        size = next(size for size in (1, 2, 4) if widest < 256**size)
        if len(wrong := numbers[(numbers < -(256**size) // 2) | (numbers >= 256**size)]):
            raise ValueError(f"its element {wrong[0]} does not fit {8 * size} bits")
        return numbers.astype(f"<u{size}").tobytes()

    def _texts(self, strings: str) -> list[str]:
        return [self._strings[int(at)] for at in re.findall(r"\d+", strings)]

    def advice(self) -> str:
        endings = (".tflite", ".onnx", ".inc")
        if named := next((text for text in self._strings if text.endswith(endings)), None):
            return f"check {named}, which it names"
        return "check the file that defines the array, or the .tflite file that it was made from"


def _elements(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        end = len(text) if (comma := text.find(",", start + _CHUNK)) < 0 else comma
        yield from text[start:end].split(",")
        start = end + 1


@lru_cache(4096)
def _number(element: str) -> int:
    if parts := _NUMBER.fullmatch(element.strip().lower()):
        sign, digits = parts.groups()
        value = int(sign + digits, 8 if digits.isdigit() and digits[0] == "0" else 0)
        if abs(value) < 2**32:
            return value
    raise ValueError(f"its element '{element.strip()[:40]}' is not a plain number")


def _unescaped(literal: str) -> bytes:
    def byte(escape: re.Match[bytes]) -> bytes:
        hexadecimal, octal, letter = escape.groups()
        if letter:
            return bytes([_LETTERS.get(letter[0], letter[0])])
        if (value := int(hexadecimal, 16) if hexadecimal else int(octal, 8)) > 255:
            raise ValueError(f"its escape {escape[0][:12].decode()} does not fit 8 bits")
        return bytes([value])

    if not literal.isascii() or re.search(r"(?<!\\)(\\\\)*\\[uUN]", literal):
        raise ValueError("its string has a character whose bytes depend on the compiler")
    return _ESCAPE.sub(byte, literal.encode())
