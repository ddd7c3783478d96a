"""Making and saving a Matplotlib figure."""

import io
import os
from typing import Any

from verifair.files.writing import write_atomically
from verifair.runtime.errors import VerifairError, require_extra

BLUE, ORANGE = "#0072b2", "#d55e00"  # which readers with any kind of color blindness can tell apart


def check_can_draw(path: str | os.PathLike[str]) -> None:
    """Before the work, so that none is lost."""
    if os.path.splitext(path)[1].lower() not in (".png", ".svg", ".pdf"):
        raise VerifairError("bad-option", f"--plot {path} must end in .png, .svg or .pdf")
    if not os.path.isdir(os.path.dirname(path) or "."):
        raise VerifairError("unwritable-file", f"cannot write {path}: there is no such folder")
    require_extra("matplotlib", "plot", "--plot")


def new_figure(width: float, height: float) -> Any:
    return require_extra("matplotlib.figure", "plot", "--plot").Figure((width, height), layout="constrained")


def save(figure: Any, path: str | os.PathLike[str]) -> None:
    content = io.BytesIO()
    figure.savefig(content, format=os.path.splitext(path)[1][1:].lower(), dpi=110)
    write_atomically({path: content.getvalue()})
