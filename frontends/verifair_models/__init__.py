"""The frontend for trained models, whether live objects or files.

`reading` makes a `Model` of an estimator, asking the adapters in `libraries` and handing trees or layers to
`lowering`. `inputs` gives each column a domain, and `translation` turns calls of the model into terms.
"""

import os

from verifair.frontend.protocol import LoadContext, Predictor, QueriedModel
from verifair.ir.program.population import Population
from verifair.ir.program.program import Program
from verifair.ir.terms.builder import Terms
from verifair.runtime.errors import VerifairError
from verifair_models.libraries import SUFFIXES, inherited_adapters


class ModelFrontend:
    """The entry point. It imports the rest only when a target is a model, to keep start-up fast."""

    def accepts(self, target: object) -> bool:
        if isinstance(target, str | os.PathLike):
            return str(target).lower().endswith(SUFFIXES)
        return not isinstance(target, type) and callable(getattr(target, "predict", None))

    def load(self, target: object, context: LoadContext) -> Program:
        from verifair_models.translation.program import translate_model

        return translate_model(target, context)

    def load_population(self, target: object, context: LoadContext, allowed: tuple[str, ...]) -> Population:
        message = "a population is a function that draws one person, not a model"
        raise VerifairError("bad-population", message, "give a Python function, or rows with --data")

    def export(self, target: object, context: LoadContext, name: str) -> str:
        from verifair_models.export import export_model

        return export_model(target, context, name)

    def estimator(self, target: object, trust: bool) -> object:
        from verifair_models.reading.files import load_model

        is_file = isinstance(target, str | os.PathLike)
        return load_model(str(target), trust).estimator if is_file else target

    def called(self, target: object, context: LoadContext) -> QueriedModel:
        from verifair_models.translation.queries import read_for_queries

        return read_for_queries(target, context)

    def predictor(self, obj: object, terms: Terms) -> Predictor | None:
        """Return the model for an object that a Python rule calls, or None to have it read as Python."""
        if not (any(adapter.lowerers for adapter in inherited_adapters(obj)) and self.accepts(obj)):
            return None
        from verifair_models.translation.in_rule import ModelInRule

        return ModelInRule(obj, terms)


frontend = ModelFrontend()
