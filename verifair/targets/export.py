"""Has a model's frontend write it as Python."""

import keyword

from verifair.frontend.protocol import ReadsModels
from verifair.ir.terms.builder import Terms
from verifair.options.settings import Settings
from verifair.runtime.errors import VerifairError
from verifair.targets.frontends import frontend_for, target_name
from verifair.targets.load import load_context, load_data


def exported(target: object, name: str, settings: Settings) -> str:
    if not (isinstance(name, str) and name.isidentifier() and name.isascii()) or keyword.iskeyword(name):
        raise VerifairError("bad-option", f"--name {name} is not a name for a Python function")
    if not isinstance(frontend := frontend_for(target), ReadsModels):
        hint = "give a skops, XGBoost or LightGBM file, or a pickle with --trust"
        raise VerifairError("unsupported-target", f"{target_name(target)} is not a trained model", hint)
    return frontend.export(
        target, load_context(settings, Terms(), lambda condition: True, load_data(settings)), name
    )
