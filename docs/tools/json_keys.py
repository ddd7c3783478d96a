"""The keys of every JSON output, each with its type and its meaning.

`reference.py` writes `docs/reference/json.md` from these classes, in this order. A class that is named like a
public one also describes that class's members in `api.md`. `tests/manual/test_json.py` checks that real
outputs have exactly these keys.
"""

from __future__ import annotations

from typing import Any, Literal, NotRequired, TypedDict

# Every output


class Header(TypedDict):
    """Every output has these keys."""

    schema: Literal[1]
    """The version of this layout."""
    command: str | None
    """The command, such as `"check"` or `"poisoning prove"`. Only an error of usage can lack one."""
    version: str
    """The release of verifair."""


class Notes(TypedDict):
    """Most results say what they rest on, in sentences."""

    assumptions: list[str]
    """What the result takes to be true. A long domain is shortened here."""
    warnings: list[str]
    """What the reader should know, though it does not change the result."""
    reason: str | None
    """Why the result is unknown or incomplete."""
    codes: Codes
    """The [stable codes](codes.md) of those sentences."""


class Codes(TypedDict):
    """Each key is present if the result has a key of that name."""

    assumptions: NotRequired[list[str]]
    """The code of each assumption, in the same order."""
    warnings: NotRequired[list[str]]
    """The code of each warning, in the same order."""
    reason: NotRequired[str | None]
    """The code of the reason."""
    domains: NotRequired[dict[str, str]]
    """For each input, the code of its domain's source."""


class Question(TypedDict):
    """`check` and `measure` repeat what was asked."""

    function: str
    """The name of the function or model."""
    secrets: list[str]
    """The full names of the secrets."""
    population: Population | None
    """Who the people are."""
    domains: dict[str, Domain]
    """The domain of each input."""


class Population(TypedDict):
    """The people that a result is about."""

    kind: Literal["uniform", "function", "data"]
    """Where they come from."""
    name: str | None
    """The population function, or the data."""
    size: NotRequired[int]
    """On data, the number of people: the rows, or the sum of their frequencies."""


class Domain(TypedDict):
    """The values that one input takes."""

    spec: str
    """The whole domain, [as `--domain` writes it](domains.md#with-domain)."""
    source: str
    """Where the domain came from, in words."""


class Estimate(TypedDict):
    """A figure with its [guarantee](metrics.md#guarantees)."""

    value: float
    """The figure, or its estimate."""
    lower: float
    """A lower bound, rounded down."""
    upper: float | None
    """An upper bound, rounded up. Only `largest_effect` can lack one, and its `value` is then `lower`."""
    exact: str | None
    """The figure as a fraction in lowest terms, such as `"1/5"`, if it is known exactly."""
    confidence: float
    """The probability that the bounds hold. It is 1 for an exact figure or a sure bound."""
    method: str
    """How the figure was found."""


# Errors


class ErrorOutput(Header):
    """A command prints this in place of a result when it exits 2 or 4."""

    error: Error
    """What went wrong."""


class Error(TypedDict):
    """One error."""

    code: str
    """Its [stable code](errors.md)."""
    message: str
    """What is wrong."""
    file: str | None
    """The file that it is in."""
    line: int | None
    """The line that it is on."""
    help: str | None
    """What to do about it."""


# Output of `check`


class CheckResult(Header, Question, Notes):
    """The output of `check` on one target."""

    verdict: Literal["proved", "violated", "unknown"]
    """The answer."""
    outcome: str | None
    """The value of `--outcome`."""
    never_worse: str | None
    """The value of `--never-worse`."""
    tolerance: float | None
    """The value of `--tolerance`."""
    crosses: list[float] | None
    """The two ends of `--crosses`."""
    data: str | None
    """The name of the data."""
    method: str
    """What decided the question, in words. It is `"none"` if nothing did."""
    reading: list[str]
    """The [guesses](proofs.md#a-guess-never-decides) that had to be read the other way to find the pair."""
    largest_effect: Estimate | None
    """With `--largest`, sure bounds on the [greatest difference](../guide/size.md)."""
    witness: Witness | None
    """If violated, two people who are treated differently."""
    example: Witness | None
    """If proved, one pair that was compared and replayed, and whose outcomes agree."""


class Witness(TypedDict):
    """Two people. `inputs`, `outcomes`, `rows` and `withheld` have one item for each of them."""

    inputs: list[dict[str, Any]]
    """Each person's values, by flat and dotted names such as `driver.age`."""
    outcomes: list[Outcome]
    """What the real target gave each person."""
    rows: list[int | None]
    """The row of the data that each person is, counted from 0, if they are one."""
    withheld: list[dict[str, int]]
    """Each person's inputs that are [not shown](privacy.md), each with a row that has its value."""
    flow: list[Place]
    """The source lines on a path from the secret to the outcome."""
    paths: list[list[str]]
    """With a population, the names of the variables from the secret to each proxy."""


