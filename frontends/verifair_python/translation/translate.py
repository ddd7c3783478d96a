"""Turns a function into a `Program`, under one reading of how it is called.

Source code rarely says all that callers pass: `def approve(row)` may get a dict or a Series, with whole or
fractional numbers. Each such question is a `Guess`, and a reading is an answer to all of them. The function
is first translated on its likeliest reading, which shows what its inputs are and which guesses matter. The
gate's `GuessLog` then says whether this run takes another reading, and if so the function is translated
again. The gate repeats the analysis for the other readings, so that no pass rests on a guess unnoticed.
"""

import dataclasses
import functools
from importlib.util import find_spec

from verifair.calling.contract import Leaf, Row, RowForm, Shape
from verifair.calling.guesses import Guess, Relation
from verifair.calling.imported import imported_runner
from verifair.calling.runner import Runner
from verifair.frontend.protocol import LoadContext
from verifair.ir.program.domains import Absence
from verifair.ir.program.inputs import matching_names
from verifair.ir.program.program import ExtraOutput, Program
from verifair.runtime.errors import ReadsOtherRows, VerifairError
from verifair.runtime.notes import Assumption, Reason
from verifair_python.codebase import muting
from verifair_python.library.numpy.batch import places_that_differ
from verifair_python.objects.inferred_types import InputsRevised
from verifair_python.signature import forms, words
from verifair_python.signature.stored_dtypes import check_stored_dtypes
from verifair_python.translation import doubts
from verifair_python.translation.attempt import Translation
from verifair_python.translation.frame_inputs import in_frames_if_needed
from verifair_python.translation.held_values import DEBUG
from verifair_python.translation.readings import CallReading, Discoveries
from verifair_python.translation.target import TargetFunction
from verifair_python.translation.time_stamps import with_stamps_shared

_OTHER_DAY = Guess(
    "other-day",
    "it runs today",
    "it runs on a later day",
    "pass the date in as a parameter, or add --domain today=now to check today alone",
    Relation.BESIDE,
    verdicts=("proved",),
)
_ARRAYS = Guess(
    "arrays",
    "the parameters are single values",
    "some are NumPy arrays of people",
    "annotate them, as `age: int` or `age: np.ndarray`",
    Relation.BESIDE,
)
_OPTIONAL_ARRAYS = Guess(
    "optional-arrays",
    "the parameters with defaults are single values",
    "some parameters with defaults are NumPy arrays of people",
    "annotate them, as `age: int = 40`",
    Relation.BESIDE,
)
_OTHER_DTYPES = Guess(
    "other-dtypes",
    "each column has the dtype of the person's own cell",
    "other rows or columns change a dtype, as one NaN makes floats of integers, or keep a selection from"
    " being empty",
    "convert the column with `astype`, and give the frame's columns with --data",
    Relation.BESIDE,
    verdicts=("proved",),
)
_AMONG_OTHERS = Guess(
    "among-others",
    "a dot product gets one person at a time",
    "a dot product gets many people at once, and so rounds otherwise",
    "round the product before it is compared, or add its terms up with `+`",
    Relation.BESIDE,
    verdicts=("proved",),
)
_RAW_VALUES = Guess(
    "raw-values",
    "callers give values of the annotations",
    "callers give other values, which a validator lets through where it rejects those",
    "say with --domain what callers give",
    Relation.BESIDE,
    verdicts=("proved",),
)


