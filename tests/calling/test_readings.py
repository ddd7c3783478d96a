"""The gate, on analyses that are made up to end in a chosen way."""

import dataclasses

import pytest

from verifair import VerifairError
from verifair.calling.gate import Gate
from verifair.calling.guesses import Guess, Relation
from verifair.runtime.notes import Reason

FRACTIONS = Guess("fractions", "age is whole", "age can have a fraction", "give --domain", Relation.WIDER)


@dataclasses.dataclass
class Result:
    verdict: str
    reason: Reason | None = None
    assumptions: tuple = ()
    warnings: tuple = ()


def out_of_time():
    return Result("unknown", Reason("timeout", "the time ran out"))


def unreadable():
    raise VerifairError("bad-data", "the file is gone")


@pytest.mark.parametrize("stop", [out_of_time, unreadable])
def test_a_reading_that_stops_before_it_comes_to_its_guess_stops_the_pass(stop):
    def analyze(log):
        if log.reversed_keys:
            return stop()
        log.takes_other(FRACTIONS)
        return Result("proved")

    result = Gate(analyze, str, lambda first, reason: Result("unknown", reason)).result()
    assert result.verdict == "unknown" and FRACTIONS.other in result.reason