class Outcome(TypedDict):
    """How one run ended. It has exactly one of these keys."""

    returned: NotRequired[Any]
    """The value, after `--outcome` is applied."""
    raised: NotRequired[str]
    """The name of the exception's class."""


class Place(TypedDict):
    """One line of source."""

    file: str
    """The file."""
    line: int
    """The line, counted from 1."""


class ProjectOutput(Header):
    """The output of `check` with no target, which runs [the checks in `pyproject.toml`](../guide/ci.md)."""

    results: list[dict[str, Any]]
    """The output of each check, measurement or error, with its `name` added."""


# Output of `measure`


class Figures(TypedDict):
    """The [metrics](metrics.md) of some people. A metric is null where it is undefined."""

    groups: list[Group]
    """The rate of each group."""
    parity_difference: Estimate | None
    """The highest rate minus the lowest."""
    parity_ratio: Estimate | None
    """The lowest rate over the highest."""
    minority_ratio: Estimate | None
    """In a FairSquare file, the minority's rate over the majority's."""
    spread: Estimate | None
    """The share of people whose outcome changes when only the secret does."""
    counterfactual_spread: Estimate | None
    """With a population, the same when the secret also acts through other inputs."""
    vulnerability: Estimate | None
    """The chance of guessing the secret from the other inputs and the outcome."""
    equal_opportunity_difference: NotRequired[Estimate | None]
    """With `--label`, the highest true positive rate minus the lowest."""
    equal_opportunity_ratio: NotRequired[Estimate | None]
    """With `--label`, the lowest true positive rate over the highest."""
    equalized_odds_difference: NotRequired[Estimate | None]
    """With `--label`, the larger of the differences in true and in false positive rates."""
    equalized_odds_ratio: NotRequired[Estimate | None]
    """With `--label`, the smaller of the ratios of true and of false positive rates."""
    sampling_intervals: NotRequired[dict[str, Estimate]]
    """On data, the sampling intervals of `parity_difference` and `parity_ratio`."""
    missing: NotRequired[Counts]
    """On data, the people whose secret is missing."""
    missing_rate: NotRequired[Estimate]
    """On data, their rate, if there are any."""
    strata: NotRequired[list[Stratum]]
    """With `--given`, the figures within each of its values."""
    reference: NotRequired[dict[str, Any]]
    """With `--reference`, the `secret` of the group that the others are compared with."""
    impact_ratio: NotRequired[Estimate]
    """With `--reference` or a requirement on it, the lowest rate of another group over the reference's."""
    swaps: NotRequired[list[Swap]]
    """On data, the pairs of groups between which somebody's outcome changes, largest groups first."""
    directions: NotRequired[list[SwapShare]]
    """Over a population, [whom a swap favors](metrics.md#swaps), with the largest share first."""
    is_probable: NotRequired[bool]
    """With `--membership`, true: rates are weighted by probabilities, and counts are expected ones."""
    has_rates: NotRequired[bool]
    """False where `--score` was measured without a favorable outcome, so that nobody counts as selected."""


class MeasureResult(Header, Question, Notes, Figures):
    """The output of `measure`."""

    verdict: Literal["holds", "fails", "unknown"] | None
    """Whether all requirements hold. A measurement that requires nothing and has its figures has none."""
    requirements: list[Requirement]
    """Each `--require`."""
    raises: Estimate | None
    """The share of runs that raise."""
    by_secret: dict[str, Figures]
    """With several secrets, the figures for each one alone."""
    regions: list[Region]
    """[Where the spread lies](metrics.md#where-the-spread-lies)."""
    score: NotRequired[str]
    """The expression of `--score`."""
    controls: NotRequired[list[str]]
    """With `--score`, the columns of `--control`."""


class Group(TypedDict):
    """The people who have one value of the secrets."""

    secret: dict[str, Any]
    """That value, by the name of each secret."""
    rate: Estimate | None
    """The share of them who get the favorable outcome."""
    selected: NotRequired[int | None]
    """On data, how many get it."""
    total: NotRequired[int]
    """On data, how many there are."""
    weight: NotRequired[float]
    """With `--weight`, the sum of their weights."""
    sampling_interval: NotRequired[Estimate | None]
    """On data, the rate in the population that the rows were drawn from."""
    true_positive_rate: NotRequired[Estimate | None]
    """With `--label`, the rate among those whose true outcome is favorable."""
    false_positive_rate: NotRequired[Estimate | None]
    """With `--label`, the rate among the others."""
    true_positives: NotRequired[ErrorCount]
    """With `--label`, the people behind the true positive rate."""
    false_positives: NotRequired[ErrorCount]
    """With `--label`, the people behind the false positive rate."""
    score: NotRequired[GroupScore]
    """With `--score`, the group's mean."""
    versus: NotRequired[Versus]
    """With `--reference`, the comparison with that group. The reference and an empty group have none."""


