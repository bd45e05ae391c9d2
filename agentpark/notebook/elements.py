"""Gives a run's `mo.ui` elements the values that it was started with."""

from __future__ import annotations

import ast
from datetime import date, datetime
from typing import Any

from agentpark.core.convert import converter_for
from agentpark.core.errors import UsageError, not_found
from agentpark.core.message import Message
from agentpark.notebook.cells import Notebook
from agentpark.notebook.marimo_internals import UIElement, element_arguments, set_frontend_value, slider_steps
from agentpark.notebook.plan import Plan


def split_off_passwords(notebook: Notebook, values: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The values that may be journaled, and those of password fields."""
    for name in values:
        if name not in notebook.definers:
            raise not_found(f"`mo.ui` element in {notebook.path.name}", name, _element_names(notebook))
    secret = {name: value for name, value in values.items() if _holds_password(notebook, name)}
    return {name: value for name, value in values.items() if name not in secret}, secret


def _element_names(notebook: Notebook) -> list[str]:
    return [name for name, cell in notebook.definers.items() if ".ui." in cell.text.code]


def _holds_password(notebook: Notebook, name: str) -> bool:
    statements = [s for s in notebook.definers[name].tree.body if name in (getattr(n, "id", "") for n in ast.walk(s))]
    return any(
        isinstance(part, ast.keyword) and part.arg == "kind" and getattr(part.value, "value", "password") == "password"
        for statement in statements
        for part in ast.walk(statement)
    )


def apply_values(plan: Plan, names: frozenset[str], namespace: dict[str, Any]) -> None:
    for name in names & (plan.settings.keys() | plan.page_values.keys() | plan.passwords.keys()):
        element = namespace.get(name)
        if not isinstance(element, UIElement):
            raise UsageError(
                f"`{name}` is not a `mo.ui` element, so it cannot be set. Make it one, such as mo.ui.text()."
            )
        try:
            if name in plan.settings:
                set_frontend_value(element, _as_the_page_sends(element, Message.of(plan.settings[name])))
            else:
                set_frontend_value(element, (plan.page_values | plan.passwords)[name])
        except (ValueError, TypeError, KeyError) as error:
            raise UsageError(f"`{name}` cannot be set to that. {error}") from None


def _as_the_page_sends(element: UIElement[Any, Any], given: Message) -> Any:
    arguments = element_arguments(element)
    match type(element).__name__:
        case "text" | "text_area" | "code_editor":
            return given.text
        case "checkbox" | "switch":
            return converter_for(bool)(given)
        case "run_button":
            return int(converter_for(bool)(given))
        case "slider" | "number":
            return _number(element, converter_for(int | float)(given))
        case "range_slider":
            return [_number(element, converter_for(int | float)(item)) for item in _items(given)]
        case "radio":
            return _option(given, arguments["options"])
        case "dropdown":
            return [_option(given, arguments["options"])]
        case "multiselect":
            return [_option(item, arguments["options"]) for item in _items(given)]
        case "date":
            return converter_for(date)(given).isoformat()
        case "datetime":
            return converter_for(datetime)(given).isoformat(timespec="seconds")
        case "form":
            return _as_the_page_sends(element.element, given)  # type: ignore[attr-defined]
    return converter_for(dict[str, Any] | list[Any])(given)


def _items(given: Message) -> list[Message]:
    if given.data_part or given.text.lstrip().startswith("["):
        return [Message.of(item) for item in converter_for(list[Any])(given)]
    return [Message.of(item.strip()) for item in given.text.split(",") if item.strip()]


def _number(element: UIElement[Any, Any], number: float) -> float:
    if steps := slider_steps(element):
        if number not in steps:
            raise ValueError(f"Choose from: {', '.join(map(str, steps))}.")
        return steps.index(number)
    low, high = (element_arguments(element).get(end) for end in ("start", "stop"))
    if (low is not None and number < low) or (high is not None and number > high):
        raise ValueError(f"Give a number from {low} to {high}.")
    return number


def _option(given: Message, options: list[str]) -> str:
    alike = [option for option in options if option.casefold() == given.text.strip().casefold()]
    if given.text in options or len(alike) == 1:
        return given.text if given.text in options else alike[0]
    raise not_found("option", given.text, options)
