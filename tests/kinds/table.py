"""The kinds of case that a campaign runs, and how many of each."""

import pkgutil
from typing import NamedTuple


class Kind(NamedTuple):
    place: str  # of its function in this package, which is imported on first use
    share: int  # its seeds in about a million cases
    subject: str
    oracle: str

    @property
    def function(self):
        return pkgutil.resolve_name(f"kinds.{self.place}")


_CPYTHON, _PREDICT = "CPython on everybody", "Its `predict` on everybody"
_DEFINITIONS, _BRUTE_FORCE = "The operators' definitions", "Brute force"

KINDS = {
    # These run a whole command, and each takes from ten milliseconds to a second.
    "programs": Kind("programs:verdict", 3000, "`check` of a program", _CPYTHON),
    "effect-sizes": Kind("effect_sizes:effect_size", 3000, "`check` with a tolerance", _CPYTHON),
    "figures": Kind("programs:measurement", 1000, "`measure` of a program", _CPYTHON),
    "rows": Kind("rows:rule_on_rows", 2000, "`check` of a rule on rows", "pandas, in each way to call it"),
    "adapters": Kind(
        "adapters:generated_model", 2000, "A model with categories and gaps, in each format", _PREDICT
    ),
    "networks": Kind("networks:verdict", 3000, "`check` of a network, by its bounds alone", _PREDICT),
    "network-figures": Kind("networks:measurement", 1000, "`measure` of a network, at each step", _PREDICT),
    "compare": Kind("comparisons:two_programs", 1000, "`compare` of two programs", _CPYTHON),
    "repair": Kind("repairs:repair", 500, "`repair` of a scoring rule", _CPYTHON),
    # These test one part, and most take a few milliseconds.
    "translations": Kind("programs:translation", 1000, "The terms of a program", _CPYTHON),
    "rewrites": Kind("repairs:pinning", 3000, "A rewrite of source code by `repair`", _CPYTHON),
    "network-bounds": Kind(
        "networks:paired_bounds",
        100_000,
        "Linear bounds on two copies of a network",
        "Its scores at 400 points",
    ),
    "network-shares": Kind("networks:tail_bounds", 20_000, "A bound on a share of a box", _BRUTE_FORCE),
    "network-certificates": Kind(
        "network_certificates:tampering", 50_000, "A changed certificate for a network", _BRUTE_FORCE
    ),
    "tree-certificates": Kind(
        "tree_certificates:tampering", 50_000, "A changed certificate for trees", _BRUTE_FORCE
    ),
    "interval-certificates": Kind(
        "interval_certificates:enclosure", 100_000, "The interval checker's bounds on a term", _DEFINITIONS
    ),
    "conditions": Kind("conditions:condition", 100_000, "A condition", _CPYTHON),
    "counts": Kind("counting:by_a_counter", 20_000, "The probability of an event", _BRUTE_FORCE),
    "simplifier": Kind("terms:simplifying", 300_000, "Simplified terms and their ranges", _DEFINITIONS),
    "normal-form": Kind("terms:rewriting", 100_000, "Rewritten conditions", _DEFINITIONS),
    "vectorizer": Kind("terms:vectorizing", 100_000, "Terms evaluated on columns", _DEFINITIONS),
    "enclosures": Kind("terms:enclosing", 50_000, "Intervals around terms", _DEFINITIONS),
    "encodings": Kind("terms:encoding", 2000, "Terms encoded for a solver", _DEFINITIONS),
}
