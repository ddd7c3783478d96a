"""The frontend for FairSquare's `.fr` files, which hold a population and a decision."""

import os

from verifair.frontend.protocol import LoadContext
from verifair.ir.program.population import Population
from verifair.ir.program.program import Program
from verifair.runtime.errors import VerifairError


class FairSquareFrontend:
    """Loads a `.fr` file as a program that carries its own population."""

    def accepts(self, target: object) -> bool:
        return isinstance(target, str | os.PathLike) and str(target).lower().endswith(".fr")

    def load(self, target: object, context: LoadContext) -> Program:
        from verifair_fairsquare.program import read_program

        return read_program(str(target), context)

    def load_population(self, target: object, context: LoadContext, allowed: tuple[str, ...]) -> Population:
        raise VerifairError(
            "bad-population",
            "a .fr file is a TARGET, and brings its own population",
            "pass it as the target, without --population",
        )


frontend = FairSquareFrontend()
