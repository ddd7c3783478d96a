"""The stable codes of assumptions, warnings, reasons and the sources of domains.

The `#:` comment of a code is its entry in `docs/reference/codes.md`, which `make reference` writes.
"""

from typing import Literal

AssumptionCode = Literal[
    "allow",  #: The secret may act through a variable that `--allow` names.
    "annotation",  #: An input meets a constraint in its annotation.
    "assert",  #: A leading `assert` holds.
    "assume",  #: A condition of `--assume` holds.
    "both-readings",  #: A guess does not matter, since the verdict holds on both readings.
    "cache",  #: A cache returns what its function would.
    "calibrated",  #: The probabilities of `--membership` are calibrated.
    "codes-without-names",  #: A column is shown as codes, since the model keeps no names for them.
    "columns-by-position",  #: A model without column names takes those of `--model-columns`, or of the data.
    "constraint",  #: A change must meet a `--constraint`.
    "control",  #: Adjusted differences allow for the stated controls, and for nothing else.
    "cost",  #: The cost of a change is measured as stated.
    "crosses",  #: Amounts count as equal unless they lie on both sides of `--crosses`.
    "decimal-context",  #: `Decimal` computes with the stated precision and rounding.
    "decorator-arguments",  #: The function's decorators are called with no further arguments.
    "domain",  #: An input stays within its domain.
    "echo",  #: What only repeats the secret is left out of a reply or a page.
    "environment",  #: An environment variable is set, or not set, as it is here.
    "estimated-median",  #: The sampling intervals of scoring rates allow for the median's error.
    "favorable-outcome",  #: The stated outcome is the favorable one.
    "file-absent",  #: A file that the target looks for is not there.
    "file-read",  #: A file that the target reads keeps its content.
    "frequency",  #: A row stands for as many people as its `--frequency` column says.
    "given",  #: Only people with the same value of `--given` are compared.
    "highest-score",  #: A model that gives scores decides for the place of the highest.
    "ignore-exceptions",  #: Only runs that return are compared.
    "immutable",  #: The stated inputs cannot change.
    "imported",  #: The module was really imported for the replay, under `--trust`.
    "independent-rows",  #: Sampling intervals take the rows for independent draws.
    "items",  #: The items of a collection are passed in the stated type.
    "keeps-default",  #: A parameter keeps its default.
    "known-categories",  #: A column also takes the categories that the model knows and the data lacks.
    "label",  #: The true outcome is read from `--label` as stated.
    "library-version",  #: A model's library computes as the release that saved the model did.
    "long-integers",  #: An integer that becomes text or a `Decimal` is within CPython's limit on digits.
    "missing-decision",  #: Rows with no decision are left out.
    "missing-marker",  #: A model takes the stated number for a missing value.
    "modules-read",  #: The stated modules were read along with the target.
    "never-worse",  #: A higher outcome is better, and raising an exception is worst.
    "new-object",  #: An object is as its constructor left it, or a global as its module's import did.
    "no-negative-zero",  #: No `Decimal` input is a negative zero.
    "numbers-as-codes",  #: The numbers in a column are the category codes that the model takes.
    "one-hot",  #: One input sets the stated dummy columns.
    "one-level",  #: No two of the stated dummy columns are set together, as in every row.
    "only-called",  #: The target is a black box: it is called, and not read.
    "period",  #: An OpenFisca formula is checked for the stated period.
    "only-nan-is-missing",  #: An XGBoost model takes only NaN for a missing value.
    "output-ignored",  #: Printing and logging are no part of the outcome.
    "pandas-categories",  #: A model's category codes stand for the stated values or columns.
    "population",  #: People come from the stated population or rows.
    "possible-changes",  #: Recourse considers only the stated changes.
    "qualified",  #: Only people who meet a FairSquare file's `qualified` condition count.
    "real-numbers",  #: A FairSquare file computes with real numbers.
    "reasons",  #: The points of a reason for a rejection are of the stated score, against the stated rows.
    "reference",  #: The reference group was chosen as stated, among those that `--reference` leaves.
    "rounded-ranges",  #: People are drawn from the data's exact ranges, which are shown rounded.
    "row",  #: A row is passed in the stated form, with the fields that the code reads.
    "secret-absent",  #: The target does not use a secret, and no input is a copy of it in the data.
    "secret-is-no-feature",  #: A simulated model is not given the secret.
    "by-name",  #: Two compared targets are called in different ways, and their inputs are matched by name.
    "served",  #: How a web handler or a Streamlit script is called.
    "shared-clock",  #: The time stamps and durations in a result are the same for both people.
    "shared-draws",  #: Random draws are held fixed while the secret changes.
    "skipped-statement",  #: A top-level statement or an import was skipped.
    "started-as-script",  #: An app is started with `python FILE`, whose main block loads its model.
    "today",  #: Today is the stated date.
    "tolerance",  #: Amounts count as equal within `--tolerance`.
    "trees-in-order",  #: A forest's trees are added up in order, as with `n_jobs=1`.
    "uniform-input",  #: An input is independent of the others, and uniform over its domain.
    "weight",  #: Rates are weighted by the `--weight` column, and counts are not.
]

