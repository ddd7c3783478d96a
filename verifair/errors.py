"""What goes wrong for a reason that the user can fix, each with a stable code and a place."""

import importlib
import os
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from verifair.notes import Reason

Code = Literal[
    "always-none",
    "always-raises",
    "ambiguous-input",
    "ambiguous-name",
    "ambiguous-target",
    "bad-config",
    "bad-data",
    "bad-expression",
    "bad-instance",
    "bad-model",
    "bad-option",
    "bad-population",
    "condition-raises",
    "contradictory-constraints",
    "empty-domain",
    "group-removed",
    "internal-fault",
    "missing-column",
    "missing-domain",
    "missing-extra",
    "missing-population",
    "model-mismatch",
    "module-raises",
    "no-pair",
    "no-source",
    "not-separable",
    "out-of-memory",
    "outcome-not-comparable",
    "outcome-not-ordered",
    "outcome-not-two-valued",
    "outcome-raises",
    "persistent-write",
    "random-model",
    "secret-not-taken",
    "single-valued-secret",
    "skipped-statement",
    "source-changed",
    "syntax-error",
    "target-not-found",
    "too-large",
    "too-many-groups",
    "unknown-name",
    "unreadable-file",
    "unsupported-call",
    "unsupported-model",
    "unsupported-operation",
    "unsupported-syntax",
    "unsupported-target",
    "untrusted-file",
    "unwritable-file",
    "worker-failed",
    "would-overwrite",
]


class Span(NamedTuple):
    """A stretch of one source line. Lines count from 1; `start` and `end` index into `text`."""

    file: str
    line: int
    start: int
    end: int
    text: str


class VerifairError(Exception):
    """Bad usage, bad input or unsupported code. The command exits 2 on it."""

    def __init__(self, code: Code, message: str, hint: str | None = None, span: Span | None = None) -> None:
        super().__init__(code, message, hint, span)
        self.code = code
        self.message = message
        self.hint = hint
        self.span = span

    @property
    def file(self) -> str | None:
        return self.span.file if self.span else None

    @property
    def line(self) -> int | None:
        return self.span.line if self.span else None

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}: " if self.span else ""
        return f"{place}{self.message} [{self.code}]" + (f"\nhelp: {self.hint}" if self.hint else "")


class Undecided(Exception):
    """Ends an analysis with the verdict `unknown`."""

    def __init__(self, reason: Reason) -> None:
        super().__init__(reason)
        self.reason = reason


def disagreement(what: str) -> Reason:
    """Return the reason to give where the real program contradicts its translation."""
    return Reason("replay-disagrees", f"{what}; this is a fault in verifair; please report it")


def first_line(error: BaseException) -> str:
    """An exception of a library or of the user's code, short enough to quote."""
    return f"{type(error).__name__}: {next(iter(str(error).strip().splitlines()), '')[:240]}"


def unreadable(path: object, error: OSError) -> VerifairError:
    return VerifairError("unreadable-file", f"cannot read {path}: {error.strerror}")


def unsupported(what: str, hint: str | None = None) -> VerifairError:
    return VerifairError("unsupported-operation", f"{what} is not supported", hint)


def fault(error: Exception) -> VerifairError:
    """For a bug in verifair."""
    if os.environ.get("VERIFAIR_DEBUG"):
        raise error
    hint = "please report it; VERIFAIR_DEBUG=1 shows where it happened"
    return VerifairError("internal-fault", f"{type(error).__name__}: {error}", hint)


def require_extra(module: str, extra: str, purpose: str) -> Any:
    """Imports an optional library."""
    try:
        return importlib.import_module(module)
    except ImportError:
        hint = f"pip install 'verifair[{extra}]'"
        raise VerifairError(
            "missing-extra", f"{purpose} needs {module.partition('.')[0]}, which is not installed", hint
        ) from None


def require_torch(purpose: str) -> None:
    for module in ("torch", "safetensors", "PIL"):
        require_extra(module, "torch", purpose)


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a message about a name that does not exist: the nearest one, or else all of them."""
    import difflib

    names = list(known)
    by_folded = {other.casefold(): other for other in names}
    if close := difflib.get_close_matches(name.casefold(), by_folded, n=1):
        return f"; did you mean `{by_folded[close[0]]}`?"
    if not names:
        return ""
    return f"; choose from {', '.join(names[:12])}" + (", ..." if len(names) > 12 else "")
