"""A build step: install accmath.py as a package, so that it can be typed.

PEP 561 has no marker for a single module. An editable install keeps the file itself.
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class TypedAccmath(BuildHookInterface):  # type: ignore[type-arg]  # their number varies by version
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        self._folder = TemporaryDirectory()  # it lasts as long as this object
        (marker := Path(self._folder.name, "py.typed")).touch()
        build_data["force_include"]["code/accmath.py"] = "accmath/__init__.py"
        build_data["force_include"][str(marker)] = "accmath/py.typed"
