"""The value of an expression's tree on some rows of a catalog."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cluster_cli.catalog.cells import nulls_of, ragged_element
from cluster_cli.catalog.expression import arithmetic
from cluster_cli.catalog.expression.arithmetic import Values
from cluster_cli.catalog.expression.syntax import COMPARISONS, Mistake, Node
from cluster_cli.catalog.table import Catalog, Heading
from cluster_cli.errors import ClusterError

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "sqrt": np.sqrt,
    "log10": np.log10,
    "ln": np.log,
    "exp": np.exp,
    "floor": np.floor,
    "ceil": np.ceil,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "radians": np.radians,
    "degrees": np.degrees,
}
_NAMES_OF_BLANK = ("nan", "null", "none")


class Piece:
    def __init__(self, catalog: Catalog, rows: slice) -> None:
        self.catalog, self.rows = catalog, rows
        self._read: dict[str, Any] = {}

    def test(self, node: Node) -> Values:
        values = self.value(node)
        if not values.is_test:
            raise Mistake(f"this is {_kind(values)}, where a test is needed; compare it with == or !=", node.place)
        return values

    def number(self, node: Node) -> Values:
        return _as_number(self.value(node), node)

    def value(self, node: Node) -> Values:
        match node.kind, node.operands:
            case "literal", _:
                return Values.of(node.value.strip() if isinstance(node.value, str) else node.value)
            case "column", _:
                return self._column(node)
            case "call", _:
                return self._call(node)
            case "in", (left, *items):
                values = self.value(left)
                return arithmetic.among(values, [self._comparable(item, values) for item in items])
            case "not" | "~", (operand,):
                values = self.test(operand)
                return Values(~values.data, values.known)
            case "+", (operand,):
                return self.number(operand)
            case "-", (operand,):
                return arithmetic.negated(self.number(operand))
            case "and" | "or", (left, right):
                return _joined(node.kind == "or", self.test(left), self.test(right))
            case "&" | "|" | "<<" | ">>", (left, right):
                return _bitwise(node, self.value(left), self.value(right))
        return self._comparison(node) if node.kind in COMPARISONS else self._calculation(node)

    def _calculation(self, node: Node) -> Values:
        left, right = map(self.number, node.operands)
        if node.kind == "**" and node.is_constant and all(v.is_whole and v.known.all() for v in (left, right)):
            return arithmetic.whole_power(left.data.item(), right.data.item())
        return arithmetic.calculated(node.kind, left, right)

    def _comparison(self, node: Node) -> Values:
        first, second = node.operands
        if first.is_constant and not second.is_constant:
            right = self.value(second)
            return arithmetic.compared(node.kind, arithmetic.as_stored(self._comparable(first, right), right), right)
        left = self.value(first)
        right = self._comparable(second, left)
        return arithmetic.compared(node.kind, left, arithmetic.as_stored(right, left) if second.is_constant else right)

    def _comparable(self, node: Node, other: Values) -> Values:
        values = self.value(node)
        if values.is_text != other.is_text or (values.is_test and not other.is_test):
            advice = "; put text in quotes" if other.is_text else ""
            raise Mistake(f"this is {_kind(values)}, but is compared with {_kind(other)}{advice}", node.place)
        if node.is_constant and values.is_text and not values.data.item():
            raise Mistake("a blank fails every comparison; ask for blanks with isblank(COLUMN)", node.place)
        return values

    def _call(self, node: Node) -> Values:
        name, names = str(node.value), ("isblank", "abs", *_FUNCTIONS)
        if name not in names:
            raise Mistake(f"no function {name!r}; there are {', '.join(names)}", node.place)
        if len(node.operands) != 1:
            raise Mistake(f"{name} takes one value", node.place)
        if name == "isblank":
            return Values(~self.value(node.operands[0]).known, np.array([True]))
        values = self.number(node.operands[0])
        return arithmetic.absolute(values) if name == "abs" else arithmetic.real(_FUNCTIONS[name], values)

    def _column(self, node: Node) -> Values:
        heading = self._heading(node)
        if heading.name not in self._read:
            self._read[heading.name] = self.catalog.column(heading.name, self.rows)
        cells, indices = self._read[heading.name], self._indices(node, heading)
        cells = ragged_element(cells, indices[0], heading.dtype) if heading.is_ragged else cells[:, *indices]
        data, known = np.asarray(cells), ~np.broadcast_to(nulls_of(cells), cells.shape)
        if data.dtype.kind not in "biufU":
            raise Mistake(f"column {heading.name} holds {heading.type_name}, which cannot be tested", node.place)
        if data.dtype.kind == "U":
            data = np.strings.strip(data)
            return Values(data, known & (data != ""))
        return Values(data, known & (data == data))

    def _heading(self, node: Node) -> Heading:
        name = str(node.value)
        try:
            return self.catalog.heading(name)
        except ClusterError as error:
            advice = "Ask for blanks with isblank(COLUMN)" if name.lower() in _NAMES_OF_BLANK else "Text goes in quotes"
            raise Mistake(f"{error}. {advice}", node.place) from None

    def _indices(self, node: Node, heading: Heading) -> list[int]:
        lengths = (np.inf,) if heading.is_ragged else heading.shape
        if len(node.operands) != len(lengths):
            advice = f"choose an element, as in {heading.name}{[0] * len(lengths)}" if lengths else "it has no elements"
            raise Mistake(f"column {heading.name} is {heading.type_name}; {advice}", node.place)
        indices = []
        for operand, length in zip(node.operands, lengths, strict=True):
            index = self.value(operand)
            if not (operand.is_constant and index.is_whole and index.known.all()):
                raise Mistake("an element is chosen by a whole number", operand.place)
            if not -length <= index.data.item() < length:
                raise Mistake(f"the elements of {heading.name} count from 0 to {length - 1}", operand.place)
            indices.append(index.data.item())
        return indices


def _joined(deciding: bool, left: Values, right: Values) -> Values:
    """One true side decides an `or`, and one false side an `and`, even if the other is blank."""
    is_decided = (left.known & (left.data == deciding)) | (right.known & (right.data == deciding))
    return Values(is_decided == deciding, is_decided | (left.known & right.known))


def _bitwise(node: Node, left: Values, right: Values) -> Values:
    is_shift = node.kind in ("<<", ">>")
    if left.is_whole and right.is_whole:
        return arithmetic.calculated(node.kind, left, right)
    if left.is_test and right.is_test and not is_shift:
        return _joined(node.kind == "|", left, right)
    advice = "" if is_shift else ", or two tests; add brackets, as in ((flags & 4) == 0) & (z < 1)"
    raise Mistake(f"{node.kind} has {_kind(left)} and {_kind(right)}, but needs two integers{advice}", node.place)


def _as_number(values: Values, node: Node) -> Values:
    if values.is_text:
        raise Mistake("this is text, where a number is needed", node.place)
    return Values(values.data.astype(np.int64), values.known) if values.is_test else values


def _kind(values: Values) -> str:
    if values.is_text or values.is_test:
        return "text" if values.is_text else "true or false"
    return "an integer" if values.is_whole else "a real number"
