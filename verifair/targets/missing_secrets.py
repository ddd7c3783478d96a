"""Admits the rows whose secret is missing, where the program's own domain would not."""

import dataclasses

from verifair.ir.program.domains import listing
from verifair.ir.program.program import Program
from verifair.options.request import Request
from verifair.solve.decide import Decider
from verifair.tables.table import Table
from verifair.targets.load import load_target
from verifair.targets.rows import RowValues
from verifair.targets.subject import secrets_of


def load_with_missing_secrets(target: object, request: Request, decider: Decider, table: Table) -> Program:
    """Load the target with each secret's domain extended by the missing value in its column.

    The domains are known only after loading, so the target is loaded again if one must grow.
    """
    program, _ = load_target(target, request, decider, table)
    secrets = secrets_of(program, request) if request.secrets else []
    columns = RowValues(program, table).columns if secrets else {}
    wider, sources = {}, {}
    for secret in secrets:
        missing = columns[secret].missing
        if missing.any() and (value := columns[secret].value(int(missing.argmax()))) not in secret.domain:
            wider[secret.name] = str(secret.domain | listing([value]))
            sources[secret.name] = secret.source
    if not wider:
        return program
    program, _ = load_target(target, request.with_domains({**request.inputs.domain, **wider}), decider, table)
    inputs = (
        dataclasses.replace(item, source=sources.get(item.name, item.source)) for item in program.inputs
    )
    return dataclasses.replace(program, inputs=tuple(inputs))
