"""The words of figures, tables and pages, in each edition's language."""

import re
import tomllib
from decimal import Decimal
from functools import cache

from accbook.paths import PACKAGE

LANGUAGES = ("en", "zh")

# Code, formulas, placeholders, type names and products' names read the same in every language.
_UNTRANSLATED = re.compile(
    r"`[^`]*`|\$[^$]*\$|\{[^}]*\}|\b(?:u?int|float)\d+\b|LiteRT|ONNX Runtime|TFLite(?: Micro)?"
)


class LabelError(Exception):
    """A label that the reader would not get in their own language."""


@cache
def catalogue(language: str) -> dict[str, str]:
    """Each English phrase, with its translation. Any chapter may use any file's phrases."""
    files = sorted((PACKAGE / "locale" / language).glob("*.toml"))
    return dict(pair for file in files for pair in tomllib.loads(file.read_text("utf-8")).items())


def has_words(text: str) -> bool:
    return bool(re.search("[a-z]{2}", _UNTRANSLATED.sub("", text)))


def number(value: float, places: int | None = None) -> str:
    """A number as the book prints it: thousands grouped, with a true minus sign."""
    precision = "" if places is None else f".{places}"
    return f"{Decimal(str(value)):,{precision}f}".replace("-", "−")


class Words:
    """Translates phrases and fills in their fields, and remembers what it has issued."""

    def __init__(self, language: str) -> None:
        if language not in LANGUAGES:
            raise ValueError(f"the book has no {language!r} edition; choose from {LANGUAGES}")
        self.language = language
        self.issued: list[str] = []

    def __call__(self, english: str, /, **fields: object) -> str:
        text = english
        if self.language != "en":
            if english not in catalogue(self.language) and has_words(english):
                raise LabelError(
                    f"{english!r} has no translation. "
                    f"Add it to a file in code/accbook/locale/{self.language}/."
                )
            text = catalogue(self.language).get(english, english)
        for name, value in fields.items():
            shown = number(value) if isinstance(value, int | float) else str(value)
            text = text.replace(f"{{{name}}}", shown)
        self.issued.append(text)
        return text