class ErrorCount(TypedDict):
    """The people of a group who have one true outcome."""

    selected: int
    """How many get the favorable outcome."""
    total: int
    """How many there are."""
    sampling_interval: Estimate | None
    """Their rate in the population that the rows were drawn from."""


class GroupScore(TypedDict):
    """The score in one group."""

    total: int
    """How many people have a score."""
    mean: Estimate | None
    """Their mean, with its interval. It needs five people, or two with `--show-rows`."""


class Versus(TypedDict):
    """One group [against the reference](metrics.md). What is undefined or was not asked for is null."""

    impact_ratio: Estimate | None
    """The group's rate over the reference's. On data, the interval is for this one comparison."""
    denial_ratio: Estimate | None
    """The same for the rates of the unfavorable outcome."""
    p_value: float | None
    """On data, the two-sided p-value of equal rates."""
    test: str | None
    """The test that gave it."""
    shortfall: float | None
    """On data, how many more people the reference's rate would select. It is negative above that rate."""
    too_few: bool
    """Whether the impact ratio's interval holds both 0.8 and 1, so that it shows neither a gap nor parity."""
    mean_difference: Estimate | None
    """The group's mean score minus the reference's."""
    standardized_difference: float | None
    """That difference over the standard deviation of all rows."""
    adjusted_difference: Estimate | None
    """The difference after least squares on the controls."""
    too_few_scores: bool
    """Whether the mean difference's interval holds both 0 and 0.3 standard deviations."""


class Swap(TypedDict):
    """What happens when each person is run with the values of two groups."""

    first: SwapSide
    """One group."""
    second: SwapSide
    """The other."""
    compared: int
    """How many people were run with both values."""
    changed: float
    """The share of them whose outcome differs."""


class SwapShare(TypedDict):
    """The people who are selected as members of one group and not of another."""

    favored: dict[str, Any]
    """The `secret` of the group as whose members they are selected."""
    other: dict[str, Any]
    """That of the group as whose members they are not."""
    share: Estimate
    """Their share of everybody."""


class SwapSide(TypedDict):
    """One group of a swap."""

    secret: dict[str, Any]
    """Its value of each secret."""
    total: int
    """How many people are in it."""
    gained: int
    """How many of them would gain the favorable outcome with the other group's value."""
    lost: int
    """How many of them would lose it."""
    favored: int
    """Of all people compared, how many get the favorable outcome with this value and not with the other."""


class Counts(TypedDict):
    """The people whose secret is missing."""

    selected: int
    """How many get the favorable outcome."""
    total: int
    """How many there are."""


class Stratum(Figures):
    """The people who have one value of `--given`."""

    given: Any
    """That value."""


class Requirement(TypedDict):
    """One `--require`."""

    text: str
    """The requirement as it was written."""
    verdict: Literal["holds", "fails", "unknown"]
    """Whether it holds."""


class Region(TypedDict):
    """A set of inputs in which the secret changes the outcome."""

    condition: str
    """The condition that defines it."""
    share: Estimate
    """The share of all people who are in it and affected."""
    whole: bool
    """Whether everybody in it is affected."""
    affected: NotRequired[int]
    """On data, how many people in it are affected."""
    total: NotRequired[int]
    """On data, how many people are in it."""


# Output of `proxies`


class ProxiesResult(Header, Notes):
    """The output of `proxies`. If it has a `reason`, a figure that was not reached is null."""

    function: str
    """The name of the function or model."""
    secrets: list[str]
    """The full names of the secrets."""
    score: str | None
    """The value of `--score`. Without it, a mean is the rate of the favorable outcome."""
    confidence: float
    """The probability that any one interval holds."""
    reference: GroupMean | None
    """The group that the others are compared with."""
    groups: list[GroupProxies]
    """Each other group that has somebody in it."""


class GroupMean(TypedDict):
    """A group, with the figure whose gap is explained."""

    secret: dict[str, Any]
    """Its value of each secret or `--group`."""
    total: int
    """The number of its people."""
    mean: float | None
    """Its rate or its mean score. The mean score of fewer than 5 people needs `--show-rows`."""


class GroupProxies(GroupMean):
    """One group against the reference."""

    gap: float | None
    """Its mean, less that of the reference. It is exact for the rows."""
    too_small: bool
    """Whether it or the reference has fewer than 30 people. There are then no further figures."""
    auc: float | None
    """How well all inputs together, without the secret, tell it from the reference on held-out rows."""
    auc_interval: Ends | None
    """The interval of that AUC."""
    inputs: list[InputPart]
    """Every input, with the largest part of the gap first."""
    pairs: list[InputPair]
    """Pairs of inputs that tell the group much better than either does alone."""
    uses: list[Use] | None
    """Up to ten uses, the strongest first. It is null if they were not looked for, as in a black box."""
    lowest_use_auc: float | None
    """The AUC from which a use is listed. It is 0.55, or more where few people leave more to chance."""
    method: Literal["additive", "enumerated", "sampled"] | None
    """How the parts were found. The first two are exact."""
    sampled_pairs: int
    """The pairs of people that were drawn, if the parts were sampled."""


