"""Python's semantics on symbolic values, shared by the frontends and the condition language."""

# Each of these registers the `BoxedType` of one library.
from verifair.semantics import dates, decimals, numpy_scalars  # noqa: F401
