"""The assumptions, warnings and reasons that accompany a result, each with a stable code.

A note is a sentence for people and a code for programs. It is a `str`, so that it prints and joins like one,
but no logic may read its words: they can be improved in any release, and its code cannot change.
`docs/codes.md` lists the codes.
"""

from typing import Self


class Note(str):
    """A sentence with a stable `code`. Where it concerns one input or condition, `about` names that."""

    code: str
    about: str | None

    def __new__(cls, code: str, sentence: str, about: str | None = None) -> Self:
        note = super().__new__(cls, sentence)
        note.code, note.about = code, about
        return note

    def __reduce__(self) -> tuple[type[Self], tuple[str, str, str | None]]:
        return type(self), (self.code, str(self), self.about)


class Assumption(Note):
    """Something that a result takes to be true, such as the domain of an input."""


class Caveat(Note):
    """A warning: something that the reader of a result should know, and that does not change it."""


class Reason(Note):
    """Why a question was left undecided, with what to try."""