class InputPart(TypedDict):
    """One input, or the dummy columns of one attribute."""

    name: str
    """The name of the input or the attribute."""
    columns: list[str]
    """The inputs that it is made of."""
    is_secret: bool
    """Whether it is a secret, which the target then takes."""
    auc: float | None
    """How well it alone tells the group from the reference on held-out rows."""
    auc_interval: Ends | None
    """The interval of that AUC."""
    gap: float | None
    """Its Shapley part of the gap. The parts add up to the gap."""
    gap_interval: Ends | None
    """The interval of a part that was sampled. It is null for an exact one."""


class InputPair(TypedDict):
    """Two inputs that tell the group jointly."""

    names: list[str]
    """Their names."""
    auc: float
    """How well the two together tell the group on held-out rows."""
    auc_interval: Ends
    """The interval of that AUC."""


class Use(TypedDict):
    """Something in the target that both tracks the group and sways the decision."""

    kind: Literal["expression", "input", "split"]
    """Whether it is an expression of the source, an input that is used as it is, or a split of a model."""
    file: str
    """The source file, or the model."""
    line: int | None
    """The line of the expression, or of the call of a model. It is null in a model's own file."""
    source: str
    """The expression, the name of the input, or the condition of the split."""
    auc: float
    """How well its value tells the group from the reference on held-out rows."""
    auc_interval: Ends
    """The interval of that AUC."""
    influence: float
    """The share of all people whose outcome, or score, changes when it takes another row's value."""
    influence_interval: Ends
    """The interval of that share, which is sampled."""
    shift: float
    """The mean size of that change over all people. For a rate, it equals the influence."""


class Ends(TypedDict):
    """An interval that holds with the result's `confidence`."""

    lower: float
    """Its lower end."""
    upper: float
    """Its upper end."""


# Output of `compare`


class CompareResult(Header, Notes):
    """The output of `compare`. A figure is null where there is no population, or no order of outcomes."""

    verdict: Literal["proved", "violated", "holds", "fails", "unknown"]
    """The answer. With both a proof and requirements, it is the worse of their verdicts."""
    old: str
    """The old target, with its revision if it has one."""
    new: str
    """The new target."""
    nobody_loses: bool
    """Whether `--nobody-loses` was given."""
    secrets: list[str]
    """The values of `--secret`."""
    outcome: str | None
    """The expression whose values were compared, if it is not the whole result."""
    tolerance: float | None
    """The value of `--tolerance`."""
    crosses: list[float] | None
    """The two ends of `--crosses`."""
    data: str | None
    """The name of the data."""
    method: str
    """What found the proof or the witness, in words. It is `"none"` if there is neither."""
    requirements: list[Requirement]
    """Each `--require`."""
    witness: ComparedPerson | None
    """If violated, a person whose outcome changes or falls."""
    example: ComparedPerson | None
    """If proved, one person who was put through both targets."""
    largest_effect: Estimate | None
    """With `--largest`, sure bounds on the greatest change."""
    population: Population | None
    """Who was counted."""
    changed: Estimate | None
    """The share of people whose outcome changes."""
    gained: Estimate | None
    """The share whose outcome rises."""
    lost: Estimate | None
    """The share whose outcome falls."""
    groups: list[GroupChange]
    """The figures for each group of the secrets and each value of `--given`."""
    regions: list[ChangedRegion]
    """A few conditions that describe who gains and who loses."""
    accuracy: Accuracy | None
    """With `--label`, the share of the labeled rows that each target decides rightly."""
    domains: dict[str, Domain]
    """The domain of each input."""


class ComparedPerson(TypedDict):
    """One person, who was put through both targets."""

    input: dict[str, Any]
    """Their values, by flat and dotted names."""
    outcomes: list[Outcome]
    """What the old target really gave them, and what the new one did."""
    row: int | None
    """The row of the data that they are, counted from 0, if they are one."""
    withheld: dict[str, int]
    """Their inputs that are [not shown](privacy.md), each with a row that has its value."""


class GroupChange(TypedDict):
    """What the change does to one group. Each figure is a share of that group."""

    secret: dict[str, Any]
    """The group's value of each secret."""
    total: int | None
    """On data, how many people it has."""
    before: Estimate | None
    """Its rate of the favorable outcome under the old target."""
    after: Estimate | None
    """Its rate under the new target."""
    changed: Estimate | None
    """The share whose outcome changes."""
    gained: Estimate | None
    """The share whose outcome rises."""
    lost: Estimate | None
    """The share whose outcome falls."""


