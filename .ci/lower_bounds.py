"""Prints the requirements of the core and of the given extras, each pinned to its lower bound."""

import re
import sys
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text("utf-8"))["project"]
extras = [requirement for extra in sys.argv[1:] for requirement in project["optional-dependencies"][extra]]
for requirement in [*project["dependencies"], *extras]:
    if not re.match(r"[\w.-]+>=[\d.]+(;|$)", requirement):
        sys.exit(f"pyproject.toml: write `{requirement}` as NAME>=VERSION, so that its lower bound is tested")
    print(requirement.replace(">=", "==", 1))
