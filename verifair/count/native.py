"""Runs the native counters. This is imported by the solver's process, where it can be killed."""

from typing import Any, NamedTuple


class Formula(NamedTuple):
    clauses: list[list[int]]
    inputs: list[int]  # models are counted by their values on these
    size: int  # the highest variable


def handle(request: dict[str, Any]) -> dict[str, Any]:
    formula = bit_blasted(request["script"], request["bits"])
    if (few := enumerated(formula, request["few"])) is not None:
        return {"status": "exact", "count": hex(few), "by": "SAT enumeration"}
    if request["risk"] is None:
        return {"status": "exact", "count": hex(ganak(formula)), "by": "Ganak"}
    count = approxmc(formula, request["tolerance"], request["risk"], request["seed"])
    return {"status": "approximate", "count": hex(count)}


def bit_blasted(script: str, bits: list[str]) -> Formula:
    """These tactics only add defined variables. An input that vanishes gets a number too, and stays free."""
    import z3

    context = z3.Context()
    goal = z3.Goal(ctx=context)
    goal.add(z3.parse_smt2_string(script, ctx=context))
    (blasted,) = z3.Then(
        "simplify",
        "fpa2bv",
        "simplify",
        "ackermannize_bv",
        "simplify",
        "bit-blast",
        "tseitin-cnf",
        ctx=context,
    )(goal)
    if blasted.inconsistent():
        return Formula([[]], [], 0)
    if not z3.Probe("is-propositional", context)(blasted):
        raise ValueError("part of the formula was not turned into clauses")
    clauses, numbers, size = [], {}, 0
    for words in map(str.split, blasted.dimacs(include_names=True).splitlines()):
        if words[0] == "p":
            size = int(words[2])
        elif words[0] == "c":
            numbers[words[2]] = int(words[1])
        else:
            clauses.append([int(word) for word in words[:-1]])
    for bit in bits:
        if bit not in numbers:
            numbers[bit] = size = size + 1
    return Formula(clauses, [numbers[bit] for bit in bits], size)


def enumerated(formula: Formula, at_most: int) -> int | None:
    """The count, if it is that small."""
    import pycryptosat

    if [] in formula.clauses:
        return 0
    solver = pycryptosat.Solver()
    solver.add_clauses([*formula.clauses, [formula.size + 1]])  # the last makes it know every variable
    for count in range(at_most + 1):
        satisfiable, model = solver.solve()
        if not satisfiable:
            return count
        solver.add_clause([-bit if model[bit] else bit for bit in formula.inputs] or [-formula.size - 1])
    return None


def approxmc(formula: Formula, tolerance: float, risk: float, seed: int) -> int:
    """For a formula with more than one model.

    pyapproxmc 4.3.0 to 4.4.2 leaves out the factor for inputs that turn out not to matter. With a sentinel
    model that fixes them all, every input matters, on versions with and without that fault.
    """
    import pyapproxmc

    selector = formula.size + 1
    counter = pyapproxmc.Counter(seed=seed, epsilon=tolerance, delta=risk)
    for clause in formula.clauses:
        counter.add_clause([*clause, -selector])
    for bit in formula.inputs:
        counter.add_clause([selector, -bit])
    cells, hashes = counter.count([*formula.inputs, selector])
    return int(cells << hashes) - 1


def ganak(formula: Formula) -> int:
    import pyganak

    counter = pyganak.Counter()
    counter.new_vars(formula.size)
    counter.add_clauses(formula.clauses)
    counter.set_sampling_set(formula.inputs)
    return int(counter.count())
