"""Runs generated cases on fresh seeds, and prints a Markdown table of how they ended.

Each batch of cases is appended to a log. Stop with Ctrl-C, and run the same command again to continue.
A question that the log already has is not counted again. The exit status is 1 if any case failed.
"""

import argparse
import concurrent.futures
import functools
import gc
import hashlib
import json
import math
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from kinds import Case
from kinds.table import COMMANDS, KINDS, PARTS
from verifair.solve.smt.process import SolverProcess

_CASE_SECONDS = 300
_BATCHES_PER_MILLION = 100  # of each kind, so that a campaign has the table's mix whenever it is stopped


class Hung(BaseException):
    """A case took too long. It is no `Exception`, which the code under test might catch."""


def _give_up(*_):
    raise Hung(f"no answer in {_CASE_SECONDS} seconds")


def _start_worker():
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the main process lets the batch finish
    signal.signal(signal.SIGALRM, _give_up)
    sys.stdout = open(os.devnull, "w")  # noqa: SIM115 (generated programs print)
    gc.set_threshold(100_000)  # with the model libraries loaded, a full collection takes half a second


_solver = functools.cache(SolverProcess)


def _cpu_seconds():
    """Return the CPU time of this process and its solvers, including those that have ended."""
    process = psutil.Process()
    return sum(sum(each.cpu_times()[:4]) for each in [process, *process.children()])


def run_batch(name, seeds):
    """Return the log's entry for these seeds of a kind."""
    start, cases, failures = _cpu_seconds(), [], []
    for seed in seeds:
        case = Case(seed, _solver())
        signal.alarm(_CASE_SECONDS)
        try:
            ending = case.run(KINDS[name].function)
        except (Exception, Hung) as error:
            ending = None
            failures.append([seed, f"{type(error).__name__}: {error}".partition("\n")[0][:160]])
        signal.alarm(0)
        if ending:
            cases.append([hashlib.blake2b(str(case).encode(), digest_size=8).hexdigest(), ending])
    return {"cases": cases, "failures": failures, "seconds": _cpu_seconds() - start}


@dataclass
class Tally:
    """What the log says about one kind."""

    seeds: int = 0
    seconds: float = 0
    questions: set = field(default_factory=set)
    endings: Counter = field(default_factory=Counter)
    failures: list = field(default_factory=list)

    def add(self, entry):
        self.seeds += entry["seeds"]
        self.seconds += entry["seconds"]
        self.failures += entry["failures"]
        for question, ending in entry["cases"]:
            if question not in self.questions:
                self.questions.add(question)
                self.endings[ending.partition(" (")[0]] += 1


