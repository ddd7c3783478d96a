"""Generated rules on rows of real frames, held to the calls that their owners make."""

import generated_rows
import verifair
from kinds import refused
from support import check_on, in_cpython


def rule_on_rows(case):
    """A violation is not judged, since the domains are wider than the frame."""
    style, source, frame = generated_rows.case(case.seed)
    data = None if case.seed % 3 else frame
    case.asks(source, data is not None and data.to_csv())
    is_unfair = generated_rows.is_unfair(style, in_cpython(source), frame)
    truth = "unfair" if is_unfair else "fair"
    try:
        result = check_on(case.solver, case.write(source), secret="sex", data=data, timeout=3)
    except verifair.VerifairError as error:
        return f"{refused(error)} ({truth})"
    assert not (is_unfair and result.verdict == "proved"), (frame, result)
    assert not result.reason or result.reason.code != "replay-disagrees", result
    return f"{result.verdict} ({truth})"
