"""The two ways in which the check of a stored claim can fail. The message of each gives the reason."""

CERTIFICATE_FORMAT = 1


class Refuted(Exception):
    """The claim is false, or its certificate does not support it."""


class Inconclusive(Exception):
    """The claim could be neither confirmed nor refuted."""
