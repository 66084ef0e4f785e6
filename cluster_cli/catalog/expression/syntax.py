"""From the text of an expression to its tree."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

Literal = bool | int | float | str

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_TESTS = (*COMPARISONS, "in", "not", "and", "or", "~")
_MOST_CHARACTERS, _MOST_STEPS, _MOST_BRACKETS = 50_000, 150, 25
_LONGEST_NUMBER = 80
_TOKEN = re.compile(
    r"""(?P<number>0[xX][0-9a-fA-F]+|0[bB][01]+|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,4})?)(?![\w.])
    |(?P<name>[^\W\d][\w.]*)
    |`(?P<column>[^`]+)`
    |(?P<text>"[^"]*"|'[^']*')
    |(?P<symbol>\*\*|//|<<|>>|[=!<>]=|&&|\|\||[-+*/%<>&|~!()\[\],])
    |(?P<stray>\S)""",
    re.VERBOSE,
)
_SYNONYMS = {"&&": "and", "||": "or", "!": "~"}
_ADVICE = {
    "=": "write == to compare, or one of != <= >=",
    "^": "write ** for a power",
    "is": "write == to compare, or isblank(COLUMN) to ask for blanks",
    "between": "write a range as 0.1 <= z <= 0.3",
    **dict.fromkeys("\"'`", "this quote is not closed"),
    **dict.fromkeys("0123456789", "this is no number; put an odd column name in `backticks`"),
}


class Mistake(Exception):
    def __init__(self, cause: str, place: int) -> None:
        super().__init__(cause)
        self.place = place


@dataclass(frozen=True)
class Node:
    kind: str  # An operator, or one of: literal, column, call.
    place: int
    operands: tuple["Node", ...] = ()
    value: Literal = ""  # A literal's, or the name of a column or function.
    height: int = 0
    is_constant: bool = True


class _Token(NamedTuple):
    kind: str  # A symbol or keyword is its own kind.
    place: int
    value: Literal


def parse(text: str) -> Node:
    if len(text) > _MOST_CHARACTERS:
        raise Mistake(f"longer than {_MOST_CHARACTERS:,} characters", _MOST_CHARACTERS)
    parser = _Parser([*map(_token, _TOKEN.finditer(text)), _Token("end", len(text), "")])
    tree = parser.either()
    parser.expect("end", "an operator, such as <, and, or")
    return tree


def _token(match: re.Match[str]) -> _Token:
    kind, word, place = str(match.lastgroup), match[str(match.lastgroup)], match.start()
    if kind == "stray":
        raise Mistake(_ADVICE.get(word, f"{word!r} means nothing here; put an odd column name in `backticks`"), place)
    if kind == "number":
        return _Token("literal", place, _number(word, place))
    if kind == "text":
        return _Token("literal", place, word[1:-1])
    if kind == "name" and word.lower() in ("true", "false"):
        return _Token("literal", place, word.lower() == "true")
    if kind == "symbol" or (kind == "name" and word.lower() in ("and", "or", "not", "in")):
        kind = _SYNONYMS.get(word, word.lower())
    return _Token(kind, place, word)


def _number(word: str, place: int) -> int | float:
    """A whole number is exact however it is written."""
    if len(word) <= _LONGEST_NUMBER:
        number = Decimal(int(word, 0) if word[:2].lower() in ("0x", "0b") else word)
        if number < 1e300:
            return int(number) if number == int(number) else float(number)
    raise Mistake("this number is too long or too large", place)


def _node(kind: str, place: int, *operands: Node, value: Literal = "") -> Node:
    height = 1 + max((operand.height for operand in operands), default=0)
    if height > _MOST_STEPS:
        raise Mistake(f"more than {_MOST_STEPS} steps deep; for many values, write COLUMN in [1, 2, 3]", place)
    is_constant = kind != "column" and all(operand.is_constant for operand in operands)
    return Node(kind, place, operands, value, height, is_constant)


