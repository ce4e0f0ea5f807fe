"""The Python inside one factor of a formula, as an expression and the basis to apply to it."""

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import numpy as np

from ogive.model.errors import ModelError
from ogive.model.formula.expressions import FUNCTIONS, Call, Column, Constant, Expression, Portable, Python
from ogive.tables.errors import quoted

BASES = ("C", "bs", "ns", "cr", "cs", "cc", "poly")
_STATISTICS = ("mean", "median", "min", "max", "std")
_OPERATORS = {
    ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide", ast.Pow: "power",
    ast.Mod: "mod", ast.BitAnd: "logical_and", ast.BitOr: "logical_or", ast.Lt: "less",
    ast.LtE: "less_equal", ast.Gt: "greater", ast.GtE: "greater_equal", ast.Eq: "equal",
    ast.NotEq: "not_equal",
}  # fmt: skip
_SHORTHANDS: dict[str, Callable[..., Portable]] = {
    "I": lambda x: x,
    "square": lambda x: Call("multiply", (x, x)),
    "absolute": lambda x: Call("abs", (x,)),
    "exp2": lambda x: Call("power", (Constant(2.0), x)),
    "exp10": lambda x: Call("power", (Constant(10.0), x)),
    "clip": lambda x, low, high: Call("minimum", (Call("maximum", (x, low)), high)),
}


@dataclass(frozen=True)
class Source:
    """A factor as written: `bs(log(x), df=4)` is the basis "bs", with its options, of log(x)."""

    name: str
    expression: Expression
    basis: str | None = field(default=None, compare=False)
    arguments: tuple[Any, ...] = field(default=(), compare=False)
    options: Mapping[str, Any] = field(default_factory=dict, compare=False)


class _NotPortable(Exception):
    pass


