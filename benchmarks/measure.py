"""`verifair.measure` beside bit-blasting with ApproxMC, and beside plain sampling, in one process.

    python benchmarks/measure.py

The FairSquare part needs VERIFAIR_DATA to name a folder that holds `fairsquare/*.fr` and its `estimates.csv`.
"""

import csv
import os
import resource
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness import argument_parser, describe_machine, row, table

import verifair
from verifair.count import cnf, native
from verifair.count.probability import EventCounter
from verifair.count.sampling import Sampler
from verifair.fairness.events import Events
from verifair.ir.passes.vectorized import evaluate_all
from verifair.ir.terms.term import variables
from verifair.options.concerns import RoleOptions
from verifair.options.request import Request
from verifair.runtime.deadline import Deadline
from verifair.semantics.binding import substitute
from verifair.solve.resources import Resources
from verifair.solve.smt.process import SolverProcess
from verifair.targets.load import load_target
from verifair.targets.people import People
from verifair.targets.subject import Subject

SAMPLES = 10**7
LINEAR = """
def rule(male: bool, income: int, debt: int, score: int, years: int) -> bool:
    assert 0 <= income <= 250_000 and 0 <= debt <= 100_000 and 300 <= score <= 850 and 0 <= years <= 40
    return 3 * income - 5 * debt + 400 * score + 1500 * years + 2500 * male >= 500_000
"""


def scorecard(inputs: int) -> str:
    names = [f"x{k}" for k in range(inputs)]
    lines = [f"def rule(male: bool, {', '.join(f'{name}: int' for name in names)}) -> bool:"]
    lines += [f"    assert {' and '.join(f'0 <= {name} <= 999' for name in names)}", "    score = 7 * male"]
    for k, name in enumerate(names):
        lines.append(f"    score += {3 + k * 7 % 31} if {name} < {100 + 37 * k % 800} else {2 + k * 11 % 23}")
    return "\n".join([*lines, f"    return score >= {inputs * 31 // 2}\n"])


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def events_of(path: Path, *secrets: str) -> Events:
    request = Request(roles=RoleOptions(secret=secrets))
    decider = Resources(Deadline(), 0, SolverProcess()).decider()
    program, population = load_target(path, request, decider)
    subject = Subject(program, request)
    people = People(program, subject.secrets, population, decider.possible)
    return Events(subject, people, decider, EventCounter(decider, people.laws, "auto", 0.01))


def by_approxmc(path: Path) -> float:
    """The spread alone, at ApproxMC's default error of 80% and confidence of 80%."""
    events = events_of(path, "male")
    event = events.affected(events.subject.secrets, events.subject.eligible)
    request = cnf.counting_request(event, Deadline())
    share = float(native.approxmc(native.bit_blast(request["script"], request["bits"]), 0.8, 0.2, 1))
    for variable in variables([event]):
        share /= variable.range.hi - variable.range.lo + 1
    return share


def by_sampling(path: Path) -> None:
    """Draws the samples with NumPy and evaluates the group and the decision on them, in batches."""
    events = events_of(path)
    terms, people = events.terms, events.people
    roots = [
        substitute(terms, value, people.actual.replacements)
        for value in (events.favorable, events.subject.secrets[0].value)
    ]
    sampler = Sampler(terms.eq(*roots), people.laws, 0.01, [0], Deadline())
    for _ in range(SAMPLES // 50_000):
        evaluate_all(roots, sampler.columns(50_000), Deadline())


def discrete(folder: Path) -> None:
    programs = {"linear": LINEAR, "scorecard of 20": scorecard(20), "scorecard of 200": scorecard(200)}
    ours = {}
    for name, source in programs.items():
        (path := folder / f"{name}.py").write_text(source)
        runs = [timed(lambda path=path: verifair.measure(path, secret="male")) for _ in range(3)]
        ours[name] = path, statistics.median(seconds for seconds, _ in runs), runs[0][1].spread
    print(f"\nPeak memory so far: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB")
    table("Program", "Exact", "All figures, s", "ApproxMC, spread alone, s", "Its error", "Speed-up")
    for name, (path, seconds, spread) in ours.items():
        if "200" in name:
            row(name, spread.exact is not None, seconds, "-", "-", "-")
        else:
            theirs, share = timed(lambda path=path: by_approxmc(path))
            row(
                name,
                spread.exact is not None,
                seconds,
                theirs,
                f"{share / spread.value - 1:+.0%}",
                round(theirs / seconds),
            )


def fairsquare(folder: Path) -> None:
    table("Family", "Files", "Right", "By sure bounds", "Median, s", "Slowest, s", "10^7 samples, median s")
    results: dict[str, list[tuple[bool, bool, float, float]]] = {"DT": [], "SVM": [], "NN": [], "all": []}
    for case in csv.DictReader((folder / "estimates.csv").read_text().splitlines()):
        path = folder / case["name"]
        seconds, result = timed(lambda path=path: verifair.measure(path, require="minority_ratio > 0.85"))
        right = result.verdict == ("holds" if float(case["ratio"]) > 0.85 else "fails")
        entry = (
            right,
            result.minority_ratio.confidence == 1,
            seconds,
            timed(lambda path=path: by_sampling(path))[0],
        )
        for family in (case["name"].split("_")[3], "all"):
            results[family].append(entry)
    for family, entries in results.items():
        right, sure, seconds, sampling = zip(*entries, strict=True)
        row(
            family,
            len(entries),
            sum(right),
            sum(sure),
            statistics.median(seconds),
            max(seconds),
            statistics.median(sampling),
        )


if __name__ == "__main__":
    argument_parser(__doc__).parse_args()
    describe_machine()
    with tempfile.TemporaryDirectory() as scratch:
        discrete(Path(scratch))
    if "VERIFAIR_DATA" in os.environ:
        fairsquare(Path(os.environ["VERIFAIR_DATA"], "fairsquare"))
