"""Traces a module's `forward` into the chain of operations that it applies to its input.

`torch.fx` runs `forward` once, and refuses a branch on the input. That one run speaks for every call only if
nothing else can change what `forward` does, so its code may use only PyTorch and constants.
"""

import copy
import itertools
import types
from typing import Any, NamedTuple

from verifair.runtime.host import ignored_warnings
from verifair_models.model.model import Unsupported
from verifair_models.model.objects import instructions_in, is_patched, package_of

_CONSTANTS = (bool, int, float, str, type(None))
_PURE_BUILTINS = ("enumerate", "len", "range", "reversed", "super", "zip")
_EFFECTS = ("STORE_ATTR", "STORE_GLOBAL", "STORE_SUBSCR", "STORE_DEREF", "DELETE_ATTR", "IMPORT_NAME")
# These would tell a trace from a real call, or one call from the next.
_TELLING = (
    "rand",
    "bernoulli",
    "multinomial",
    "poisson",
    "empty",
    "seed",
    "is_",
    "isinstance",
    "__",
    "autocast",
)


class Operation(NamedTuple):
    """One of PyTorch's own modules or functions, applied to the output of the operation before."""

    name: str  # of the function or method, or of the module's class
    module: Any  # None for a function
    arguments: tuple[Any, ...]  # with `SIGNAL` for that output, and `ROWS` for its number of rows
    keywords: dict[str, Any]


SIGNAL, ROWS = object(), object()


def trace(root: Any) -> list[Operation]:
    """Return the operations of a module in their order, or raise `Unsupported` unless they are one chain."""
    import torch

    if isinstance(root, torch.jit.ScriptModule):
        return _scripted(root)
    if type(root) is torch.nn.Sequential and any(isinstance(each, torch.jit.ScriptModule) for each in root):
        _check_hooks(root)
        return [operation for each in root for operation in trace(each)]
    _check_modules(root)
    outer = torch.nn.Sequential(copy.copy(root))  # so that a layer by itself is an operation too
    generator_before = torch.get_rng_state()
    try:
        graph = torch.fx.Tracer().trace(outer)
    except Exception:
        raise Unsupported("a `forward` that `torch.fx` cannot trace") from None
    if not torch.equal(generator_before, torch.get_rng_state()):  # the trace has that one draw as a constant
        raise Unsupported("a `forward` that draws at random")
    first, *nodes, last = graph.nodes
    operations, latest, known = [], first, dict[Any, Any]()

    def value_of(node: Any) -> Any:
        if node is not latest and node not in known:
            raise Unsupported("a `forward` that joins several branches")
        return SIGNAL if node is latest else known[node]

    for node in nodes:
        name = getattr(node.target, "__name__", node.target)
        arguments, keywords = (torch.fx.node.map_arg(each, value_of) for each in (node.args, node.kwargs))
        if node.op == "get_attr":
            owner, _, attribute = node.target.rpartition(".")
            known[node] = getattr(outer.get_submodule(owner), attribute)
        elif name == "size" and arguments[0] is SIGNAL and arguments[1:] == (0,):
            known[node] = ROWS
        elif not any(each is SIGNAL for each in arguments):
            raise Unsupported("a `forward` that computes with its weights alone")
        elif node.op == "call_function" and package_of(node.target) not in ("torch", "_operator"):
            raise Unsupported(f"the function {name} in a `forward`")
        else:
            module = outer.get_submodule(node.target) if node.op == "call_module" else None
            name = type(module).__name__ if module is not None else name
            operations.append(Operation(name, module, tuple(arguments), dict(keywords)))
            latest = node
    if last.args[0] is not latest:
        raise Unsupported("a `forward` that returns something other than its last step")
    return operations


def _scripted(root: Any) -> list[Operation]:
    """Return the operations of a TorchScript module, from its graph with the weights as constants."""
    import torch

    for module in root.modules():
        _check_hooks(module, is_scripted=True)
    try:
        with ignored_warnings():
            graph = torch.jit.freeze(root, optimize_numerics=False).graph
    except Exception:
        raise Unsupported("TorchScript that cannot be frozen, as in training mode,") from None
    operations, latest, known = [], list(graph.inputs())[-1].unique(), dict[int, Any]()
    for node in graph.nodes():
        space, _, name = node.kind().partition("::")
        given = [each.unique() for each in node.inputs()]
        if node.outputsSize() != 1 or not known.keys() >= set(given) - {latest}:
            raise Unsupported("TorchScript that joins several branches")
        arguments = [SIGNAL if each == latest else known[each] for each in given]
        if node.kind() == "prim::Constant":
            known[node.output().unique()] = node.output().toIValue()
        elif space == "aten" and given[:1] == [latest] and given.count(latest) == 1:
            is_plain_sum = name in ("add", "sub") and arguments[2:] == [1]
            if "softmax" in name and arguments[2] is not None:
                raise Unsupported("a softmax in another type")
            operations.append(Operation(name, None, tuple(arguments[:2] if is_plain_sum else arguments), {}))
            latest = node.output().unique()
        else:
            raise Unsupported(f"{node.kind()} in TorchScript")
    if [each.unique() for each in graph.outputs()] != [latest] or len(list(graph.inputs())) != 2:
        raise Unsupported("TorchScript that does not give its last step for one input")
    return operations


