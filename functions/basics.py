"""Tools for what models get wrong by themselves. Use them with `tools=["calculate", "current_time"]`."""

import ast
import operator
from datetime import datetime
from decimal import Decimal, DecimalException, Inexact, localcontext

from agentpark import node

_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}


@node(effect="pure")
def calculate(expression: str) -> str:
    """Work out an arithmetic expression.

    Args:
        expression: Numbers with + - * / ** and brackets, such as (19.99 + 5) * 1.2
    """
    source = expression.strip()
    if len(source) > 1000:
        raise ValueError("The expression is over 1,000 characters. Work it out in parts.")
    with localcontext(prec=50) as context:
        context.clear_flags()
        try:
            value = _value(ast.parse(source, mode="eval").body, source)
        except DecimalException:
            raise ValueError("It has no value: it divides by zero, is undefined or is too large.") from None
        return f"about {value:.15g}" if context.flags[Inexact] else str(value)


def _value(part: ast.expr, source: str) -> Decimal:
    match part:
        case ast.Constant(value=int() | float()):
            return Decimal(ast.get_source_segment(source, part))
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_value(left, source), _value(right, source))
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_value(operand, source))
    raise ValueError("Use only numbers, brackets and + - * / **.")


@node(effect="pure")
def current_time() -> str:
    """Get today's weekday, date and local time."""
    return datetime.now().astimezone().strftime("%A %Y-%m-%d %H:%M (UTC%z)")
