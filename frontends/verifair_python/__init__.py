"""The frontend for Python source files and live functions."""

import os
import types

from verifair.ir.program import LoadContext, Program


class PythonFrontend:
    def accepts(self, target: object) -> bool:
        return isinstance(target, str | os.PathLike | types.FunctionType | types.MethodType)

    def load(self, target: object, context: LoadContext) -> Program:
        from verifair_python.translate import translate

        return translate(target, context)


frontend = PythonFrontend()
