"""Einsum's equations, in all of NumPy's forms."""

from __future__ import annotations

import operator
import string
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

Term = tuple[str, ...]

_ELLIPSIS = "..."
_ASCII_LABELS = string.ascii_uppercase + string.ascii_lowercase
_FIRST_WIDE_LABEL = 0x4E00
_MOST_NUMBERS = 0x5000


def symbol(number: int) -> str:
    """Symbols sort as their numbers do, which is what an implicit output needs."""
    return _ASCII_LABELS[number] if number < len(_ASCII_LABELS) else chr(_FIRST_WIDE_LABEL + number)


def _sublist_text(sublist: Sequence[Any]) -> str:
    text = ""
    for label in sublist:
        if label is not Ellipsis and not 0 <= operator.index(label) < _MOST_NUMBERS:
            raise ValueError(f"the label {label} of a sublist is not from 0 to {_MOST_NUMBERS - 1}")
        text += _ELLIPSIS if label is Ellipsis else symbol(operator.index(label))
    return text


def read_call(arguments: Sequence[Any]) -> tuple[str, list[Any]]:
    """The equation and the operands of `einsum("ij,j", a, b)`, or of `einsum(a, [0, 1], b, [1])`."""
    if len(arguments) < 2:
        raise TypeError("einsum takes an equation and its operands, or operands that are each followed by a sublist")
    if isinstance(arguments[0], str):
        return str(arguments[0]), list(arguments[1:])
    paired = len(arguments) // 2 * 2
    inputs = ",".join([_sublist_text(sublist) for sublist in arguments[1:paired:2]])
    output = "->" + _sublist_text(arguments[-1]) if paired < len(arguments) else ""
    return inputs + output, list(arguments[:paired:2])


def _split(term: str, equation: str) -> tuple[str, str, str]:
    """What stands before the ellipsis, that if there is one, and what follows."""
    before, ellipsis, after = term.partition(_ELLIPSIS)
    for label in before + after:
        if label.isascii() and not label.isalpha():
            raise ValueError(f"the equation {equation!r} has a stray {label!r}; labels are letters")
    return before, ellipsis, after


@dataclass(frozen=True)
class Equation:
    """It has a label for every axis: those of an ellipsis are "...0", "...1" and so on."""

    inputs: tuple[Term, ...]
    output: Term

    @staticmethod
    def parse(text: str, ranks: Sequence[int]) -> Equation:
        left, arrow, right = text.replace(" ", "").partition("->")
        terms = [_split(term, text) for term in left.split(",")]
        if len(terms) != len(ranks):
            raise ValueError(f"the equation {text!r} has {len(terms)} input(s), but {len(ranks)} operand(s) were given")
        spans = [rank - len(before + after) for (before, _, after), rank in zip(terms, ranks)]
        for i, (term, span) in enumerate(zip(terms, spans)):
            if span < 0 or (span > 0 and not term[1]):
                raise ValueError(f"operand {i} has {ranks[i]} axes, which does not fit its term {''.join(term)!r}")
        unnamed = tuple(f"{_ELLIPSIS}{axis}" for axis in range(max(spans)))
        inputs = tuple(
            (*before, *unnamed[len(unnamed) - span :], *after) for (before, _, after), span in zip(terms, spans)
        )

        letters = left.replace(_ELLIPSIS, "").replace(",", "")
        if not arrow:
            return Equation(inputs, (*unnamed, *sorted(label for label in letters if letters.count(label) == 1)))
        before, ellipsis, after = _split(right, text)
        for label in before + after:
            if label not in letters or right.count(label) > 1:
                fault = "is repeated" if label in letters else "is in no input"
                raise ValueError(f"in the equation {text!r}, the output's label {label!r} {fault}")
        return Equation(inputs, (*before, *(unnamed if ellipsis else ()), *after))

    def extents(self, shapes: Sequence[Sequence[int]]) -> dict[str, int]:
        """Of each label. An extent of 1 is broadcast against any other."""
        extents: dict[str, int] = {}
        sources: dict[str, int] = {}
        for i, (term, shape) in enumerate(zip(self.inputs, shapes)):
            for label, extent in zip(term, shape):
                if extent != shape[term.index(label)]:
                    raise ValueError(f"operand {i} has the shape {list(shape)}, so it has no diagonal along {label!r}")
                if label not in extents or extents[label] == 1:
                    extents[label], sources[label] = extent, i
                elif extent != 1 and extent != extents[label]:
                    raise ValueError(
                        f"operand {i} has the extent {extent} for the label {label!r}, "
                        f"but operand {sources[label]} has {extents[label]}"
                    )
        return extents

    def labels(self) -> list[str]:
        """In the order of their first use."""
        return list(dict.fromkeys(label for term in self.inputs for label in term))

    def text(self) -> str:
        """The same for equations that differ only in the names of their labels."""
        symbols = {label: symbol(number) for number, label in enumerate(self.labels())}
        *inputs, output = ("".join(symbols[label] for label in term) for term in (*self.inputs, self.output))
        return f"{','.join(inputs)}->{output}"