class ChangedRegion(TypedDict):
    """A condition on the inputs that affected people meet."""

    change: Literal["gained", "lost", "changed"]
    """How they are affected. It is `"changed"` only where outcomes have no order."""
    condition: str
    """The condition, as `--assume` takes it."""
    share: Estimate
    """Of all people, those who meet it and are so affected."""
    whole: bool
    """Whether everybody who meets it is."""
    affected: int | None
    """On data, how many are."""
    total: int | None
    """On data, how many meet it."""


class Accuracy(TypedDict):
    """How often the outcome agrees with `--label`."""

    before: Estimate | None
    """Under the old target."""
    after: Estimate | None
    """Under the new target."""


# Output of `repair`


class RepairResult(Header, Notes):
    """The output of `repair`. The figures compare the target with the new file, as those of `compare` do."""

    verdict: Literal["proved", "holds", "unknown"]
    """It is `"holds"` where there are requirements too. If it is `"unknown"`, nothing was written."""
    target: str
    """The target."""
    out: str | None
    """The file that was written."""
    secrets: list[str]
    """The full names of the secrets."""
    nobody_loses: bool
    """Whether `--nobody-loses` was given."""
    summary: str | None
    """What was done, in words."""
    method: str
    """What proved the new file, in words."""
    edits: list[Edit]
    """For source, the lines that were replaced."""
    diff: str
    """For source, the same as a unified diff."""
    population: Population | None
    """Who was counted."""
    changed: Estimate | None
    """The share of people whose outcome changes."""
    gained: Estimate | None
    """The share whose outcome rises."""
    lost: Estimate | None
    """The share whose outcome falls."""
    groups: list[GroupChange]
    """The figures for each group of the secrets."""
    regions: list[ChangedRegion]
    """A few conditions that describe who gains and who loses."""
    accuracy: Accuracy | None
    """With `--label`, the share of the labeled rows that the target and the new file decide rightly."""
    alternatives: list[RunnerUp]
    """Up to three other repairs that meet all that was asked, the best first."""
    frontier: list[FrontierPoint]
    """For a model with `--require` and `--label`: the target, and then its alternatives."""
    held_out: int
    """The number of rows that the search did not see, on which the frontier is counted."""
    requirements: list[Requirement]
    """Each `--require`."""
    domains: dict[str, Domain]
    """The domain of each input, as the proof covers it."""


class Edit(TypedDict):
    """Lines of the target's file, and what replaces them."""

    file: str
    """The target's file."""
    line: int
    """The number of the first old line."""
    old: str
    """The old lines."""
    new: str
    """The new lines. It is empty if the old ones are only dropped."""


class RunnerUp(TypedDict):
    """A repair that was proved too, and not chosen."""

    summary: str
    """What it does, in words."""
    edits: list[Edit]
    """For source, the lines that it replaces."""
    changed: Estimate | None
    """The share of people whose outcome it changes."""
    gained: Estimate | None
    """The share whose outcome rises."""
    lost: Estimate | None
    """The share whose outcome falls."""


class FrontierPoint(TypedDict):
    """One model of a search for an alternative, on the held-out rows."""

    role: Literal["original", "chosen", "alternative"]
    """Whether it is the target, the model that was written, or another."""
    parity_ratio: float | None
    """The lowest rate of a group over the highest."""
    accuracy: float
    """The share of the labeled rows that it decides rightly."""
    selected: float
    """The share that gets the favorable outcome."""
    metrics: dict[str, float | None]
    """The ratios and differences that the requirements read, and `parity_ratio`."""
    meets: bool
    """Whether the requirements hold on these rows."""
    groups: list[GroupRate]
    """The rate of each group."""


class GroupRate(TypedDict):
    """The held-out rows of one group."""

    secret: dict[str, Any]
    """The group's value of each secret, or of each `--group`."""
    rate: float | None
    """The share that gets the favorable outcome, or null if there are no such rows."""


# Output of `recourse`


class RecourseSummary(Header, Notes):
    """What `recourse` says of all rows together."""

    function: str
    """The name of the function or model."""
    norm: str
    """The value of `--norm`."""
    scale: str
    """The value of `--scale`."""
    is_settled: bool
    """Whether no row is `feasible` or `unknown`, and no reason for a rejection may be missing."""
    groups: list[GroupCost]
    """With `--secret`, the costs of each group."""
    gap: float | None
    """The highest median cost minus the lowest, if no unsettled row can change it."""
    gap_bounds: CostBounds | None
    """Sure bounds on the gap."""
    common_reasons: NotRequired[list[CommonReason]]
    """With `--reasons`, how often each input is one, with the most frequent first."""


class RecourseResult(RecourseSummary):
    """The output of `recourse`."""

    rows: list[Recourse]
    """The answer for each row."""


