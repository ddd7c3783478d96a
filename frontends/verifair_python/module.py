"""Builds a module's namespace from its source, running only the statements that the interpreter accepts.

Each top-level statement is first vetted: run by the interpreter, which refuses every effect and every call
that it cannot read. CPython then runs the accepted statement, so tables, classes and decorators are the
real ones, and the function is read from them just as a live function is. Any other statement is skipped.
"""

import ast
import copy
import importlib
import sys
import types
from dataclasses import dataclass, field
from typing import Any

from verifair.deadline import Deadline
from verifair.errors import VerifairError
from verifair.ir.builder import Terms
from verifair.ir.semantics.machine import Machine
from verifair_python.code_index import POSTPONED_ANNOTATIONS, CodeIndex
from verifair_python.escapes import TARGET_MODULE, Escapes
from verifair_python.interpreter import Interpreter
from verifair_python.mentions import TRUSTED_MODULES
from verifair_python.runtime import Scope, Skipped
from verifair_python.source import Source


@dataclass
class Module:
    source: Source
    namespace: dict[str, Any]
    skipped: list[Skipped] = field(default_factory=list)


def load_module(source: Source, name: str, index: CodeIndex, escapes: Escapes, deadline: Deadline) -> Module:
    with source.compiling():  # the parser alone lets some errors through, such as `return` outside a function
        compile(source.text, source.path, "exec", dont_inherit=True)
    loader = _Loader(Module(source, {"__name__": name, "__doc__": None}), index, escapes, deadline)
    for statement in source.tree.body:
        deadline.check()
        loader.load(statement)
    return loader.module


class _Loader:
    def __init__(self, module: Module, index: CodeIndex, escapes: Escapes, deadline: Deadline) -> None:
        self.module = module
        self.index = index
        self.escapes = escapes
        self.deadline = deadline
        self.postponed = False
        self.unread_annotations: set[ast.expr] = set()

    def load(self, statement: ast.stmt) -> None:
        if isinstance(statement, ast.Import) and len(statement.names) > 1:
            for alias in statement.names:
                self.load(ast.copy_location(ast.Import([alias]), statement))
            return
        self.unread_annotations = set()
        if isinstance(statement, ast.Import | ast.ImportFrom):
            reason = self._vet_import(statement)
        else:
            reason = self._vet(statement)
        if reason:
            self._skip(statement, reason)
            return
        for annotation in sorted(self.unread_annotations, key=lambda node: node.lineno):
            if any(isinstance(node, ast.Call | ast.NamedExpr) for node in ast.walk(annotation)):
                self._skip(annotation, "the annotation cannot be read")
        self._run(statement)
        if isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'":
            self.module.skipped.append(Skipped(self.module.source.span(statement), "it is read as a module"))

    def _skip(self, node: ast.AST, reason: str) -> None:
        skipped = Skipped(self.module.source.span(node), reason)
        self.escapes.skip(node, skipped, self.module.namespace)
        self.module.skipped.append(skipped)

    def _vet_import(self, statement: ast.Import | ast.ImportFrom) -> str | None:
        relative = "." * statement.level if isinstance(statement, ast.ImportFrom) else ""
        name = relative + (
            statement.names[0].name if isinstance(statement, ast.Import) else statement.module or ""
        )
        if name not in TRUSTED_MODULES:
            return f"the module `{name}` is not read"
        if isinstance(statement, ast.ImportFrom):
            module = importlib.import_module(name)
            wanted = [alias.name for alias in statement.names]
            self.postponed |= name == "__future__" and "annotations" in wanted
            try:
                for member in vars(module) if wanted == ["*"] else wanted:
                    self.escapes.check_attribute(module, member)
            except VerifairError as error:
                return error.message
        return None

    def _vet(self, statement: ast.stmt) -> str | None:
        """Why the statement must be skipped, if it must."""
        machine = Machine(Terms(self.deadline))
        run = Interpreter(machine, self.index, self.escapes, self.unread_annotations)
        scope = Scope(self.module.source, self.module.namespace, self.postponed)
        try:
            behavior = machine.run(lambda: run.execute([statement], scope))
        except VerifairError as error:
            return error.message.rpartition(", which is not run: ")[2]
        if behavior.cutoffs:
            return behavior.cutoffs[0][1].reason
        if behavior.exceptions:
            raise self._failure(statement, behavior.exceptions[0].__name__)
        # The body of a generator that nothing has consumed is code that nobody has vetted.
        return "it keeps an iterator for later" if run.open_iterators else None

    def _run(self, statement: ast.stmt) -> None:
        source, namespace = self.module.source, self.module.namespace
        with source.compiling():
            tree = ast.Module([_with_docstring(self._with_annotations_quoted(statement))], [])
            flags = POSTPONED_ANNOTATIONS if self.postponed else 0
            code = compile(tree, source.path, "exec", flags, dont_inherit=True, optimize=0)
        self.index.add(source, code)
        # `dataclass` looks a class's module up by name, and the target's own name may be taken.
        name, stand_in = namespace["__name__"], types.ModuleType(f"{TARGET_MODULE}_{id(self)}")
        if isinstance(statement, ast.ClassDef):
            vars(stand_in).update(namespace)
            sys.modules[f"{TARGET_MODULE}_{id(self)}"] = stand_in
            namespace["__name__"] = f"{TARGET_MODULE}_{id(self)}"
        try:
            exec(code, namespace)
        except Exception as error:
            raise self._failure(statement, f"{type(error).__name__}: {error}") from None
        finally:
            if sys.modules.pop(f"{TARGET_MODULE}_{id(self)}", None):
                namespace["__name__"] = name

    def _with_annotations_quoted(self, statement: ast.stmt) -> ast.stmt:
        """Turns the annotations that could not be vetted into strings, which CPython does not evaluate."""
        quoted = {
            id(node): ast.copy_location(ast.Constant(ast.unparse(node)), node)
            for node in self.unread_annotations
        }
        return copy.deepcopy(statement, quoted) if quoted else statement

    def _failure(self, statement: ast.stmt, what: str) -> VerifairError:
        message = f"importing {self.module.source.name} would raise {what}"
        return VerifairError("module-raises", message, span=self.module.source.span(statement))


def _with_docstring(statement: ast.stmt) -> ast.stmt:
    """`dataclass` would make one up by printing the defaults, which may run the user's `__repr__`."""
    if not isinstance(statement, ast.ClassDef) or ast.get_docstring(statement):
        return statement
    documented = copy.copy(statement)
    docstring = ast.copy_location(ast.Expr(ast.copy_location(ast.Constant("-"), statement)), statement)
    documented.body = [docstring, *statement.body]
    return documented