class Campaign:
    """The log, and the tallies of the kinds that are to run."""

    def __init__(self, log, names):
        self.log, self.tallies, self.commits = log, {name: Tally() for name in names}, set()
        self.is_stopping = False
        lines = log.read_text().splitlines() if log.exists() else []
        for line in lines:
            if line.endswith('"}'):  # or else its writer was killed in mid-line
                self._count(json.loads(line))

    @property
    def cases(self):
        return sum(len(tally.questions) for tally in self.tallies.values())

    def _count(self, entry):
        if entry["kind"] in self.tallies:
            self.tallies[entry["kind"]].add(entry)
            self.commits.add(entry["commit"])

    def _next_batch(self, running):
        """Return the kind that is furthest behind its share, and fresh seeds for it."""
        begun = Counter({name: tally.seeds for name, tally in self.tallies.items()})
        for _, name, seeds in running.values():
            begun[name] += len(seeds)
        name = min(self.tallies, key=lambda name: begun[name] / KINDS[name].share)
        size = math.ceil(KINDS[name].share / _BATCHES_PER_MILLION)
        first = random.randrange(10**9) * 1000  # round, since neighboring seeds may share a fitted model
        return name, range(first, first + size)

    def run(self, cases, minutes, jobs):
        """Run batches until the log has this many cases, or the time is up."""
        end, commit, running = time.monotonic() + 60 * minutes, _commit(), {}
        idle, shown = [_worker() for _ in range(jobs)], time.monotonic()
        while True:
            while idle and self.cases < cases and time.monotonic() < end and not self.is_stopping:
                worker, batch = idle.pop(), self._next_batch(running)
                running[worker.submit(run_batch, *batch)] = worker, *batch
            if not running:
                break
            future = next(concurrent.futures.as_completed(running))
            worker, name, seeds = running.pop(future)
            try:
                entry = future.result()
            except concurrent.futures.BrokenExecutor:
                lost = f"the process died on one of the {len(seeds)} seeds from this one on"
                worker, entry = _worker(), {"cases": [], "failures": [[seeds[0], lost]], "seconds": 0}
            idle.append(worker)
            self._record(entry | {"kind": name, "seeds": len(seeds), "commit": commit})
            if time.monotonic() > shown + 60:
                shown = time.monotonic()
                print(f"{self.cases:,} cases", file=sys.stderr)
        for worker in idle:
            worker.shutdown()

    def _record(self, entry):
        self._count(entry)
        with self.log.open("a") as log:
            log.write("\n" + json.dumps(entry))
        for failure in entry["failures"]:
            print(_described(entry["kind"], *failure), file=sys.stderr)

    def report(self):
        """Return the failures, and the table."""
        lines = [_described(name, *each) for name, own in self.tallies.items() for each in own.failures]
        lines += [
            "",
            "| Kind | Oracle | Cases | How they ended | Failures | CPU minutes |",
            "|---|---|--:|---|--:|--:|",
        ]
        for title, kinds in (("Whole commands", COMMANDS), ("Single parts", PARTS)):
            tallies = {name: tally for name, tally in self.tallies.items() if name in kinds}
            lines.append(_row(f"**{title}**", "", tallies.values()))
            for name, tally in tallies.items():
                endings = ", ".join(f"{count:,} {ending}" for ending, count in tally.endings.most_common())
                lines.append(_row(kinds[name].subject, kinds[name].oracle, [tally], endings))
        lines.append(_row("**All**", "", self.tallies.values()))
        return "\n".join([*lines, "", f"Run on {', '.join(sorted(self.commits)) or 'nothing'}."])


def _worker():
    """Return a pool of one process, so that a crash costs only its own batch."""
    return concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start_worker)


def _commit():
    command = "git describe --always --dirty --exclude=*"
    done = subprocess.run(command, shell=True, cwd=Path(__file__).parent, capture_output=True, text=True)
    return done.stdout.strip() or "a copy outside git"


def _row(subject, oracle, tallies, endings=""):
    cases, failures = (
        sum(len(each.questions) for each in tallies),
        sum(len(each.failures) for each in tallies),
    )
    minutes = sum(each.seconds for each in tallies) / 60
    return f"| {subject} | {oracle} | {cases:,} | {endings} | {failures} | {minutes:.1f} |"


def _described(name, seed, message):
    return f"FAILED {name} {seed}: {message}\n    python tests/campaign.py --kind {name} --seed {seed}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=1_000_000, help="stop when the log has this many")
    parser.add_argument("--minutes", type=float, default=math.inf, help="stop after this long")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many processes to use")
    parser.add_argument("--log", type=Path, default=Path("campaign.jsonl"), help="delete it to start afresh")
    parser.add_argument("--kind", nargs="+", choices=KINDS, default=list(KINDS), help="run only these")
    parser.add_argument("--seed", type=int, help="repeat one case of one kind, and show its question")
    arguments = parser.parse_args()
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # on small data, the threads only wait for each other
    if arguments.seed is not None:
        if len(arguments.kind) != 1:
            parser.error("--seed needs one --kind")
        with SolverProcess() as solver:
            case = Case(arguments.seed, solver)
            ending = case.run(KINDS[arguments.kind[0]].function)
        print(case, ending or "This seed gives no question.", sep="\n")
        return 0
    campaign = Campaign(arguments.log, arguments.kind)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: setattr(campaign, "is_stopping", True))
    campaign.run(arguments.cases, arguments.minutes, arguments.jobs)
    print(campaign.report())
    return int(any(tally.failures for tally in campaign.tallies.values()))


if __name__ == "__main__":
    sys.exit(main())