class Recourse(TypedDict):
    """The answer for one row."""

    row: int
    """The row of the data, counted from 0."""
    status: Literal["optimal", "impossible", "favorable", "feasible", "unknown"]
    """[What is known](../guide/recourse.md#read-the-status) of its recourse."""
    changes: dict[str, Any]
    """The new value of each input that changes."""
    cost: float | None
    """The cost of those changes."""
    lower: float | None
    """A lower bound on the cost of every change that wins."""
    alternatives: list[Alternative]
    """With `--count`, the further answers."""
    method: str | None
    """How the answer was found."""
    reason: str | None
    """Why the row is unsettled, or why the search for alternatives did not finish."""
    reasons: NotRequired[list[DenialReason]]
    """With `--reasons`, [those of a rejected row](../guide/recourse.md#give-reasons)."""


class DenialReason(TypedDict):
    """An input that counts against a rejected row."""

    name: str
    """The name of the input."""
    points: float
    """Its part of how far the row's score falls short of the average row's."""
    alone: bool
    """Whether it is proved that this value forces the rejection, whatever the other inputs are."""


class CommonReason(TypedDict):
    """How often an input is a reason among the rejected rows."""

    name: str
    """The name of the input."""
    listed: int
    """The number of rows that give it."""
    first: int
    """The number that give it first."""
    alone: int
    """The number in which its value forces the rejection."""


class Alternative(TypedDict):
    """Another change that wins."""

    changes: dict[str, Any]
    """The new value of each input that changes."""
    cost: float
    """The cost of those changes."""


class GroupCost(TypedDict):
    """The recourse of one group. A figure is null while an unsettled row could change it."""

    secret: dict[str, Any]
    """The group's value of each secret."""
    total: int
    """The number of its rows."""
    rejected: int
    """How many of those are rejected."""
    impossible: int
    """How many of the rejected have no recourse."""
    share_impossible: float | None
    """Their share of the rejected."""
    unsettled: int
    """How many of the rejected are `feasible` or `unknown`."""
    median: float | None
    """The median cost of those that have recourse."""
    mean: float | None
    """Their mean cost."""
    median_bounds: CostBounds | None
    """Sure bounds on the median."""


class CostBounds(TypedDict):
    """An interval that surely contains a cost."""

    lower: float
    """The lower bound."""
    upper: float | None
    """The upper bound, if there is one."""


# Output of `audit` and `verify`


class AuditParts(Header):
    """What the output of `audit` and its evidence have in common."""

    verdict: Literal["violated", "fails", "unknown", "proved", "holds"] | None
    """The first of `violated`, `fails`, `unknown`, `proved` and `holds` that any part has."""
    limits: list[str]
    """What was left out, and why."""
    results: list[dict[str, Any]]
    """The output of each part, with details for the report added. Its key `part` is `"check"`,
    `"selection"`, `"scoring"`, `"proxies"`, `"alternative"` or `"recourse"`. That of an alternative is the
    output of `measure`, with `gained`, `lost` and `accuracy` as `compare` gives them."""


class AuditResult(AuditParts):
    """The output of `audit`."""

    finding: str
    """The sentences that open the report."""
    report: str
    """The path of `report.html`."""
    evidence: str
    """The path of `evidence.json`."""
    reason: NotRequired[str]
    """If the audit had to be stopped, why."""
    codes: NotRequired[Codes]
    """The code of that reason."""


class Evidence(AuditParts):
    """The file `evidence.json`."""

    format: Literal[2]
    """The format of the file. `verify` also reads [format 1](../guide/verify.md#evidence-of-format-1)."""
    created: str
    """The time of the audit, in UTC."""
    root: str
    """The folder that paths start from, relative to the evidence."""
    settings: dict[str, Any]
    """The keywords of `verifair.audit`."""
    files: list[AuditedFile]
    """The files that the audit read."""
    libraries: dict[str, str]
    """The version of each library, by name."""
    proofs: list[StoredProof]
    """All that the proved checks rest on, on each reading of the guesses."""
    certificates: list[StoredCertificate]
    """The [certificates](certificates.md) that the proofs refer to."""
    report: Report
    """The report that was written with it."""
    digest: str
    """The SHA-256 hash of the other keys, as compact ASCII JSON with sorted keys."""


class AuditedFile(TypedDict):
    """A source, model or data file."""

    path: str
    """Its path from `root`. An installed file's path starts at its package."""
    role: str
    """What it was read as."""
    sha256: str
    """Its hash."""
    installed: bool
    """Whether it belongs to an installed package."""