CaveatCode = Literal[
    "changes-beyond-outcome",  #: A repair may also change other functions, or the rest of the result.
    "check-needs-option",  #: A repaired file no longer takes an input, so its check needs one more option.
    "constant-column",  #: A column never varies, and is held at its value.
    "constant-outcome",  #: Everybody gets the same outcome, so the question may be the wrong one.
    "controls-hide-gap",  #: The controls are all of a model's inputs, or they single a group out.
    "counted-apart",  #: Rows whose secret names no group, such as `Unknown`, are counted apart.
    "decision-overruled",  #: For some rows, the defense explains their neighbors' decision, not their own.
    "difference-without-size",  #: The witness differs in something that no tolerance or band applies to.
    "differs-today",  #: A proof in evidence of format 1 does not go through on today's domains.
    "domain-changed",  #: Two compared targets expect different values of an input.
    "empty-group",  #: A group has nobody in it, and takes no part in parity.
    "empty-stratum",  #: A stratum of `--given` has too few people to measure.
    "encoding",  #: The data file is not UTF-8, and was read as Windows-1252.
    "few-rows",  #: There are too few rows for a reliable signal.
    "given-reads-secret",  #: `--given` reads the secret, so the result says nothing about parity.
    "guessed-domain",  #: Evidence of format 1 guessed a domain that nothing declared.
    "guessed-notation",  #: The notation of a number or a date in the data was guessed.
    "held-out-rows",  #: What the rows that a search for an alternative held out can show, or do not.
    "called-differently",  #: A call of the old target would not reach the same inputs of the new one.
    "returned-differently",  #: Two compared targets give their outcomes in different containers.
    "low-accuracy",  #: An image classifier gets few labels right, so it may expect other pixels or classes.
    "missing-labels",  #: Some rows have no label, and are left out of the error rates.
    "missing-scores",  #: Some rows have no score, and are left out of the means.
    "missing-values",  #: An input is missing in some rows.
    "mixed-rows-refused",  #: A target gives no result for some rows that mix two people's inputs.
    "multiline-row",  #: Quotation marks joined several lines of the data into one row.
    "no-exact-cost",  #: The exact cost of recourse cannot be given for this model.
    "no-figures",  #: A comparison has a verdict, but nobody could be counted.
    "nobody-accepted",  #: The data has only rejected rows, so the reasons for a rejection cannot be ranked.
    "no-largest-effect",  #: Some difference is not between two finite amounts, so none is the largest.
    "no-spread",  #: The spread is undefined, or cannot be computed.
    "knock-out-unknown",  #: It could not be decided whether some value forces a rejection alone.
    "no-upper-bound",  #: `--largest` could prove no upper bound.
    "no-uses",  #: A target is only called, so its expressions or splits cannot be listed.
    "one-sheet",  #: Only one sheet of a workbook was read.
    "one-sided-input",  #: Only one of two compared targets takes an input.
    "other-classifier",  #: The image generators were trained for another classifier.
    "other-reading",  #: The witness needs another reading of a guess, or the figures differ on one.
    "other-version",  #: A script loads a model that another version of scikit-learn saved.
    "outcome-has-no-amount",  #: The outcome holds no number, so `--tolerance` has no effect.
    "out-of-memory",  #: A model counter ran out of memory.
    "over-by-rounding",  #: The witness exceeds `--tolerance` only by the rounding of floats.
    "partly-replayed",  #: There was time to run the real function on only some of the rows.
    "read-as-missing",  #: A text such as `NA` was read as a missing value.
    "recorded-domain",  #: Evidence of format 1 records another domain than an audit takes today.
    "repeated-header",  #: The header occurs again further down the file, where it was skipped.
    "respelled",  #: A text in the data was read as another spelling of a value.
    "rows-left-out",  #: Some rows could not be explained, and are left out of the figures.
    "rows-unused",  #: The data lacks an input's column, so none of its rows can be a witness.
    "secret-not-taken",  #: The model does not get the secret, though other columns may track it.
    "shared-draw",  #: An input shares a draw with the secret, so there is no counterfactual spread.
    "short-of-precision",  #: Some intervals are wider than `--precision` asks for.
    "short-of-time",  #: There was time for only part of the work.
    "small-group",  #: A group has too few people to show either a gap or parity.
    "solver-failed",  #: A model counter failed.
    "spaces-removed",  #: Spaces around the cells of the data were removed.
    "strata-withheld",  #: Some strata are numbered instead of named, to keep the data private.
    "suspect-domain",  #: The function raises on some input, so a domain may be wrong.
    "title-skipped",  #: Lines above the header were skipped.
    "totals-row",  #: Rows of totals were left out.
    "weighted-estimate",  #: A rate that is weighted by probabilities of membership may understate a gap.
]