def reads_mode(module: Any) -> bool:
    """Return whether a method that the user wrote for a module asks if it is in training mode."""
    own = (each for each in type(module).__mro__ if package_of(each) != "torch")
    methods = (each for owner in own for each in vars(owner).values() if isinstance(each, types.FunctionType))
    steps = (step for method in methods for step in instructions_in(method.__code__))
    return any(step.opname == "LOAD_ATTR" and step.argval == "training" for step in steps)


def _check_hooks(module: Any, is_scripted: bool = False) -> None:
    import torch

    shared = torch.nn.modules.module
    hooks = module._forward_hooks, module._forward_pre_hooks
    if is_scripted:  # TorchScript keeps its compiled `forward` on the instance
        is_replaced = not isinstance(vars(module).get("forward"), torch.ScriptMethod | None)
    else:
        is_replaced = is_patched(module)
    if is_replaced or any((*hooks, shared._global_forward_hooks, shared._global_forward_pre_hooks)):
        raise Unsupported("a module with hooks, or with a replaced method,")


def _check_modules(root: Any) -> None:
    import torch

    for module in root.modules():
        if isinstance(module, torch.jit.ScriptModule):
            raise Unsupported("TorchScript inside another module")
        _check_hooks(module)
        if package_of(module) == "torch":
            if getattr(torch.nn, type(module).__name__, None) is not type(module):
                raise Unsupported(f"the module {type(module).__module__}.{type(module).__name__}")
        elif type(module).__call__ is not torch.nn.Module.__call__:
            raise Unsupported("a module with a `__call__` of its own")
    _check_code(list(root.modules()), "forward", set())


def _check_code(modules: list[Any], method: str, seen: set[str]) -> None:
    """Raise `Unsupported` unless a method, in each class that has it, uses only PyTorch and constants.

    Which of the modules an attribute is read from does not show, so it must be harmless in them all.
    """
    seen.add(method)
    classes = dict.fromkeys(each for module in modules for each in type(module).__mro__)
    for owner in (each for each in classes if method in vars(each) and package_of(each) != "torch"):
        function = vars(owner)[method]
        if not isinstance(function, types.FunctionType) or set(function.__code__.co_freevars) - {"__class__"}:
            raise Unsupported(f"a `forward` that uses `{method}`")
        if not _is_fixed([*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]):
            raise Unsupported(f"a `{method}` with a default that is not a constant")
        steps = instructions_in(function.__code__)
        for step, following in itertools.pairwise(steps):
            name = step.argval
            if step.opname in _EFFECTS:
                raise Unsupported(f"a `{method}` that stores or imports something")
            # A trace's input is no real tensor, so it raises and matches patterns in its own way.
            is_handler = step.opname == "PUSH_EXC_INFO" and following.opname != "WITH_EXCEPT_START"
            if is_handler or step.opname == "MATCH_CLASS":
                raise Unsupported(f"a `{method}` with `try` or `match`")
            if step.opname == "LOAD_GLOBAL":
                is_pure = (
                    _is_fixed(function.__globals__[name])
                    if name in function.__globals__
                    else name in _PURE_BUILTINS
                )
            elif step.opname in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR"):
                is_in_place = name.endswith("_") and "relu" not in name  # it could count calls in a buffer
                is_pure = _is_fixed([vars(module).get(name) for module in modules])
                is_pure &= not (name.startswith(_TELLING) or is_in_place)
                if name not in seen:
                    _check_code(modules, name, seen)
            else:
                continue
            if not is_pure:
                raise Unsupported(f"a `{method}` that uses `{name}`")


def _is_fixed(value: Any) -> bool:
    """Return whether a value is a constant, or belongs to PyTorch and is no source of random numbers."""
    if isinstance(value, tuple | list):
        return all(map(_is_fixed, value))
    if isinstance(value, types.ModuleType):
        return value.__name__.partition(".")[0] == "torch"
    return isinstance(value, _CONSTANTS) or (
        package_of(value) == "torch" and type(value).__name__ != "Generator"
    )