class StoredProof(TypedDict):
    """That nobody meets one goal."""

    secrets: list[str]
    """The secrets of the check."""
    reading: list[str]
    """The keys of the guesses that are reversed."""
    about: Literal["violation", "largest", "cutoff", "failure"]
    """The [goal](certificates.md#from-a-proof-to-its-certificates) that nobody meets."""
    derivation: dict[str, Any] | None
    """A [tree of steps](certificates.md#from-a-proof-to-its-certificates) that ends in certificates."""
    reason: str | None
    """Why there is no derivation."""


class StoredCertificate(TypedDict):
    """A claim, with the argument that its checker needs."""

    kind: str
    """The checker."""
    claim: dict[str, Any]
    """What it shows. For an obligation, `smtlib` is a script that any solver should find unsatisfiable."""
    shares: dict[str, int]
    """Further keys of the claim, each with the number of the certificate, from 0, that holds its value."""
    argument: Any
    """What the checker needs beyond the claim."""


class Report(TypedDict):
    """The file `report.html`."""

    path: str
    """Its name."""
    layout: int
    """The version of its layout."""
    sha256: str
    """Its hash."""


class VerifyResult(Header):
    """The output of `verify`."""

    verdict: Literal["proved", "violated", "unknown"]
    """`proved` if the file is reproduced, and `violated` if it is not, whatever verdict the file holds."""
    file: str
    """The file that was verified."""
    checked: list[str]
    """What was checked."""
    unchecked: list[str]
    """What was left out."""
    reason: str | None
    """Why the file was not reproduced."""
    warnings: list[str]
    """What the reader should know, such as the limits of an older format."""
    codes: Codes
    """The codes of the reason and the warnings."""


# Output of `poisoning`


class TheoremsResult(Header):
    """The output of `poisoning prove`."""

    is_settled: bool
    """Whether every claim is proved or violated."""
    claims: list[Claim]
    """The claims."""
    certificate: dict[str, Any]
    """The [proofs](../guide/poisoning.md#check-the-proofs): `lemmas` by claim, and their `format`."""


class Claim(TypedDict):
    """One theorem or corollary."""

    name: str
    """Its name, such as `"theorem-1"`."""
    statement: str
    """What it says."""
    verdict: Literal["proved", "violated", "unknown"]
    """Whether it is true."""
    hypotheses: list[str]
    """Its hypotheses."""
    assumptions: list[str]
    """The steps that are assumed and not proved."""
    covers: list[str]
    """The cases that the proof covers."""
    reason: str | None
    """Why it is violated or unknown."""
    counterexample: PoisoningResult | None
    """If violated, an instance that refutes it."""


class PoisoningResult(Header):
    """The output of `poisoning check`, which `verify` can check."""

    verdict: Literal["proved", "violated", "unknown"]
    """Whether the cost of every rejected query rises."""
    poisonous: bool | None
    """Whether the mean cost of all queries rises."""
    already_accepted: list[int]
    """The queries, counted from 0, that were accepted before poisoning. The verdict leaves them out."""
    queries: list[QueryCost]
    """The costs of each query."""
    squared: bool
    """Whether the costs are squared, as they are under L2."""
    hypotheses: dict[str, bool]
    """Whether each hypothesis of the theorem holds."""
    poison_was_built: bool
    """Whether the poison is the theorem's own, since none was given."""
    instance: dict[str, Any]
    """The [instance](../guide/poisoning.md#check-one-training-set), with its numbers as fractions."""
    certificate: dict[str, Any]
    """The [certificates](../guide/poisoning.md#certificates) `before` and `after`, and their `format`."""
    reason: str | None
    """Why the verdict is unknown."""
    codes: NotRequired[Codes]
    """The code of that reason. A claim's counterexample has none."""


class QueryCost(TypedDict):
    """The cost of one query's recourse, as a fraction."""

    before: str | None
    """The cost on the clean training set."""
    after: str | None
    """The cost on the poisoned one."""


class SimulationResult(Header, Notes):
    """The output of `poisoning simulate`."""

    model: str
    """The model that was trained."""
    generator: str
    """The value of `--generator`."""
    level: str
    """The value of `--level`."""
    targeted: str
    """Who is targeted, in words."""
    steps: list[SimulationStep]
    """The result for each `--share`."""


class SimulationStep(TypedDict):
    """One amount of poison. The counts are for one fold."""

    share: float
    """The number of targets, as a share of the training rows."""
    targets: int
    """The number of targets."""
    points: int
    """The number of poisoned rows that are added."""
    growth: float
    """That number, as a share of the training rows."""
    before: SimulationCosts
    """The figures of the clean model."""
    after: SimulationCosts
    """The figures of the poisoned model."""
    detection: dict[str, Detection]
    """How well each outlier detector finds the poison."""
    rise: SimulationRise | None
    """How far the poison raises the cost of those who are targeted."""
    gap_rise: SimulationRise | None
    """How far it raises the gap. It is null if everybody is targeted."""


