"""Checks the obligations of format 1, which are all the queries that a solver found unsatisfiable."""

import importlib.util
from collections import Counter
from collections.abc import Iterator, Sequence

from verifair.certificates.claims import Inconclusive, Refuted
from verifair.certificates.obligations import INSTALL_CVC5, assertions_of
from verifair.runtime.deadline import Deadline
from verifair.runtime.errors import out_of_memory
from verifair.solve.smt.process import Reply, SolverProcess
from verifair.solve.smt.query import Query

Obligation = dict[str, str]

_SECOND_OPINION_SECONDS = 5  # at most, for each obligation


class RecordingSolver(SolverProcess):
    """A solver process that keeps the script of each unsatisfiable query."""

    def __init__(self) -> None:
        super().__init__()
        self.scripts: set[str] = set()

    def solve(self, query: Query, seconds: float, seed: int) -> Reply:
        reply = super().solve(query, seconds, seed)
        if reply.status == "unsat":
            self.scripts.add(query.script)
        return reply


def solve_again(obligations: Sequence[Obligation], deadline: Deadline, seed: int) -> Iterator[str]:
    """Solve each obligation again, and yield sentences that say which solvers confirmed them."""
    confirmed: Counter[str] = Counter()
    has_cvc5, has_bitwuzla = (importlib.util.find_spec(name) is not None for name in ("cvc5", "bitwuzla"))
    with SolverProcess() as process:

        def status(solver: str, number: int, seconds: float) -> str:
            try:
                script = assertions_of(obligations[number]["smtlib"])
            except Refuted as refuted:
                raise Refuted(f"obligation {number + 1} is not solved: {refuted}") from None
            reply = process.solve(Query(solver, "", script, {}, lambda term, text: None), seconds, seed)  # type: ignore[arg-type]
            if reply.status == "sat":
                raise Refuted(f"obligation {number + 1} does not hold: {solver} finds a solution")
            confirmed[solver] += reply.status == "unsat"
            return reply.status

        for number, obligation in enumerate(obligations):
            solver = "bitwuzla" if obligation["solver"] == "bitwuzla" and has_bitwuzla else "z3"
            if (answer := status(solver, number, deadline.remaining())) == "error":
                raise Refuted(f"{solver} cannot read obligation {number + 1}")
            if answer == "out-of-memory":
                raise out_of_memory(f"{solver} reached its limit on obligation {number + 1}")
            if answer == "crashed":
                raise Inconclusive(f"{solver} crashed on obligation {number + 1}")
            if answer != "unsat":
                raise Inconclusive(f"{solver} did not decide obligation {number + 1}; raise --timeout")
        if not obligations:
            return
        solvers = " and ".join(sorted(confirmed))
        yield f"every solver obligation ({len(obligations):,}) is unsatisfiable, by {solvers}"
        spare = Deadline(deadline.remaining() / 2)
        for number in range(len(obligations) if has_cvc5 else 0):
            if spare.remaining():
                status("cvc5", number, min(_SECOND_OPINION_SECONDS, spare.remaining()))
    if has_cvc5:
        undecided = len(obligations) - confirmed["cvc5"]
        agreement = f"cvc5 agrees on {confirmed['cvc5']:,} of them"
        yield f"{agreement}, and gave no answer on {undecided:,}" if undecided else agreement
    else:
        yield f"there was no second opinion; for one, run: {INSTALL_CVC5}"
