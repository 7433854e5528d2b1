"""What a chapter calls to show its results."""

import hashlib
import json
import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from IPython.core.getipython import get_ipython
from IPython.display import publish_display_data

from accbook.dataset import Dataset
from accbook.paths import DATA
from accbook.words import Words
from accmath import Interval

if TYPE_CHECKING:
    from accaudit import Report

Rows = Iterable[Mapping[str, Any]]


class Edition:
    """Shows figures and tables in one language, and stores their data beside them."""

    def __init__(self, language: str) -> None:
        self.language = Words(language).language
        # On its first run Matplotlib announces its font cache, which is not a result.
        logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)
        shell: Any = get_ipython()
        self._plain: Any = repr
        if shell:
            self._plain = shell.display_formatter.formatters["text/plain"]
            self._plain.for_type(int, lambda value, out, _: out.text(f"{value:_}"))
            self._plain.for_type(Interval, lambda v, out, _: out.text(f"[{v.lo:_}, {v.hi:_}]"))

    def show(self, **values: Any) -> None:
        """Print each value beside its name."""
        width = max(map(len, values))
        lines = (f"{name:{width}} = {self._plain(value)}" for name, value in values.items())
        publish_display_data({"text/plain": "\n".join(lines)})  # type: ignore[no-untyped-call]

    def data(self, name: str) -> Any:
        """The contents of ``data/NAME.json``."""
        return json.loads((DATA / f"{name}.json").read_text("utf-8"))

    def file(self, name: str) -> Path:
        """Where ``data/NAME`` is."""
        return DATA / name

    def report(self, report: "Report") -> None:  # noqa: UP037, as in `accaudit.check`
        """Print what ``accaudit check`` prints, without the model's folder."""
        from accaudit.views.language import in_language
        from accaudit.views.terminal import render

        with in_language(self.language):
            print(render(replace(report, model=Path(report.model).name)))

    def figure(self, name: str, rows: Rows) -> None:
        from accbook.figures.render import Rendering  # Matplotlib loads on first use

        data = Dataset.of(rows)
        rendering = Rendering(name, data, self.language)
        self._exhibit(name, data, "image/svg+xml", rendering.svg(), rendering.labels)

    def table(self, name: str, rows: Rows) -> None:
        data = Dataset.of(rows)
        markdown = data.markdown(Words(self.language))
        self._exhibit(name, data, "text/markdown", markdown, [markdown])

    def _exhibit(self, name: str, data: Dataset, kind: str, body: str, labels: list[str]) -> None:
        data.translated(Words(self.language))  # the download needs its words too
        bundle = {kind: body, "text/csv": data.text, "text/plain": "\n".join([name, *labels])}
        seal = {"sha256": hashlib.sha256(body.encode()).hexdigest()}
        publish_display_data(bundle, seal)  # type: ignore[no-untyped-call]