ReasonCode = Literal[
    "changed-argument",  #: The function may pass the secret to its caller by writing into an argument.
    "changes-not-tried",  #: Recourse does not try changes from one type of value to another.
    "converted-input",  #: A validator converts an input, so its annotation does not say what callers pass.
    "damaged",  #: `verify` could not read the evidence or certificate.
    "exception-attributes",  #: The attributes of an exception may depend on the secret.
    "guess-hides-code",  #: The secret meets a value that only a guess holds fixed.
    "inside-interval",  #: A requirement's threshold lies inside a figure's interval.
    "limit-reached",  #: Some input reaches a limit, as in a loop that does not end.
    "model-rounding",  #: The answer depends on how a model rounds.
    "not-compared",  #: Something that a caller sees is not compared, such as a header or a changed property.
    "not-replayable",  #: A possible witness cannot be run on the real target.
    "not-reproduced",  #: `verify` could not finish, or the file itself has no verdict.
    "only-called",  #: The target can be called, but not read.
    "output-may-raise",  #: A database or a plot gets what may depend on the secret, and could raise on it.
    "row-order",  #: The secret decides where a row stands in a data frame.
    "unread-variable",  #: The secret may arrive through an OpenFisca variable whose formula cannot be read.
    "other-periods",  #: An OpenFisca formula may act differently in periods that were not checked.
    "opaque-operation",  #: The answer depends on an operation that the solvers do not model.
    "other-reading",  #: Another reading of a guess could not be decided.
    "out-of-memory",  #: A solver ran out of memory.
    "outside-guess",  #: The secret changes the outcome on a value just outside a guessed domain.
    "refuted",  #: `verify` found the evidence or certificate wrong.
    "replay-disagrees",  #: The real target disagrees with its translation, which is a bug in verifair.
    "rounding",  #: The answer depends on rounding, or on very large numbers.
    "row-timeout",  #: One row used up its share of the time.
    "solver-failed",  #: A solver failed or gave up.
    "stored-decision",  #: The function may write its real decision to a file or a database.
    "timeout",  #: The time ran out.
    "too-few-rows",  #: There are too few rows or queries to test an explanation.
    "undefined-figure",  #: A requirement reads a figure that is undefined.
]

DomainSourceCode = Literal[
    "annotation",  #: The parameter's annotation declares it.
    "assert",  #: A leading `assert` declares it.
    "data",  #: It comes from a column of `--data`.
    "default",  #: It is guessed from the parameter's default.
    "fairsquare",  #: A FairSquare file defines it.
    "model",  #: It comes from a model's file.
    "one-hot",  #: It lists the levels of dummy columns, as with `--one-hot`.
    "option",  #: `--domain` gives it.
    "optional",  #: It says whether a record or key that may be left out is there.
    "population",  #: A population draws it.
    "request",  #: It is a way in which the route takes a request, such as its method.
    "use",  #: It is guessed from how the code uses the parameter.
    "widget",  #: A Streamlit widget offers it.
]
