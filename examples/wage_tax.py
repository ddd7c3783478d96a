"""Proves that religion reaches no output of the German wage tax but the church tax.

    pip install lstgen
    python wage_tax.py Lohnsteuer2023.xml

The finance ministry publishes the calculation as an XML file for each year. `lstgen` turns that into a Python
class, which is checked as it stands. Only a function that calls it is added, in a file of its own.
"""

import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import verifair

RELIGION = "R"
CHURCH_TAX = ("BK", "BKS", "BKV")


def write_program(specification: str, folder: Path) -> tuple[Path, list[str]]:
    """Gives the file with the function `tax`, and the names of the outputs."""
    command = [
        shutil.which("lstgen", path=sysconfig.get_path("scripts")) or "lstgen",
        "-x",
        specification,
        "-l",
        "python",
        "--class-name",
        "Tax",
    ]
    (folder / "generated.py").write_bytes(subprocess.run(command, capture_output=True, check=True).stdout)
    root = ElementTree.parse(specification).getroot()
    inputs, outputs = (
        [node.attrib["name"] for node in root.findall(f".//{{*}}{tag}")] for tag in ("INPUT", "OUTPUT")
    )
    if not all(name.isidentifier() for name in (*inputs, *outputs)):
        raise ValueError("it has a variable whose name is not one in Python")
    types = {node.attrib["name"]: node.attrib["type"] for node in root.findall(".//{*}INPUT")}
    kinds = {"int": "int", "double": "float", "BigDecimal": "Decimal"}
    lines = [
        "from decimal import Decimal",
        "from generated import Tax",
        f"def tax({', '.join(f'{name}: {kinds[types[name]]}' for name in inputs)}):",
        f"    run = Tax({', '.join(f'{name}={name}' for name in inputs)})",
        "    run.MAIN()",
        f"    return {{{', '.join(f'{name!r}: run.{name}' for name in outputs)}}}",
    ]
    (folder / "tax.py").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return folder / "tax.py", outputs


def outcome_of(outputs: list[str]) -> str:
    return "(" + "".join(f'result["{name}"], ' for name in outputs) + ")"


def check(program: Path, outputs: list[str]) -> verifair.CheckResult:
    # Some inputs, such as a tax class of 0, make the program divide by zero or read past a table.
    return verifair.check(program, secret=RELIGION, outcome=outcome_of(outputs), ignore_exceptions=True)


def main(specification: str) -> int:
    with tempfile.TemporaryDirectory() as folder:
        try:
            program, outputs = write_program(specification, Path(folder))
        except (
            OSError,
            ValueError,
            KeyError,
            ElementTree.ParseError,
            subprocess.CalledProcessError,
        ) as error:
            sys.exit(f"cannot turn {specification} into Python with lstgen: {error}")
        others = [name for name in outputs if name not in CHURCH_TAX]
        proof, church = check(program, others), check(program, list(CHURCH_TAX))
    print(f"{proof.verdict}: religion against {len(others)} outputs ({', '.join(others)})")
    print(f"{church.verdict}: religion against the church tax ({', '.join(CHURCH_TAX)})")
    if church.witness:
        for person, outcome in zip(church.witness.inputs, church.witness.outcomes, strict=True):
            print(f"  {RELIGION}={person[RELIGION]} gives {', '.join(map(str, outcome.returned))}")
        print("  with", ", ".join(f"{name}={value}" for name, value in person.items() if name != RELIGION))
    return 0 if (proof.verdict, church.verdict) == ("proved", "violated") else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
