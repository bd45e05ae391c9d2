"""What can be done on a screen, and where a point of a screenshot lies on it."""

from __future__ import annotations

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

Point = tuple[int, int]
Kind = Literal["click", "double_click", "right_click", "move", "drag", "type", "hotkey", "scroll", "wait"]
Direction = Literal["up", "down", "left", "right"]
LONGEST_SIDE = 1280  # some services shrink a larger picture, and their models then miss

_NEEDS = {
    **dict.fromkeys(("click", "double_click", "right_click", "move", "scroll"), ("x", "y")),
    "drag": ("x", "y", "to_x", "to_y"),
    "type": ("text",),
    "hotkey": ("keys",),
}


class Region(BaseModel):
    """A rectangle in the coordinates that the mouse uses."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    left: int = 0
    top: int = 0
    width: int = Field(ge=1)
    height: int = Field(ge=1)

    def holds(self, other: Region) -> bool:
        across = self.left <= other.left and other.left + other.width <= self.left + self.width
        return across and self.top <= other.top and other.top + other.height <= self.top + self.height


class Action(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    action: Kind | Literal["done", "fail"]
    x: float | None = None
    y: float | None = None
    to_x: float | None = None
    to_y: float | None = None
    text: str = Field(default="", max_length=20_000)
    keys: list[str] = Field(default=[], max_length=6)
    direction: Direction = "down"
    amount: int = Field(default=3, ge=1, le=100)
    seconds: float = Field(default=1, ge=0, le=60)
    thought: str = ""

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: object) -> object:
        return {key: value for key, value in given.items() if value is not None} if isinstance(given, dict) else given

    @field_validator("action", "direction", mode="before")
    @classmethod
    def _in_lower_case(cls, word: object) -> object:
        return word.strip().lower() if isinstance(word, str) else word

    @field_validator("keys", mode="before")
    @classmethod
    def _split(cls, keys: object) -> object:
        """Reads "ctrl+s", and "ctrl++"."""
        if not isinstance(keys, str):
            return keys
        return [*keys.removesuffix("+").replace("+", " ").split(), *(["+"] if keys.endswith("+") else [])]

    @field_validator("text")
    @classmethod
    def _can_be_typed(cls, text: str) -> str:
        text = text.replace("\r\n", "\n")
        if any((letter < " " and letter not in "\n\t") or "\x7f" <= letter <= "\x9f" for letter in text):
            raise ValueError("it holds a control character. Press such keys with hotkey")
        return text

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if missing := [name for name in _NEEDS.get(self.action, ()) if getattr(self, name) in (None, "", [])]:
            raise ValueError(f"{self.action} needs {' and '.join(missing)}")
        return self

    @property
    def points(self) -> list[tuple[float, float]]:
        values = [getattr(self, name) for name in _NEEDS.get(self.action, ()) if name not in ("text", "keys")]
        return list(zip(values[::2], values[1::2], strict=True))

    def __str__(self) -> str:
        detail = {
            "type": f'"{self.text}"',
            "hotkey": "+".join(self.keys),
            "scroll": f"{self.direction} {self.amount} at",
            "wait": f"{self.seconds:g} s",
        }.get(self.action)
        places = " to ".join(f"({x:g}, {y:g})" for x, y in self.points)
        return " ".join(filter(None, [self.action, detail, places]))


def place(action: Action, grid: Point, area: Region) -> list[Point]:
    """Where the action's points lie in `area`, when they count `grid` units across it.

    Only the two sizes matter, so it holds however dense the screen is and however much its picture was shrunk.
    """
    for x, y in action.points:
        if not (0 <= x <= grid[0] and 0 <= y <= grid[1]):
            raise ValueError(f"({x:g}, {y:g}) is outside the screenshot, which is {grid[0]} by {grid[1]}.")

    def along(value: float, units: int, length: int) -> int:
        return min(int((value + 0.5) * length / units), length - 1)

    return [
        (area.left + along(x, grid[0], area.width), area.top + along(y, grid[1], area.height)) for x, y in action.points
    ]


def shrunk(area: Region, longest: int) -> Point:
    """The size of the screenshot of an area."""
    scale = min(longest / max(area.width, area.height), 1)
    return max(round(area.width * scale), 1), max(round(area.height * scale), 1)
