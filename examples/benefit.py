"""Two offices compute one benefit by formulas that are equal on paper, and not in floating point.

verifair check benefit.py --secret region
"""

from typing import Literal


def benefit(region: Literal["north", "south"], rent: int, children: int) -> int:
    assert 0 <= rent <= 3000 and 0 <= children <= 8
    if region == "north":
        return int(rent * 0.7) + 90 * children
    return rent * 7 // 10 + 90 * children
