"""A mixed-integer linear program, and solving it with HiGHS in the solvers' process."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from verifair.solve.process import SolverProcess

Linear = dict[int, float]  # by column; that of the constant 1 is 0


def total(parts: Iterable[tuple[float, Linear]]) -> Linear:
    found: Linear = defaultdict(float)
    for weight, linear in parts:
        for column, factor in linear.items() if weight else ():
            found[column] += float(weight * factor)
    return dict(found)


class Solution(NamedTuple):
    values: list[float] | None
    bound: float  # on the objective; infinite if nothing is feasible

    def of(self, linear: Linear) -> float:
        assert self.values is not None
        return sum(factor * self.values[column] for column, factor in linear.items())


class Mixed:
    def __init__(self) -> None:
        self.columns: list[tuple[float, float, bool]] = [(1.0, 1.0, False)]
        self.rows: list[tuple[Linear, float, float]] = []

    def variable(self, lo: float = 0.0, hi: float = math.inf, is_whole: bool = False) -> Linear:
        self.columns.append((float(lo), float(hi), is_whole))
        return {len(self.columns) - 1: 1.0}

    def require(
        self, parts: Iterable[tuple[float, Linear]], lo: float = -math.inf, hi: float = math.inf
    ) -> None:
        self.rows.append((total(parts), float(lo), float(hi)))

    def minimize(self, objective: Linear, solver: SolverProcess, seconds: float) -> Solution:
        rows = [(list(linear.items()), lo, hi) for linear, lo, hi in self.rows]
        request = {
            "handler": __name__,
            "columns": self.columns,
            "rows": rows,
            "objective": list(objective.items()),
        }
        answer = solver.ask(request | {"seconds": seconds}, seconds + _LOADING)
        return Solution(answer.get("values"), answer.get("bound", 0.0))


_LOADING = 1.5  # seconds to import SciPy
_INFEASIBLE = 2


def handle(request: dict[str, Any]) -> dict[str, Any]:
    import numpy as np
    from scipy import optimize, sparse

    lo, hi, is_whole = np.array(request["columns"], float).T
    entries = np.array(
        [(row, *entry) for row, (linear, _, _) in enumerate(request["rows"]) for entry in linear]
    ).reshape(-1, 3)
    matrix = sparse.csr_array(
        (entries[:, 2], entries[:, :2].T.astype(np.int32)), (len(request["rows"]), len(lo))
    )
    objective = np.zeros(len(lo))
    for column, factor in request["objective"]:
        objective[column] = factor
    ends = np.array([row[1:] for row in request["rows"]], float).reshape(-1, 2).T
    found = optimize.milp(
        objective,
        integrality=is_whole,
        bounds=optimize.Bounds(lo, hi),
        constraints=optimize.LinearConstraint(matrix, *ends),
        options={"time_limit": request["seconds"], "mip_rel_gap": 1e-7},
    )
    if found.status == _INFEASIBLE:
        return {"bound": math.inf}
    bound = found.fun if found.status == 0 and not is_whole.any() else found.mip_dual_bound
    return {"values": None if found.x is None else found.x.tolist(), "bound": float(bound or 0.0)}