def translate(target: TargetFunction, context: LoadContext) -> Program:
    """Return the program for the reading that this run takes. Each step may ask the gate about a guess."""
    context, stated = words.split_words(context)
    translator, guesses = _Translator(target, context, Discoveries(stated)), context.guesses
    done = _in_chosen_forms(translator, _likeliest(translator, context), context)
    if (more := _more_columns_guess(done)) and guesses.takes_other(more):
        for frame, column in done.discoveries.inferred.sought:
            done.discoveries.inferred.keys[frame][column] = True
        done = translator.translate(done.reading)
    check_stored_dtypes(done.contract, context.rows)
    target.codebase.outside.check_has_model()
    done.declared.declarer.check_names()
    has_wider_run = False  # if so, the remaining doubts are raised in that run
    if (fractions := done.declared.fractions_guess()) and guesses.takes_other(fractions):
        done = translator.translate(dataclasses.replace(done.reading, has_fractions=True))
    elif wider := done.declared.wider_guess():
        has_wider_run = not guesses.takes_other(wider)
        done = done if has_wider_run else translator.widest(done)
    reading = done.reading
    if done.do_dtypes_matter and guesses.takes_other(_OTHER_DTYPES):
        reading = dataclasses.replace(reading, has_any_dtypes=True)
    if done.batch.roundings:
        reading = _in_a_table(reading, done, context)
    if done.reads_the_date and "today" not in stated and guesses.takes_other(_OTHER_DAY):
        reading = dataclasses.replace(reading, is_on_another_day=True)
    elif done.rejects_raw_values and guesses.takes_other(_RAW_VALUES):
        reading = dataclasses.replace(reading, skips_conversions=True)
    if reading.place is not None:
        # Each row is still run alone. If none then differs, no mix of places can change the figures.
        reason = Reason("not-replayable", "the outcome is another one")
        program = _with_frame_as_output(_with_runner(done := translator.translate(reading)), done)
        return done.trim(dataclasses.replace(program, hypothetical=reason))
    if reading is not done.reading:
        return translator.hypothetical(reading)
    program = _with_frame_as_output(with_stamps_shared(_with_runner(done), done.clock), done)
    program = dataclasses.replace(program, unknown_surroundings=doubts.about_surroundings(done))
    return done.trim(program if has_wider_run else doubts.with_doubts(program, done))


def _in_a_table(reading: CallReading, done: Translation, context: LoadContext) -> CallReading:
    """Return the reading with the rounding that this run gives to dot products.

    One proof covers all the places in a table. Figures need a run for each place that rounds in its own way.
    """
    if context.guesses.takes_other(_AMONG_OTHERS):
        return dataclasses.replace(reading, is_among_others=True)
    for place in places_that_differ(done.batch.roundings):
        guess = dataclasses.replace(_AMONG_OTHERS, key=f"among-others:{place}", verdicts=(None, "holds"))
        if context.guesses.takes_other(guess):
            return dataclasses.replace(reading, place=place)
    return reading


def _likeliest(translator: "_Translator", context: LoadContext) -> Translation:
    """Translate on Python's own containers and the narrow domains, which shows what the inputs are."""
    done = in_frames_if_needed(translator.translate, translator.discoveries, context)
    if len(done.secrets) < len(context.secrets) and done.declared.wider_guess():
        translator.widest(done)  # the secret may be a key that is read only where a value is missing
        done = translator.translate(CallReading())
    if _add_unread_secrets(done, context):
        done = translator.translate(CallReading())
    if stated := done.discoveries.words:
        scopes = set(done.discoveries.probes.visited.values())
        outside = done.target.codebase.outside
        settings = {*outside.variables, *outside.absent_files(), *outside.read_files(), DEBUG}
        global_names = {name for scope in scopes for name in scope.globals}
        global_names.update(*map(vars, done.target.codebase.escapes.modules.values()))
        if context.has_other_targets:
            own = {*settings, *global_names, *(shape.name for shape in done.contract.parts()), "today"}
            stated = {name: word for name, word in stated.items() if name in own}
            context.used_domains.update(stated)
        stated = {name: word for name, word in stated.items() if word != "default" or name not in settings}
        words.check_words(done.contract, stated, global_names)
    return done


def _add_unread_secrets(done: Translation, context: LoadContext) -> bool:
    """Give a row the secret columns of the data that the code never reads. Return whether there were any.

    The function gets them all the same. That is known only if every key that it does read is a column too.
    A key that the data lacks, as in `row.get("gender")` beside a column `sex`, may be the secret itself.
    """
    data, rows = context.rows, done.contract.open_records()
    if not data or context.rows_are_people or len(rows) != 1 or rows[0].name not in done.contract.shapes:
        return False
    parts = rows[0].fields.values()
    is_frame = rows[0].form is RowForm.FRAME  # to which the code may add columns
    if not parts or not all(data.find(part.name) or (is_frame and _may_be_absent(part)) for part in parts):
        return False
    taken = {data.find(name) for name in done.inputs}
    unread = [name for name in context.secrets if not matching_names(name, done.inputs)]
    added = [name for name in unread if name in data.columns and name not in taken]
    done.discoveries.inferred.keys[rows[0].name] |= dict.fromkeys(added, False)
    return bool(added)


