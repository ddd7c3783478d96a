"""The frontend for Python source files and live functions."""

import functools
import os
import types

from verifair.ir.frontend import LoadContext
from verifair.ir.population import Population
from verifair.ir.program import Program


class PythonFrontend:
    def accepts(self, target: object) -> bool:
        kinds = (str, os.PathLike, types.FunctionType, types.MethodType, functools._lru_cache_wrapper)
        return isinstance(target, kinds)

    def load(self, target: object, context: LoadContext) -> Program:
        from verifair_python.entry import read
        from verifair_python.translate import translate

        return read(target, context.terms, context.secrets, lambda found: translate(found, context))

    def load_population(self, target: object, context: LoadContext, allowed: tuple[str, ...]) -> Population:
        from verifair_python.entry import read
        from verifair_python.population import read_population

        return read(target, context.terms, (), lambda found: read_population(found, context, allowed))


frontend = PythonFrontend()