@dataclass
class Translator:
    """`column` gives the column that a name stands for, or None for a value from the caller's `scope`."""

    column: Callable[[str], str | None]
    scope: Mapping[str, Any]

    def source(self, code: str, name: str) -> Source:
        node = ast.parse(code, mode="eval").body
        if not (isinstance(node, ast.Call) and (basis := ast.unparse(node.func)) in BASES and node.args):
            return Source(name, self._expression(node, name))
        arguments = tuple(self._option(argument, name) for argument in node.args[1:])
        options = {str(keyword.arg): self._option(keyword.value, name) for keyword in node.keywords}
        return Source(name, self._expression(node.args[0], name), basis, arguments, options)

    def _expression(self, node: ast.expr, name: str) -> Expression:
        if not (columns := self._columns(node)) and "Q(" not in name:
            raise ModelError(f"The term {quoted(name)} uses no column of the data. Remove it.")
        try:
            return self._portable(node, name)
        except _NotPortable:
            used = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
            scope = {key: function.apply for key, function in FUNCTIONS.items()} | {"I": np.asanyarray}
            scope |= {key: self.scope[key] for key in used if key in self.scope}
            return Python(ast.unparse(node), tuple(columns.items()), scope)

    def _columns(self, node: ast.expr) -> dict[str, str]:
        parts = list(ast.walk(node))
        others = {part.func for part in parts if isinstance(part, ast.Call)}
        others |= {part.value for part in parts if isinstance(part, ast.Attribute) and self._is_module(part)}
        bound = {part.arg for part in parts if isinstance(part, ast.arg)}
        names = [part for part in parts if isinstance(part, ast.Name) and part not in others]
        bound |= {part.id for part in names if isinstance(part.ctx, ast.Store)}
        found = {part.id: self.column(part.id) for part in names if part.id not in bound}
        return {name: column for name, column in found.items() if column is not None}

    def _is_module(self, node: ast.Attribute) -> bool:
        name = getattr(node.value, "id", "")
        return name in ("np", "pd") or isinstance(self.scope.get(name), ModuleType)

    def _portable(self, node: ast.expr, name: str) -> Portable:
        def convert(*parts: ast.expr) -> tuple[Portable, ...]:
            return tuple(self._portable(part, name) for part in parts)

        match node:
            case ast.Name(id=key) if (column := self.column(key)) is not None:
                return Column(column)
            case ast.Name(id=key):
                return _constant(self.scope[key])
            case ast.Constant(value=value):
                return _constant(value)
            case ast.Attribute(value=ast.Name(id="np"), attr="pi" | "e" as key):
                return _constant(getattr(np, key))
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return Call("multiply", (Constant(-1.0), *convert(operand)))
            case ast.UnaryOp(op=ast.Invert() | ast.Not(), operand=operand):
                return Call("logical_not", convert(operand))
            case ast.BinOp(op=ast.FloorDiv(), left=left, right=right):
                return Call("floor", (Call("divide", convert(left, right)),))
            case ast.BinOp(op=op, left=left, right=right) if type(op) in _OPERATORS:
                return Call(_OPERATORS[type(op)], convert(left, right))
            case ast.Compare(left=left, ops=[op], comparators=[right]) if type(op) in _OPERATORS:
                return Call(_OPERATORS[type(op)], convert(left, right))
            case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str(column))]):
                return Column(column)
            case ast.Call(func=ast.Name(id="center" | "scale" | "standardize" as key), args=[x]):
                options = {str(each.arg): self._option(each.value, name) for each in node.keywords}
                return _rescaled(key, self._portable(x, name), options)
            case ast.Call(func=ast.Attribute(value=x, attr="isin"), args=[ast.List(elts=[_, *_] as levels)]):
                return _any_of([Call("equal", convert(x, level)) for level in levels])
            case ast.Call(func=ast.Attribute(value=ast.Name(id="np" | "numpy"), attr=key), keywords=[]):
                return _call(key, convert(*node.args), ddof=0)
            case ast.Call(func=ast.Attribute(value=x, attr=key) as method, keywords=[]):
                if not self._is_module(method):
                    return _call(key, convert(x, *node.args), ddof=1)
            case ast.Call(func=ast.Name(id=key), keywords=[]) if not self._is_users(key):
                return _call(key, convert(*node.args), ddof=0)
        raise _NotPortable

    def _is_users(self, function: str) -> bool:
        """Whether the caller has a function of its own under this name."""
        own = self.scope.get(function)
        return callable(own) and getattr(own, "__module__", "numpy") not in ("numpy", "math")

    def _option(self, node: ast.expr, name: str) -> Any:
        try:
            return ast.literal_eval(node)
        except ValueError:
            from formulaic.transforms import TRANSFORMS

        try:
            return eval(ast.unparse(node), {**self.scope, **TRANSFORMS})
        except Exception as error:
            raise ModelError(f"Cannot read the options of {quoted(name)}: {error}.") from error


def _any_of(tests: list[Call]) -> Call:
    half = len(tests) // 2
    return Call("logical_or", (_any_of(tests[:half]), _any_of(tests[half:]))) if half else tests[0]


def _constant(value: Any) -> Constant:
    if isinstance(value, str):
        return Constant(value)
    if isinstance(value, int | float | np.number) and np.isfinite(value):
        return Constant(float(value))
    raise _NotPortable


def _call(function: str, arguments: tuple[Portable, ...], ddof: int) -> Portable:
    if function in FUNCTIONS and FUNCTIONS[function].arity == len(arguments):
        return Call(function, arguments)
    if function in _SHORTHANDS and _SHORTHANDS[function].__code__.co_argcount == len(arguments):
        return _SHORTHANDS[function](*arguments)
    if function in _STATISTICS and len(arguments) == 1:
        return Call(function, (*arguments, Constant(float(ddof))))
    raise _NotPortable


def _rescaled(function: str, x: Portable, options: dict[str, Any]) -> Portable:
    """The means and spreads here are learned from the training rows, and then are constants."""
    centre = options.pop("center", True)
    scale = options.pop("rescale" if function == "standardize" else "scale", function != "center")
    ddof = Constant(float(options.pop("ddof", function == "scale")))
    if options:
        raise ModelError(f"{function} has no option {quoted(next(iter(options)))}.")
    if centre is not False:
        x = Call("subtract", (x, Call("mean", (x, ddof)) if centre is True else _constant(centre)))
    if scale is not False:
        x = Call("divide", (x, Call("rms", (x, ddof)) if scale is True else _constant(scale)))
    return x