def _more_columns_guess(done: Translation) -> Guess | None:
    """Return the guess that callers pass none of the columns that the code looks for and the data lacks."""
    names = [".".join(each) for each in done.discoveries.inferred.sought]
    if not names or done.context.rows_are_people:
        return None
    return Guess(
        "more-columns",
        "the frame has only the columns of the data",
        f"the frame also has {', '.join(names)}",
        f"add the column to the data, or give its values with --domain {names[0]}=SPEC",
        Relation.BESIDE,
        verdicts=("proved",),
    )


def _may_be_absent(part: Shape) -> bool:
    return isinstance(part, Leaf) and part.domain is not None and Absence.absent in part.domain


def _in_chosen_forms(translator: "_Translator", plain: Translation, context: LoadContext) -> Translation:
    """Return the translation in this run's containers, which is `plain` if those are Python's own."""
    may_divide_by_zero = ZeroDivisionError in plain.behavior.exceptions
    choices, is_other = forms.choose_forms(
        plain.declared.open_contract, plain.inputs, may_divide_by_zero, context
    )
    if is_other or choices != forms.plain_choices(plain.declared.open_contract):
        return translator.in_other_forms(plain, CallReading(choices, is_other))
    probes = plain.discoveries.probes
    if not ((probes.fits_arrays_too or probes.inverts_a_bool) and find_spec("pandas")):
        return plain
    reading = CallReading(choices, is_unlikely=True)
    if forms.possible_arrays(plain.contract) and context.guesses.takes_other(_ARRAYS):
        return _from_numpy(translator, plain, reading, may_divide_by_zero)
    # One with a default is more often a setting, so those are arrays only in a reading of their own.
    optional = set(forms.possible_arrays(plain.contract, plain.inputs))
    optional -= set(forms.possible_arrays(plain.contract))
    if optional and context.guesses.takes_other(_OPTIONAL_ARRAYS):
        reading = dataclasses.replace(reading, optional_arrays=frozenset(optional))
        return _from_numpy(translator, plain, reading, may_divide_by_zero)
    return plain


def _from_numpy(
    translator: "_Translator", plain: Translation, reading: CallReading, may_divide_by_zero: bool
) -> Translation:
    """Return the translation in which unannotated parameters are arrays of people, or NumPy's scalars.

    If not all of them can be arrays, some still may be. NumPy's scalars compute as its arrays do, and also
    work where the code needs a single value, so they stand for any such mix.
    """
    try:
        return translator.in_other_forms(plain, dataclasses.replace(reading, has_arrays=True))
    except VerifairError as error:
        if error.code != "always-raises":
            raise
        impossible = error
    try:
        return translator.in_other_forms(plain, dataclasses.replace(reading, has_numpy_scalars=True))
    except VerifairError as error:
        # A reading that cannot be followed stays in doubt if the code does what NumPy does otherwise.
        if error.code.startswith("unsupported") and not (
            may_divide_by_zero or plain.discoveries.probes.inverts_a_bool
        ):
            raise impossible from None
        raise


def _with_frame_as_output(program: Program, done: Translation) -> Program:
    """Return the program in which `--outcome` may name the frame that stands in for a result of None."""
    if not done.contract.changed_frame:
        return program
    frame = ExtraOutput(program.behavior.result, program.run or Runner(done.contract, done.target.function))
    return dataclasses.replace(program, extras={done.contract.changed_frame[0]: frame})