class SimulationRise(TypedDict):
    """A figure of the poisoned model, less that of the clean one."""

    value: float
    """The difference, over the test rows of all folds together."""
    standard_error: float | None
    """Its standard error, by the jackknife over the folds. It is null if the figure rests on one fold."""


class SimulationCosts(TypedDict):
    """Median costs over the test rows that are rightly rejected."""

    targeted: float | None
    """The cost of those who are targeted."""
    others: float | None
    """The cost of the others."""
    gap: float | None
    """The difference between the two."""
    f1: float
    """The model's F1 score on all test rows."""


class Detection(TypedDict):
    """The success of one outlier detector."""

    precision: float | None
    """The share of the flagged rows that are poison."""
    recall: float
    """The share of the poison that is flagged."""


# Output of `explain`


class ExplainResult(Header, Notes):
    """The output of `explain`."""

    detected: bool | None
    """Whether manipulation was detected, unless that is unknown."""
    function: str
    """The name of the function or model."""
    explainer: str
    """The value of `--explainer`."""
    secrets: list[str]
    """The protected columns."""
    signals: dict[str, Signal]
    """Each signal, by name."""
    swapped: list[str] | None
    """If `swap` raises an alarm, the column that decides real rows and the one that decides queries."""
    flips: Estimate | None
    """The share of real rows whose decision changes with the secret alone. It is a lower bound where the
    secret has over 32 values."""
    attributions: dict[str, dict[str, float]]
    """Under `plain` and `defended`, each column's mean absolute weight. They differ only after an alarm."""
    secret_on_top: dict[str, float]
    """Under `plain` and `defended`, the share of rows in which a secret has the largest weight."""
    searches: dict[str, SearchVerdict]
    """The verdict under each counterfactual search that was tried."""
    groups: list[GroupShift]
    """The costs of each group under each of those searches."""
    gaining: list[dict[str, Any]]
    """The secret values of each group that gains under some search, the largest gain first."""
    total: int
    """The number of rows that were explained."""


class Signal(TypedDict):
    """One sign of manipulation."""

    value: float
    """Its value."""
    threshold: float
    """The value from which it raises an alarm."""


class SearchVerdict(TypedDict):
    """What the audit finds under one counterfactual search."""

    detected: bool | None
    """Whether some group gains under it, unless that is unknown."""
    reason: str | None
    """Why some group could not be judged under it."""


class GroupShift(TypedDict):
    """Mean costs over some rejected rows of a group. A cost is always measured from the row itself."""

    search: str
    """The search that found these costs."""
    secret: dict[str, Any]
    """The group's value of each secret."""
    total: int
    """The number of rows that were searched from."""
    cost: float
    """The cost that the search finds when it starts at the row."""
    shift: dict[str, float]
    """The best shift of that start, by column."""
    shift_size: float
    """The length of the shift."""
    shifted_cost: float
    """The cost that the search finds from the shifted start."""
    reduction: float
    """`cost` over `shifted_cost`."""
    trimmed_cost: float
    """`cost`, once the search's overshoot is trimmed from each answer."""
    trimmed_shifted_cost: float
    """`shifted_cost`, trimmed likewise."""
    trimmed_reduction: float
    """`trimmed_cost` over `trimmed_shifted_cost`."""
    gains: bool
    """Whether either reduction raises an alarm."""
    exact_cost: float | None
    """For a linear or ReLU model, the cost of exact recourse."""


# Output of `images`


class TrainImagesResult(Header):
    """The output of `images train`."""

    is_finished: bool
    """Whether every pair is fully trained."""
    device: str
    """The device that it ran on."""
    pairs: list[TrainedPair]
    """The progress of each pair of classes."""
    warnings: list[str]
    """What the reader should know."""
    reason: NotRequired[str]
    """If training had to be stopped before a checkpoint, why."""
    codes: Codes
    """The codes of those sentences."""


class TrainedPair(TypedDict):
    """The generators between two classes."""

    classes: list[str]
    """The two classes."""
    steps: int
    """The training steps done so far."""
    planned_steps: int
    """The steps that training takes in all."""
    resumed_at: int
    """The step at which this run began."""
    path: str | None
    """The file of weights, once training is finished."""


class ShowImagesResult(Header):
    """The output of `images show`."""

    classifier: str
    """The name of the classifier."""
    page: str
    """The path of the page that was written."""
    flip_rate: float
    """The share of counterfactuals that get the other decision."""
    directions: list[Direction]
    """The results from each class toward each other."""
    warnings: list[str]
    """What the reader should know."""
    codes: Codes
    """The codes of the warnings."""


class Direction(TypedDict):
    """The counterfactuals from one class toward another."""

    source: str
    """The class that the classifier gives the originals."""
    goal: str
    """The class that it should give their counterfactuals."""
    total: int
    """The number of images."""
    flipped: int
    """How many counterfactuals get the goal."""
    change: float
    """The mean change of a pixel."""
