"""Records the goals on models that a check decides, and tries certificates for them on a checker."""

import json
from unittest import mock

import numpy as np

from support import check_on
from verifair.certificates.claims import Refuted
from verifair.solve import model_methods


def verdict_and_goals(solver, model, **options):
    """Check a model for the secret `sex`, and return the verdict and each goal with its decider."""
    with mock.patch.object(model_methods, "model_methods", wraps=model_methods.model_methods) as methods:
        verdict = check_on(solver, model, secret="sex", **options).verdict
    return verdict, [call.args for call in methods.call_args_list]


def is_accepted_by(check, claim, argument):
    """Whether a checker confirms a certificate. One that it cannot read counts as rejected."""
    try:
        check(claim, argument, lambda: None)
    except (Refuted, LookupError, TypeError, ValueError, ArithmeticError):
        return False
    return True


def tampered(case, original, mutate, is_true, check):
    """Change a claim and its argument, and assert that the checker rejects them if they are now false."""
    mutant = json.loads(json.dumps(original))
    mutate(np.random.default_rng(case.seed), *mutant)
    case.asks(json.dumps(mutant))
    is_accepted = is_accepted_by(check, *mutant)
    if is_true(*mutant):
        return "true and accepted" if is_accepted else "true and rejected"
    assert not is_accepted
    return "false and rejected"