def _with_runner(done: Translation) -> Program:
    """Return the program with a way to replay it: the function as read, or with `--trust` a real import."""
    program, target = done.program(), done.target
    copies = target.codebase.escapes.modules.values() if done.outputs.places else ()
    muted = {copy.__name__: (vars(copy), muting.stand_ins(vars(copy))) for copy in copies}
    # A script makes its globals anew on each run, so its outputs can be muted only in the function as read.
    may_import = done.context.trust and not (target.is_script and muted)
    if not (may_import and (module := target.codebase.importable(target.name))):
        function = target.app.client(target.codebase.escapes.modules) if target.app else target.called
        runner = Runner(done.contract, function, target.codebase.decimal_context)
        return dataclasses.replace(program, run=muting.muted_run(runner, muted.values()) if muted else runner)
    note = Assumption("imported", f"{module.name} is really imported to replay it (--trust)")
    module = dataclasses.replace(
        module, is_script=target.is_script, stand_ins={name: values for name, (_, values) in muted.items()}
    )
    run = imported_runner(module, done.contract, target.app.client if target.app else None)
    target.codebase.outside.check_unchanged()
    run = muting.muted_run(run, ()) if muted else run  # the import has put the stand-ins in place
    return dataclasses.replace(program, run=run, assumptions=(*program.assumptions, note))


class _Translator:
    """Translates one function under any reading, each time from the same state of `terms`."""

    def __init__(self, target: TargetFunction, context: LoadContext, discoveries: Discoveries) -> None:
        self._translation = functools.partial(Translation, target, context, discoveries)
        self.discoveries = discoveries
        self._terms = terms = context.terms
        self._possible = context.possible
        self._before = dict(terms.sites), list(terms.chosen), dict(terms.assumptions)

    def translate(self, reading: CallReading) -> Translation:
        """Translate repeatedly, until a run discovers no new key or type of an input."""
        terms, (sites, chosen, assumptions) = self._terms, self._before
        while True:
            terms.sites, terms.chosen, terms.assumptions = dict(sites), list(chosen), dict(assumptions)
            try:
                return self._translation(reading)
            except InputsRevised:
                terms.deadline.check()

    def widest(self, narrow: Translation) -> Translation:
        """Widen the inputs until the code that the new values reach tests for no further ones."""
        while True:
            done = self.translate(dataclasses.replace(narrow.reading, is_wide=True))
            # The texts are compared, since NaN does not equal itself.
            has_all_values = repr(done.declared.added_values()) == repr(done.declared.added)
            if has_all_values and done.declared.optional == done.declared.records_to_make_optional():
                return done

    def in_other_forms(self, plain: Translation, reading: CallReading) -> Translation:
        """Translate with the reading's containers.

        If they are unlikely and no call with them could work, raise `always-raises`. The gate then drops the
        reading, since nobody calls the function that way.
        """
        if not reading.is_unlikely:
            return self.translate(reading)
        rows = [row for row in plain.contract.open_records() if reading.choices[row.name] != (RowForm.PLAIN,)]
        impossible = VerifairError("always-raises", "the function does not work on such arguments")
        if any(row.cls is Row and forms.clashes_with_series_attribute(row) for row in rows):
            raise impossible
        try:
            done = self.translate(reading)
        except VerifairError as error:
            # Code that works row by row is supported on a frame. This code was fine on single values
            # and is not supported on a frame, so it was not written for one.
            # That does not go for `np.mean(x)`, which reads other rows and is pointless on a single value.
            is_for_single_values = error.code.startswith("unsupported") and not isinstance(
                error, ReadsOtherRows
            )
            if reading.has_arrays and (is_for_single_values or plain.discoveries.probes.needs_single_values):
                raise impossible from None
            if is_for_single_values and (RowForm.FRAME,) in reading.choices.values():
                raise impossible from None
            raise
        returns = self._terms.eq(done.behavior.raised, 0)
        if done.discoveries.probes.needs_single_values or not self._possible(returns):
            raise impossible
        return done

    def hypothetical(self, reading: CallReading) -> Program:
        """Return the program for a reading that cannot be run. It can be proved, but no witness replays."""
        done = self.translate(reading)
        cause = "the new target" if done.context.has_other_targets else "the secret"
        reason = Reason("not-replayable", f"{cause} may change the outcome, which cannot be replayed")
        program = done.trim(_with_frame_as_output(with_stamps_shared(done.program(), done.clock), done))
        return dataclasses.replace(program, hypothetical=reason)
