"""The two ways in which a claim is not reproduced. The message is the reason."""

CERTIFICATE_FORMAT = 1


class Refuted(Exception):
    """It is false."""


class Open(Exception):
    """It was neither confirmed nor refuted."""
