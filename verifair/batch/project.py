"""Reads the `[[tool.verifair.checks]]` tables of the nearest `pyproject.toml`."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from verifair.batch.run import Job
from verifair.options.settings import CHECK_OPTIONS, MEASURE_OPTIONS, read_settings
from verifair.runtime.errors import Span, VerifairError, suggestion

_HEADER = re.compile(r"\s*\[\[\s*tool\s*\.\s*verifair\s*\.\s*checks\s*\]\]")
_KEYS = list(dict.fromkeys(["name", "target", *CHECK_OPTIONS, *MEASURE_OPTIONS]))


class Project(NamedTuple):
    folder: Path  # which the paths in the jobs start from
    jobs: list[Job]


def read_project(overrides: dict[str, Any]) -> Project:
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (path := folder / "pyproject.toml").is_file():
            reader = _Reader(path)
            if (tool := reader.parsed().get("tool")) and isinstance(tool, dict) and "verifair" in tool:
                return Project(folder, reader.jobs(tool["verifair"], overrides))
            break
    hint = "name one, as in `verifair check hire.py --secret gender`, or add [[tool.verifair.checks]] tables"
    raise VerifairError("bad-option", "there is no TARGET, and no pyproject.toml that lists checks", hint)


class _Reader:
    def __init__(self, path: Path) -> None:
        self.name = os.path.relpath(path)
        try:
            self.text = path.read_text("utf-8-sig")
        except (OSError, UnicodeError) as error:
            raise VerifairError("unreadable-file", f"cannot read {self.name}: {error}") from None
        self.lines = self.text.split("\n")

    def _span(self, index: int) -> Span:
        return Span(self.name, index + 1, 0, len(self.lines[index].rstrip()), self.lines[index])

    def parsed(self) -> dict[str, Any]:
        try:
            return tomllib.loads(self.text)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            place = re.search(r"at line (\d+)", str(error))
            span = self._span(int(place[1]) - 1) if place else None
            raise VerifairError("bad-config", f"{self.name} is not TOML: {error}", span=span) from None

    def _place(self, number: int | None, key: str | None = None) -> Span:
        """Of a key in one of the tables, as far as it can be found in the text."""
        headers = [index for index, line in enumerate(self.lines) if _HEADER.match(line)]
        first = next((index for index, line in enumerate(self.lines) if "tool.verifair" in line), 0)
        start = headers[number] if number is not None and number < len(headers) else first
        pattern = re.compile(rf"""(^|[\s."'{{]){re.escape(key or "")}["']?\s*[=\]]""")
        found = (
            index for index in range(start, len(self.lines)) if key and pattern.search(self.lines[index])
        )
        return self._span(next(found, start))

    def jobs(self, section: Any, overrides: dict[str, Any]) -> list[Job]:
        for key in section.keys() - {"checks"} if isinstance(section, dict) else ():
            message = f"[tool.verifair] has no key `{key}`{suggestion(key, ['checks'])}"
            raise VerifairError("bad-config", message, span=self._place(None, key))
        tables = section.get("checks") if isinstance(section, dict) else None
        if not (tables and isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
            hint = "start each with [[tool.verifair.checks]], in double brackets"
            raise VerifairError("bad-config", f"{self.name} lists no checks", hint, self._place(None))
        return [self._job(number, table, overrides) for number, table in enumerate(tables)]

    def _job(self, number: int, table: dict[str, Any], overrides: dict[str, Any]) -> Job:
        def refusal(message: str, key: str | None = None, hint: str | None = None) -> VerifairError:
            return VerifairError(
                "bad-config", f"check {number + 1}: {message}", hint, self._place(number, key)
            )

        command: Any = "measure" if "require" in table else "check"
        options: dict[str, Any] = {}
        for key, value in table.items():
            if (name := key.replace("-", "_")) == "trust":
                raise refusal("no file can grant trust", key, "run `verifair check --trust`")
            if name not in _KEYS:
                raise refusal(f"there is no key `{key}`{suggestion(name, _KEYS)}", key)
            if name in options:
                raise refusal(f"`{name}` is given twice", key)
            if name not in ("name", "target", *(MEASURE_OPTIONS if command == "measure" else CHECK_OPTIONS)):
                raise refusal(f"`{key}` goes {'without' if command == 'measure' else 'with'} `require`", key)
            if name in ("name", "target", "data", "population") and not isinstance(value, str):
                raise refusal(f"`{key}` must be a string", key)
            options[name] = value
        name, target = options.pop("name", None), options.pop("target", None)
        if target is None and "decision" not in options:
            raise refusal("`target` is missing")
        if command == "measure" and not options["require"]:
            raise refusal("`require` is empty, so it could never fail", "require")
        try:
            settings = read_settings(**{"secret": ()} | options | overrides)
        except VerifairError as error:
            raise refusal(error.message, hint=error.hint) from None
        return Job(command, target, settings, name, self._place(number)._replace(file="pyproject.toml"))
