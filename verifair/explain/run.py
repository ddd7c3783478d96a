"""Runs `explain`: loads the model, flips the secret, and audits the chosen explainer."""

import numpy as np

from verifair.explain.attributions import audit_attributions
from verifair.explain.black_box import temporary_imports
from verifair.explain.chart import draw
from verifair.explain.counterfactuals.result import ALL_SEARCHES, COUNTERFACTUAL_EXPLAINERS
from verifair.explain.flips import flips
from verifair.explain.queried import ExplainedModel, load_callable
from verifair.explain.result import ExplainResult
from verifair.files import pictures
from verifair.options.commands import ExplainOptions
from verifair.options.concerns import GroupOptions, InputOptions, RoleOptions
from verifair.options.request import Request
from verifair.runtime.deadline import Deadline
from verifair.runtime.errors import VerifairError, require_extra
from verifair.runtime.notes import Assumption, Caveat
from verifair.runtime.progress import Progress, quiet
from verifair.tables.table import Table

_ATTRIBUTION_ROWS = 100


@temporary_imports()
def run_explain(options: ExplainOptions, progress: Progress = quiet) -> ExplainResult:
    """Carry out the command `explain`."""
    deadline, seed, explainer = Deadline(options.timeout), options.seed % 2**32, options.explainer
    climbs = explainer in (ALL_SEARCHES, *COUNTERFACTUAL_EXPLAINERS)
    if options.group and not climbs:
        raise VerifairError(
            "bad-option", f"--group goes with --explainer {ALL_SEARCHES}, or with one of its searches"
        )
    package, extra = ("torch", "torch") if climbs else (explainer, "explain")
    require_extra(package, extra, f"--explainer {explainer}")
    if options.plot:
        pictures.check_can_draw(options.plot)
    progress("reading the model")
    table = Table(options.data, options.secret, options=options.table_options)
    request = Request(
        inputs=InputOptions(
            data=options.data,
            columns=options.columns,
            missing=options.missing,
            model_columns=options.model_columns,
            trust=options.trust,
        ),
        roles=RoleOptions(secret=options.secret, outcome=options.outcome),
        groups=GroupOptions(group=options.group),
    )
    target = load_callable(options.target, table, request, options.black_box, options.ignore)
    model = ExplainedModel(target, table, options.outcome)
    # A secret that stands for dummy columns is a column of the table, though it has no header.
    headers = [table.find(name) or name for name in model.features.names]
    one_hot = [name for name in options.secret if table.has(name) and table.find(name) is None]
    secrets = {name: name if name in one_hot else table.header(name) for name in options.secret}
    secret_columns = [headers.index(header) for header in secrets.values() if header in headers]
    unread = [
        Caveat(
            "secret-not-taken",
            f"{name} is not among the columns that {model.name} gets and that vary,"
            " though others may track it",
        )
        for name in options.secret
        if secrets[name] not in headers
    ]
    progress("changing the secret")
    result = ExplainResult(
        model.name,
        explainer,
        options.secret,
        flips=flips(model, secret_columns, Deadline(deadline.remaining() / 3)) if secret_columns else None,
        assumptions=(
            Assumption("population", f"the real rows are the {len(model.decided):,} of {table.name}"),
            Assumption("favorable-outcome", f"the favorable outcome is that {model.meaning}"),
        ),
        warnings=(*table.notes, *model.features.notes, *unread),
    )
    chosen = _rows_to_explain(model, options, None if climbs else _ATTRIBUTION_ROWS)
    if climbs:
        from verifair.explain.counterfactuals.audit import audit_counterfactuals  # imports PyTorch

        result = audit_counterfactuals(result, model, table, options, chosen, deadline, progress)
    else:
        result = audit_attributions(result, model, secret_columns, chosen, seed, deadline, progress)
    if options.plot and result.detected is not None:
        draw(result, options.plot)
    return result


def _rows_to_explain(model: ExplainedModel, options: ExplainOptions, count: int | None) -> list[int]:
    """Return the indices, among the usable rows, of those in `--rows`, or else of `count` random ones."""
    numbers = model.features.numbers.tolist()
    if options.rows is None:
        return list(np.random.default_rng(options.seed % 2**32).permutation(len(numbers))[:count].tolist())
    indices = {number: index for index, number in enumerate(numbers)}
    if absent := [row for row in options.rows if row not in indices]:
        raise VerifairError(
            "bad-option",
            f"--rows: row {absent[0]} does not exist, or has a missing number",
            "choose other rows",
        )
    return [indices[row] for row in options.rows]
