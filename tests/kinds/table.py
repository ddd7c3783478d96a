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


_CPYTHON, _PANDAS, _PREDICT = "CPython", "pandas", "The model's `predict`"
_DEFINITIONS, _BRUTE_FORCE = "The operators' definitions", "Brute force"

# A case of these kinds runs a whole command, and takes from 20 milliseconds to a second.
COMMANDS = {
    "rules": Kind("scoring_rules:verdict", 15_000, "`check`: a scoring rule", _CPYTHON),
    "programs": Kind("programs:verdict", 2000, "`check`: a program", _CPYTHON),
    "tolerances": Kind("effect_sizes:effect_size", 1500, "`check`: an amount", _CPYTHON),
    "frames": Kind("frames:function_of_a_frame", 3500, "`check`: a function of a frame", _PANDAS),
    "rows": Kind("rows:rule_on_rows", 1000, "`check`: a rule on rows", _PANDAS),
    "scripts": Kind("scripts:script", 6000, "`check`: a script with settings", _CPYTHON),
    "model-scripts": Kind("scripts:script_with_a_model", 1000, "`check`: a script with a model", _CPYTHON),
    "models": Kind("models:plain_model", 1000, "`check`: a model", _PREDICT),
    "composed": Kind("models:composed_model", 400, "`check`: a composed model", _PREDICT),
    "pipelines": Kind("models:pipeline_with_steps", 400, "`check`: a pipeline", _PREDICT),
    "onnx": Kind("models:onnx_graph", 400, "`check`: an ONNX graph", "onnxruntime"),
    "networks": Kind("networks:verdict", 1200, "`check`: a network, by bounds alone", _PREDICT),
    "adapters": Kind("adapters:generated_model", 1000, "`check`, `measure`: a new model", _PREDICT),
    "rule-figures": Kind("scoring_rules:measurement", 2000, "`measure`: a scoring rule", _CPYTHON),
    "program-figures": Kind("programs:measurement", 500, "`measure`: a program", _CPYTHON),
    "network-figures": Kind("networks:measurement", 700, "`measure`: a network", _PREDICT),
    "compare-rules": Kind("comparisons:two_scoring_rules", 3000, "`compare`: scoring rules", _CPYTHON),
    "compare-programs": Kind("comparisons:two_programs", 500, "`compare`: programs", _CPYTHON),
    "compare-models": Kind("models:two_models", 200, "`compare`: models", _PREDICT),
    "repair-rules": Kind("repairs:repair", 300, "`repair`: a scoring rule", _CPYTHON),
    "repair-models": Kind("models:repaired_model", 60, "`repair`: trees", _PREDICT),
}
# A case of these kinds tests one part that a proof rests on, and most take about a millisecond.
PARTS = {
    "translations": Kind("programs:translation", 500, "The terms of a program", _CPYTHON),
    "rewrites": Kind("repairs:pinning", 2000, "A rewrite of source code", _CPYTHON),
    "network-bounds": Kind(
        "networks:paired_bounds", 60_000, "Bounds on a network", "Its scores at 400 points"
    ),
    "network-shares": Kind("networks:tail_bounds", 20_000, "A bound on a share of a box", _BRUTE_FORCE),
    "network-certificates": Kind(
        "network_certificates:tampering", 30_000, "A changed certificate for a network", _BRUTE_FORCE
    ),
    "tree-certificates": Kind(
        "tree_certificates:tampering", 15_000, "A changed certificate for trees", _BRUTE_FORCE
    ),
    "interval-certificates": Kind(
        "interval_certificates:enclosure", 100_000, "The interval checker's bounds", _DEFINITIONS
    ),
    "conditions": Kind("conditions:condition", 60_000, "A condition", _CPYTHON),
    "counts": Kind("counting:by_a_counter", 15_000, "The probability of an event", _BRUTE_FORCE),
    "simplifier": Kind("terms:simplifying", 430_000, "Simplified terms and their ranges", _DEFINITIONS),
    "normal-form": Kind("terms:rewriting", 130_000, "Rewritten conditions", _DEFINITIONS),
    "vectorizer": Kind("terms:vectorizing", 110_000, "Terms evaluated on columns", _DEFINITIONS),
    "enclosures": Kind("terms:enclosing", 30_000, "Intervals around terms", _DEFINITIONS),
    "encodings": Kind("terms:encoding", 1500, "Terms encoded for a solver", _DEFINITIONS),
}
KINDS = COMMANDS | PARTS
