"""Put a finished English sentence into Chinese, by finding the templates that it was made from.

So the checker's lower layers write plain strings, which JSON and ``--accept`` need as they are. A
translation numbers its template's fields, and says what each takes:

``{0}``        one number or identifier of ours
``{0:list}``   several of those
``{0:own}``    our own words, translated in turn; the template does not fit if they are not ours
``{0:each}``   the same, as a list
``{0:type}``   a type's name, or our own words for it
``{0:maybe}``  our own words, the system's reason for an error, or anything else
``{0:text}``   the user's text, or a runtime's
``{0:array}``  a file's name, and perhaps that of an array in it
``{0:shape}``  sizes, of which some may be "any"

Only our own words are ever changed. Where a name imitates them and the sentence can be read in two
ways, the name takes all that it can.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from string import Formatter
from typing import NamedTuple

from accaudit.views.layout import is_wide

LONGEST = 4_000  # characters: a sentence with a longer name than any real one stays in English
_TOKEN = r"[^\s;']*[^\s;,.:']"
_ONE, _SEVERAL = re.compile(_TOKEN), re.compile(rf"{_TOKEN}(?:(?:, | and ){_TOKEN})*")
_BREAK = re.compile(r"[,;.] ")
_JOINS = {". ": "。", "; ": "；", ", and ": "，并且", ", ": "、", "": ""}
_ARRAY, _ABOUT_ARRAY = "{}, array '{}'", "{}: {}"  # so general that each is tried in one place


class _Template(NamedTuple):
    literals: list[str]  # the English around the fields
    kinds: list[str]
    pieces: list[tuple[str, str | None]]  # each literal of the translation, and the field after it

    @classmethod
    def of(cls, english: str, chinese: str) -> _Template:
        # A sentence is also met without its capital or its full stop.
        parsed = list(Formatter().parse(chinese.removesuffix("。")))
        kinds = {int(field): kind or "" for _, field, kind, _ in parsed if field}
        pieces = [(literal, field) for literal, field, _, _ in parsed]
        first, *rest = english.removesuffix(".").split("{}")
        return cls([_small(first), *rest], [kinds[n] for n in range(len(rest))], pieces)


class Sentences:
    def __init__(self, translations: dict[str, str], system: dict[str, str]) -> None:
        templates = {key: _Template.of(key, value) for key, value in translations.items()}
        self._array, self._about = templates.pop(_ARRAY), templates.pop(_ABOUT_ARRAY)
        self._system = system
        # The likeliest starts with words of its own, and has the most of them.
        self._templates = sorted(
            templates.values(), key=lambda t: (not t.literals[0], -sum(map(len, t.literals)))
        )
        self._own = lru_cache(1 << 14)(self._read)

    def translate(self, sentence: str) -> str:
        if len(sentence) > LONGEST:
            return sentence
        return self._own(sentence) or self._filled(self._about, sentence) or sentence

    def _read(self, text: str) -> str | None:
        """Nothing, one template, or several in a row."""
        if not text:
            return ""
        if (whole := self._one(text)) is not None:
            return whole
        if text.endswith(".") and (whole := self._one(text[:-1])):
            return whole + "。"
        for found in _BREAK.finditer(text, 1):
            if first := self._one(text[: found.start()]):
                rest = text[found.start() :]
                for join, chinese in _JOINS.items():
                    if rest.startswith(join) and (more := self._own(rest.removeprefix(join))):
                        return _spaced([first, chinese, more])
        return None

    def _one(self, text: str) -> str | None:
        small = _small(text)
        for template in self._templates:
            literals = template.literals
            fits = small.startswith(literals[0]) and small.endswith(literals[-1])
            if fits and (result := self._filled(template, text)) is not None:
                return result
        return None

    def _filled(self, template: _Template, text: str) -> str | None:
        first, *literals = template.literals
        if not first and template.kinds[0] == "own" and "; " in text.partition(literals[0])[0]:
            return None  # its subject does not reach back into an earlier clause
        if (fields := self._fields(text[len(first) :], template.kinds, literals)) is None:
            return None
        return _spaced(
            part for own, at in template.pieces for part in (own, fields[int(at)] if at else "")
        )

    def _fields(self, text: str, kinds: Sequence[str], after: Sequence[str]) -> list[str] | None:
        """Each field of ``text``, where ``after`` has the literal that follows each."""
        if not kinds:
            return None if text else []
        end = text.rfind(after[0])
        while end >= 0:
            rest = self._fields(text[end + len(after[0]) :], kinds[1:], after[1:])
            if rest is not None and (field := self._field(text[:end], kinds[0])) is not None:
                return [field, *rest]
            end = text.rfind(after[0], 0, end + len(after[0]) - 1) if end and kinds[1:] else -1
        return None

    def _field(self, text: str, kind: str) -> str | None:
        match kind:
            case "own":
                return self._own(text)
            case "each":  # every item of such a list starts or ends with a name in quotes
                items = [self._own(item) for item in re.split("(?<='), |; (?=')", text)]
                return "；".join(filter(None, items)) if all(items) else None
            case "maybe":
                return self._own(text) or self._system.get(text, text)
            case "type":
                return text if _ONE.fullmatch(text) else self._own(text)
            case "text":
                return text
            case "array":
                return self._filled(self._array, text) or text
            case "shape":
                return text.replace("any", "任意") if _SEVERAL.fullmatch(text or "0") else None
            case "list":
                return re.sub(", | and ", "、", text) if _SEVERAL.fullmatch(text) else None
        return text if _ONE.fullmatch(text) else None


def _small(text: str) -> str:
    return text[:1].lower() + text[1:]


def _spaced(parts: Iterable[str]) -> str:
    """With a space wherever Chinese meets a Latin letter or a digit."""
    result = ""
    for part in parts:
        ends = result[-1:] + part[:1]
        meet = len(ends) == 2 and ends.isalnum() and is_wide(ends[0]) != is_wide(ends[1])
        result += " " * meet + part
    return result
