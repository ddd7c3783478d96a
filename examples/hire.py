"""Our reconstruction of the hiring rule in Teuber and Beckert's study of fairness as information flow.

It reads gender and race, and yet neither changes the decision, whatever the threshold:

    verifair check hire.py --secret gender --secret race

That rests on 360 being a multiple of every college rank. With ranks up to 10, it no longer holds:

    verifair check hire.py --secret gender --domain college_rank=1..10
"""

from typing import Annotated, Literal

from annotated_types import Interval

Grade = Annotated[int, Interval(ge=1, le=5)]


def hire(
    gender: Literal[0, 1, 2],
    race: Literal[0, 1, 2, 3],
    college_rank: Grade,
    experience: Grade,
    threshold: int,
) -> bool:
    weight = 1 + gender + 3 * race
    merit = 360 * weight // college_rank * experience
    if weight > 1:
        merit //= weight
    return merit > threshold
