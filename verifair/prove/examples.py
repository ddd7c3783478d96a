"""Asks the solvers for an example input, and describes it for a message."""

from verifair.ir.terms.term import Assignment, Term, variables
from verifair.runtime.errors import Undecided
from verifair.runtime.notes import Reason
from verifair.solve.decide import Decider
from verifair.solve.search.candidates import fill_missing_inputs
from verifair.targets.subject import Subject


def find_example(decider: Decider, goal: Term, question: str) -> Assignment | None:
    """Return an input that meets the goal, or None if there is none.

    Raise `Undecided` if the solvers cannot tell. `question` completes "could not tell whether ...".
    """
    answer = decider.find(goal)
    if answer.status == "unknown":
        raise Undecided(Reason(answer.reason.code, f"could not tell whether {question}: {answer.reason}"))
    return answer.assignment


def describe_inputs(subject: Subject, assignment: Assignment, goal: Term | None = None) -> str:
    """Return the inputs that the goal reads as text, such as `age=3, sex="F"`."""
    read = set(variables([goal]) if goal else assignment)
    full = fill_missing_inputs(assignment, subject.variables)
    items = [item for item in subject.program.inputs if not read.isdisjoint(item.variables)]
    quoted = [f"{item.name}={subject.privacy.quoted(item, item.decode(full))}" for item in items[:8]]
    return ", ".join(quoted) or "every input"
