"""Runs the two people of a stored check through the real program again."""

import json
from typing import Any

from verifair.deadline import Deadline
from verifair.evidence.claims import Refuted
from verifair.evidence.compare import title
from verifair.ir.builder import Terms
from verifair.prove.replay import is_violation, replay_people
from verifair.results.check import pair_report
from verifair.results.encoding import differing
from verifair.results.excerpts import source_line
from verifair.results.exhibit import Exhibit
from verifair.results.masking import masked, stand_ins
from verifair.solve.decide import Decider
from verifair.solve.process import SolverProcess
from verifair.targets.load import load_data, load_target
from verifair.targets.settings import Settings
from verifair.targets.stored import restored
from verifair.targets.subject import Subject


def replay(
    check: Exhibit, fresh: Exhibit | None, target: object, settings: Settings, deadline: Deadline
) -> str:
    """Of the witness, or with a proof, of the pair that shows that it is not vacuous."""
    name, stored = title(check), check["witness"] or check["example"]
    with SolverProcess() as solver:
        table = load_data(settings)
        subject = Subject(
            load_target(target, settings, Decider(Terms(deadline), solver, settings.seed), table)[0], settings
        )
    hidden = (
        {}
        if settings.show_rows or not table
        else stand_ins(subject.domains(), tuple(s.name for s in subject.secrets), table.size)
    )
    texts = {input_name: {shown: text for text, shown in each.items()} for input_name, each in hidden.items()}
    try:
        first, second = (
            {
                item.name: restored(item, texts.get(item.name, {}).get(person[item.name], person[item.name]))
                for item in subject.program.inputs
            }
            for person in stored["inputs"]
        )
    except ValueError as error:
        raise Refuted(f"in {name}, {error}") from None
    changed, secrets = set(differing(first, second)), {secret.name for secret in subject.secrets}
    if changed and changed.isdisjoint(secrets):
        raise Refuted(f"the two people of {name} differ in {min(changed)}, and in no secret")
    if settings.population is None and (others := changed - secrets):
        raise Refuted(f"the two people of {name} also differ in {min(others)}")
    if (pair := replay_people(subject, first, second)) is None:
        raise Refuted(f"the two people of {name} do not meet its conditions")
    replayed = masked(json.loads(json.dumps(pair_report(pair))), hidden)
    for key in ("inputs", "outcomes"):
        if replayed[key] != stored[key]:
            raise Refuted(
                f"the {key} of the two people of {name} are {json.dumps(replayed[key])[:200]},"
                " and not as in the evidence"
            )
    if is_violation(subject, *pair.outcomes) != (check["verdict"] == "violated"):
        raise Refuted(f"the two people of {name} contradict its verdict `{check['verdict']}`")
    _check_source(stored, (fresh or {}).get("witness"), name)
    return (
        f"the two people of {name} have the stated outcomes,"
        f" {'' if check['witness'] else 'which agree, '}run again {subject.program.runner}"
    )


def _check_source(stored: dict[str, Any], fresh: dict[str, Any] | None, name: str) -> None:
    for excerpt in stored.get("source", ()):
        for line in excerpt["lines"]:
            if source_line(excerpt["file"], line["number"]) != line["text"]:
                raise Refuted(f"{name} misquotes {excerpt['file']}, line {line['number']}")
    if fresh and fresh["inputs"] == stored["inputs"] and fresh["rows"] != stored["rows"]:
        raise Refuted(f"the two people of {name} are not the rows that the evidence says")
