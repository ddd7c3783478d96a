"""Generated programs are compared with CPython: their terms, and each technique of `check` on its own."""

import pytest

from generated import decision, program
from generated_real import real_decision, real_program
from kinds import endings
from kinds.programs import translation, verdict
from verifair.solve.decide import ALL_TECHNIQUES


@pytest.mark.slow
@pytest.mark.parametrize(("generate", "count"), [(program, 300), (real_program, 120)])
def test_terms_evaluate_as_cpython_runs(generate, count):
    tally = endings(translation, range(count), generate=generate)
    assert tally["equal"] > 5 * (count - tally["equal"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("techniques", "verdicts", "generate"),
    [
        *(
            (techniques, {"proved", "violated"}, real_decision)
            for techniques in ({"arithmetic"}, ALL_TECHNIQUES)
        ),
        ({"dependence"}, {"proved"}, decision),
        ({"search"}, {"violated"}, decision),
        ({"composition"}, {"proved"}, decision),
        ({"arithmetic"}, {"proved", "violated"}, decision),
        ({"enumeration"}, {"proved", "violated"}, decision),
        ({"bits"}, {"proved", "violated"}, decision),
        (ALL_TECHNIQUES, {"proved", "violated"}, decision),
    ],
    ids=lambda part: getattr(part, "__name__", None) or "+".join(sorted(part)),
)
def test_each_technique_agrees_with_running_every_input(solver, techniques, verdicts, generate):
    seeds = range(90 if generate is decision else 50)
    assert verdicts <= set(endings(verdict, seeds, solver, generate=generate, techniques=techniques))
