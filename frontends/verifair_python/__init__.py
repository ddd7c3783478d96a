"""The frontend for Python source files and live functions."""

import os
import types

from verifair.ir.population import Population
from verifair.ir.program import LoadContext, Program


class PythonFrontend:
    def accepts(self, target: object) -> bool:
        return isinstance(target, str | os.PathLike | types.FunctionType | types.MethodType)

    def load(self, target: object, context: LoadContext) -> Program:
        from verifair_python.entry import reading
        from verifair_python.translate import translate

        with reading(target, context.terms, context.secrets) as found:
            return translate(found, context)

    def load_population(self, target: object, context: LoadContext, allowed: tuple[str, ...]) -> Population:
        from verifair_python.entry import reading
        from verifair_python.population import read_population

        with reading(target, context.terms, ()) as found:
            return read_population(found, context, allowed)


frontend = PythonFrontend()
