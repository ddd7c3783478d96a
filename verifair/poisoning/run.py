"""`poisoning check` and `poisoning simulate`, from their options to their results and pictures."""

from typing import Any

from verifair.files import pictures
from verifair.options.settings import read_settings
from verifair.poisoning import drawing
from verifair.poisoning.check import check_instance
from verifair.poisoning.check_result import PoisoningResult
from verifair.poisoning.simulation_result import SimulationResult
from verifair.poisoning.sources import instance_from
from verifair.runtime.errors import VerifairError
from verifair.runtime.progress import Progress, quiet


def run_poisoning_check(
    source: object,
    data: object,
    label: str | None,
    rows: Any,
    plot: Any,
    trust: bool,
    timeout: float,
    **options: Any,
) -> PoisoningResult:
    settings = read_settings((), rows=rows, trust=trust, timeout=timeout)
    if plot:
        pictures.check_can_draw(plot)
    given = {name: value for name, value in options.items() if value is not None}
    instance = instance_from(source, given, data, label, settings.rows, trust)
    if plot and len(instance.points[0]) != 2:
        raise VerifairError(
            "bad-option", f"--plot draws two dimensions, and the points have {len(instance.points[0])}"
        )
    result = check_instance(instance, timeout)
    if plot and result.queries:
        drawing.draw_instance(result, plot)
    return result


def run_simulation(
    data: object,
    label: str | None,
    share: Any,
    plot: Any,
    progress: Progress = quiet,
    **options: Any,
) -> SimulationResult:
    from verifair.poisoning.folds import Plan  # imports scikit-learn
    from verifair.poisoning.simulate import simulate

    read_settings((), **{name: options[name] for name in ("trust", "timeout", "seed", "jobs", "scheduler")})
    if plot:
        pictures.check_can_draw(plot)
    shares = list(share) if isinstance(share, list | tuple) else [share]
    shares = sorted(set(shares)) if all(isinstance(each, int | float) for each in shares) else shares
    result = simulate(data, label, Plan(shares=shares, **options), progress)
    if plot and result.steps:
        drawing.draw_sweep(result, plot)
    return result