class _Parser:
    """One method for each level of precedence, the loosest first."""

    def __init__(self, tokens: list[_Token]) -> None:
        self.tokens, self.at, self.nesting = tokens, 0, 0

    @property
    def next(self) -> _Token:
        return self.tokens[self.at]

    def take(self, *kinds: str) -> _Token | None:
        if self.next.kind not in kinds:
            return None
        self.at += 1
        return self.tokens[self.at - 1]

    def expect(self, kind: str, wanted: str) -> None:
        if not self.take(kind):
            advice = _ADVICE.get(str(self.next.value).lower()) if self.next.kind == "name" else None
            raise Mistake(advice or f"expected {wanted}", self.next.place)

    def nested(self, part: Callable[[], Node]) -> Node:
        self.nesting += 1
        if self.nesting > _MOST_BRACKETS:
            raise Mistake(f"nested more than {_MOST_BRACKETS} deep", self.next.place)
        node = part()
        self.nesting -= 1
        return node

    def series(self, operators: Collection[str], part: Callable[[], Node]) -> Node:
        node = part()
        while operator := self.take(*operators):
            node = _node(operator.kind, operator.place, node, part())
        return node

    def either(self) -> Node:
        return self.series(("or", "|"), self.both)

    def both(self) -> Node:
        return self.series(("and", "&"), self.negation)

    def negation(self) -> Node:
        if word := self.take("not"):
            return _node("not", word.place, self.nested(self.negation))
        return self.comparison()

    def comparison(self) -> Node:
        left = self.bits()
        if word := self.take("not"):
            self.expect("in", "in")
            return _node("not", word.place, self.membership(left, word.place))
        if word := self.take("in"):
            return self.membership(left, word.place)
        chain = None
        while operator := self.take(*COMPARISONS):
            right = self.shift()
            link = _node(operator.kind, operator.place, left, right)
            chain, left = _node("and", operator.place, chain, link) if chain else link, right
        return chain or left

    def membership(self, left: Node, place: int) -> Node:
        closer = ")" if self.take("(") else "]"
        if closer == "]":
            self.expect("[", "a list, such as [1, 2, 3]")
        items = self.items(closer)
        if varying := [item for item in items if not item.is_constant]:
            raise Mistake("a list holds numbers, or text in quotes", varying[0].place)
        return _node("in", place, left, *items)

    def bits(self) -> Node:
        """`flags & 4 == 0` tests a bit, while in `z < 1 & n == 0` the & joins two tests.

        Any other mixture leaves a number where a test is needed, which is refused.
        """
        node = self.shift()
        if node.kind not in _TESTS and self.is_before_bits() and (operator := self.take("&", "|")):
            return _node(operator.kind, operator.place, node, self.shift())
        return node

    def is_before_bits(self) -> bool:
        """Whether the operand after the next token is made of whole numbers alone."""
        depth = 0
        for at in range(self.at + 1, len(self.tokens) if self.next.kind in ("&", "|") else 0):
            kind, _, value = self.tokens[at]
            depth += (kind == "(") - (kind == ")")
            if kind in ("name", "column") or (kind == "literal" and type(value) is not int):
                return False
            if depth < 0 or (depth == 0 and kind in (*_TESTS, "&", "|", ",", "end")):
                return kind not in ("~", "not") or at > self.at + 1
        return False

    def shift(self) -> Node:
        return self.series(("<<", ">>"), self.sum)

    def sum(self) -> Node:
        return self.series(("+", "-"), self.product)

    def product(self) -> Node:
        return self.series(("*", "/", "//", "%"), self.signed)

    def signed(self) -> Node:
        if sign := self.take("-", "+", "~"):
            return _node(sign.kind, sign.place, self.nested(self.signed))
        base = self.atom()
        if power := self.take("**"):
            return _node("**", power.place, base, self.nested(self.signed))
        return base

    def atom(self) -> Node:
        if self.take("("):
            node = self.nested(self.either)
            self.expect(")", ")")
            return node
        token = self.take("literal", "name", "column")
        if not token:
            raise Mistake("expected a column, a number or text in quotes", self.next.place)
        if token.kind == "literal":
            return _node("literal", token.place, value=token.value)
        if token.kind == "name" and self.take("("):
            return _node("call", token.place, *self.items(")"), value=str(token.value).lower())
        indices = []
        while self.take("["):
            indices += self.items("]")
        return _node("column", token.place, *indices, value=token.value)

    def items(self, closer: str) -> list[Node]:
        items = []
        while not self.take(closer):
            items.append(self.nested(self.either))
            if self.next.kind != closer:
                self.expect(",", f"a comma or {closer}")
        return items
