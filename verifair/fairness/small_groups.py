"""When a group is too small to say much about, or to be the one that the others are compared with."""

from fractions import Fraction

FEW_PEOPLE = 30  # a rate of fewer is mostly chance
SMALL_SHARE = Fraction(2, 100)  # of the people; the rate of a smaller group is often the highest by chance
