"""What the translation needs from a target that is not simply called with its arguments."""

import ast
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

from verifair.calling.contract import Contract
from verifair.frontend.protocol import LoadContext
from verifair.ir.program.inputs import Input
from verifair.ir.program.interface import Interface
from verifair.ir.program.program import Program
from verifair.ir.values.symbolic import Value
from verifair_python.interpreter.core import Interpreter
from verifair_python.objects.kinds import Keywords
from verifair_python.signature.reader import SignatureReader

Replay: TypeAlias = Callable[[Mapping[str, object]], object]  # gives the real outcome for a person
# Takes the program with its plain replay, and gives it with what is no decision left out of both.
Trim: TypeAlias = Callable[[Program], Program]


class App(Protocol):
    function: Any  # the user's function, to which reports point

    def contract(self, reader: SignatureReader, context: LoadContext) -> tuple[Contract, ast.AST]:
        """Return the inputs that are known so far, and the syntax of the function."""

    def interface(self, contract: Contract) -> Interface:
        """Return how a client reaches the app, and where it sends each input."""

    def call(self, run: Interpreter, given: Keywords) -> Value:
        """Return what the user sees, given the value of each part of the contract."""

    def trimming(self, run: Interpreter, secrets: Sequence[Input]) -> Trim:
        """Return how to finish the program of this run, once the run has ended."""

    def client(self, modules: Mapping[str, types.ModuleType]) -> Callable[..., object]:
        """Return a function that calls the real app in these modules.

        It takes the contract's parts by name.
        """
