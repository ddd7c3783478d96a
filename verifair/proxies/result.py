"""The result of `proxies`."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple

from verifair.results.base import Result
from verifair.results.page import Page
from verifair.results.serialization import envelope, jsonable
from verifair.runtime.notes import Assumption, Caveat, Reason


class Interval(NamedTuple):
    """The ends of a figure's interval, at the result's `confidence`."""

    lower: float
    upper: float


@dataclass(frozen=True, kw_only=True)
class InputPart:
    """One input, or the dummy `columns` of one attribute. A figure is None if the time ran out before it."""

    name: str
    columns: tuple[str, ...]
    is_secret: bool
    auc: float | None = None
    auc_interval: Interval | None = None
    gap: float | None = None  # its Shapley part of the group's gap
    gap_interval: Interval | None = None  # None if the part is exact


@dataclass(frozen=True)
class InputPair:
    """Two inputs that tell the group much better together than either does alone."""

    names: tuple[str, str]
    auc: float
    auc_interval: Interval


@dataclass(frozen=True, kw_only=True)
class Use:
    """An expression, a bare input or a split that tracks the group and sways the decision."""

    kind: Literal["expression", "input", "split"]
    file: str
    line: int | None  # None in a model's file
    source: str
    auc: float
    auc_interval: Interval
    influence: float  # the share of outcomes that change when it takes another row's value
    influence_interval: Interval
    shift: float  # the mean size of that change; for a rate, it equals the influence


@dataclass(frozen=True, kw_only=True)
class GroupMean:
    """A group with its rate, or its mean score. The mean score of a few people is withheld."""

    secret: Mapping[str, Any]
    total: int
    mean: float | None


@dataclass(frozen=True, kw_only=True)
class GroupProxies(GroupMean):
    """One group against the reference. If either is `too_small`, there is only the gap."""

    gap: float | None  # its mean, less the reference's
    too_small: bool
    auc: float | None = None  # of all inputs together, without the secret
    auc_interval: Interval | None = None
    inputs: tuple[InputPart, ...] = ()  # the largest part first
    pairs: tuple[InputPair, ...] = ()
    uses: tuple[Use, ...] | None = None  # None if they were not looked for
    lowest_use_auc: float | None = None  # a use with a lower AUC is not listed; small groups raise it
    method: Literal["additive", "enumerated", "sampled"] | None = None  # how the parts were found
    sampled_pairs: int = 0


@dataclass(frozen=True, repr=False)
class ProxiesResult(Result):
    """What stands in for each group, and its part in the gap. It has no verdict, and so no truth value."""

    function: str
    secrets: tuple[str, ...]
    score: str | None  # None if the rates of the favorable outcome are compared
    confidence: float
    reference: GroupMean | None = None
    groups: tuple[GroupProxies, ...] = ()
    assumptions: tuple[Assumption, ...] = ()
    warnings: tuple[Caveat, ...] = ()
    reason: Reason | None = None  # why some or all of the figures are missing

    def __bool__(self) -> bool:
        raise TypeError("a result of `proxies` has no verdict; look at its `groups`")

    def _report(self) -> dict[str, Any]:
        def report_of(group: GroupMean) -> dict[str, Any]:
            figures = asdict(group, dict_factory=lambda items: {k: _in_json(v) for k, v in items})
            return figures | {"secret": jsonable(dict(group.secret))}

        return envelope("proxies") | {
            "function": self.function,
            "secrets": list(self.secrets),
            "score": self.score,
            "confidence": self.confidence,
            "reference": self.reference and report_of(self.reference),
            "groups": [report_of(group) for group in self.groups],
            "reason": self.reason,
            "assumptions": list(self.assumptions),
            "warnings": list(self.warnings),
        }

    def _tables(self) -> dict[str, list[dict[str, Any]]]:
        """Add the inputs, pairs and uses of all groups, each with its group."""
        tables = super()._tables()
        return tables | {
            name: [{"secret": each["secret"]} | row for each in tables["groups"] for row in each[name] or ()]
            for name in ("inputs", "pairs", "uses")
        }

    def _page(self) -> Page:
        from verifair.proxies.page import ProxiesPage  # which imports this module

        return ProxiesPage(self).page


def _in_json(value: Any) -> Any:
    if isinstance(value, Interval):
        return value._asdict()
    return list(value) if isinstance(value, tuple) else value
