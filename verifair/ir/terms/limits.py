"""The sizes past which verifair stops, so that any program ends in bounded memory."""

from verifair.runtime.notes import Reason

FEW_VALUES = 64  # a term with no more values than this is handled one value at a time
EXACT_INTEGERS = 2**53  # up to it, every integer is a double
FITS_INT64 = 2**62  # integers below it, and sums of two of them, fit in int64
MAX_INT_BITS = 14_000  # just under the 4,300 digits that CPython will print
MAX_EXPONENT = 2_000  # of a power or shift that depends on an input
MAX_TEXT_LENGTH = 100_000
MAX_ITEMS = 100_000  # in one container
MAX_NESTING = 100  # of containers in containers
MAX_UNFOLDED = 1_000_000  # parts of one value
MAX_TERMS = 1_000_000


class TooLarge(Exception):
    """A value is past a limit. The message completes the sentence "the program ..."."""

    @property
    def reason(self) -> Reason:
        return Reason("limit-reached", f"on some inputs the program {self}; narrow --domain")


def check_bits(bits: int) -> None:
    """Raise `TooLarge` if an integer of this many bits is past the limit."""
    if bits > MAX_INT_BITS:
        raise TooLarge(f"computes an integer of more than {MAX_INT_BITS:,} bits")


def check_length(characters: int) -> None:
    """Raise `TooLarge` if a string of this length is past the limit."""
    if characters > MAX_TEXT_LENGTH:
        raise TooLarge(f"builds a string of more than {MAX_TEXT_LENGTH:,} characters")


def check_count(items: int) -> None:
    """Raise `TooLarge` if a container of this size is past the limit."""
    if items > MAX_ITEMS:
        raise TooLarge(f"builds a container of more than {MAX_ITEMS:,} items")
