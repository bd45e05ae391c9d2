"""The blocking calls that see the screen and move the mouse and keys. One thread makes them all."""

from __future__ import annotations

import io
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from functools import cache
from pathlib import Path
from typing import Any

from PIL import Image

from agentpark.core.errors import AgentParkError, Stopped, UsageError, not_found
from agentpark.desktop.actions import Action, Point, Region

IS_MAC = sys.platform == "darwin"
IS_X11 = sys.platform not in ("darwin", "win32")
STILL_SECONDS = 0.025
MOST_LOOKS = 20  # at a screen that keeps changing
DRAG_MOVES = 10
_KEYS = {
    **dict.fromkeys(("cmd", "command", "meta", "super", "win", "windows"), "command" if IS_MAC else "win"),
    "control": "ctrl",
    "option": "alt",
    "pgdown": "pagedown",
    **{f"arrow{way}": way for way in ("up", "down", "left", "right")},
}


class FailSafe(AgentParkError):
    """A person took the mouse to a corner."""

    retryable = False


class Devices:
    def __init__(self) -> None:
        self.stop = threading.Event()
        self._keyboard = None
        self._acted = 0.0
        import mss

        self._eyes = mss.MSS()  # first: on Windows it makes the process count real pixels on every monitor
        # Xlib prints its warnings, and MouseInfo ends the process where tkinter is missing.
        with redirect_stdout(io.StringIO()), _authority():
            sys.modules.setdefault("mouseinfo", None)  # type: ignore[arg-type]
            import pyautogui

            if IS_X11:
                from agentpark.desktop.x11 import Keyboard

                self._keyboard = Keyboard()
        self._gui: Any = pyautogui

    def area(self, wanted: Region | None) -> Region:
        import mss

        with mss.MSS() as fresh:  # it remembers the monitors, which may have changed
            whole, main = (
                Region(**{side: monitor[side] for side in Region.model_fields})
                for monitor in (fresh.monitors[0], fresh.primary_monitor)
            )
        if wanted and not whole.holds(wanted):
            raise UsageError(f"`capture_region` ({wanted}) leaves the screen ({whole}). Make it smaller.")
        return wanted or main

    def look(self, area: Region, size: Point) -> Image.Image:
        """The area, once it has stopped changing."""
        self._let_settle(self._acted)  # for the window to begin its answer
        first = shot = self._eyes.grab(area.model_dump())
        taken = time.monotonic()
        picture = _picture_of(first, size)  # within the wait, since most screens are still already
        for _ in range(MOST_LOOKS):
            self._let_settle(taken)
            before, shot, taken = shot, self._eyes.grab(area.model_dump()), time.monotonic()
            if shot.raw == before.raw or self.stop.is_set():
                break
        return picture if shot.raw == first.raw else _picture_of(shot, size)

    def _let_settle(self, since: float) -> None:
        self.stop.wait(max(0, since + STILL_SECONDS - time.monotonic()))

    def perform(self, action: Action, points: list[Point]) -> None:
        """However it ends, no key or button stays down."""
        gui = self._gui
        with ExitStack() as held:
            # pyautogui's own fail-safe would refuse to release them.
            held.callback(vars(gui).update, FAILSAFE=gui.FAILSAFE, PAUSE=gui.PAUSE)
            gui.FAILSAFE, gui.PAUSE = False, 0
            self._pause(0)
            if points:
                self._move(*points[0])
            match action.action:
                case "click" | "right_click":
                    gui.click(button="left" if action.action == "click" else "right")
                case "double_click":
                    gui.doubleClick(button="left")
                case "drag":
                    held.callback(gui.mouseUp, button="left")
                    self._drag(*points)
                case "type":
                    self._type(action.text, held)
                case "hotkey":
                    self._hold(action.keys, held)
                case "scroll":
                    self._scroll(action.direction, action.amount)
                case "wait":
                    self._pause(action.seconds)
        self._acted = time.monotonic()

    def _corners(self) -> set[Point]:
        width, height = self._gui.size()
        return {(x, y) for x in (0, width - 1) for y in (0, height - 1)}

    def _pause(self, seconds: float) -> None:
        """Wait, unless the run is stopped or the pointer is in a corner."""
        end = time.monotonic() + seconds
        while True:
            if self.stop.is_set():
                raise Stopped("The action was stopped.")
            if tuple(self._gui.position()) in self._corners():
                raise FailSafe("The pointer is in a corner of the screen, which stops all actions. Move it away.")
            if (left := end - time.monotonic()) <= 0:
                return
            self.stop.wait(min(left, 0.02))

    def _move(self, x: int, y: int, *, dragging: bool = False) -> None:
        if (x, y) in self._corners():  # which are kept for people
            x += -1 if x else 1
        if dragging and IS_MAC:
            self._gui.dragTo(x, y, button="left", mouseDownUp=False)
        else:
            self._gui.moveTo(x, y)

    def _drag(self, start: Point, end: Point) -> None:
        self._gui.mouseDown(button="left")
        for move in range(1, DRAG_MOVES + 1):
            self._pause(0.02)
            self._move(*(a + (b - a) * move // DRAG_MOVES for a, b in zip(start, end, strict=True)), dragging=True)

    def _hold(self, names: list[str], held: ExitStack) -> None:
        keys = [name.lower().replace("_", "").replace(" ", "") or name for name in names]
        keys = [_KEYS.get(key, key) for key in keys]
        known = {key for key, code in self._gui.platformModule.keyboardMapping.items() if code or code == 0 == IS_X11}
        if unknown := [key for key in keys if key not in known]:  # pyautogui would pass over it in silence
            raise not_found("key", unknown[0], known)
        for key in keys:
            held.callback(self._gui.keyUp, key)
            self._gui.keyDown(key)

    def _scroll(self, direction: str, notches: int) -> None:
        turn = self._gui.scroll if direction in ("up", "down") else self._gui.hscroll
        turn(notches * (1 if direction in ("up", "right") else -1) * (120 if sys.platform == "win32" else 1))

    def _type(self, text: str, held: ExitStack) -> None:
        if self._keyboard:
            self._keyboard.type(text, self._pause)
        elif text.isascii():
            for letter in text:
                self._pause(0)
                self._gui.write(letter)
        else:
            import pyperclip

            held.callback(pyperclip.copy, pyperclip.paste())
            held.callback(time.sleep, 0.3)  # the window reads the clipboard in its own time
            pyperclip.copy(text)
            self._hold(["command" if IS_MAC else "ctrl", "v"], held)


def _picture_of(shot: Any, size: Point) -> Image.Image:
    return Image.frombytes("RGB", shot.size, shot.raw, "raw", "BGRX").resize(size, Image.Resampling.HAMMING)


@contextmanager
def _authority() -> Iterator[None]:
    """Xlib insists on a file of cookies, even for a display that wants none."""
    lacking = IS_X11 and "XAUTHORITY" not in os.environ and not Path("~/.Xauthority").expanduser().exists()
    if lacking:
        os.environ["XAUTHORITY"] = os.devnull
    try:
        yield
    finally:
        if lacking:
            del os.environ["XAUTHORITY"]


def display_name() -> str:
    if IS_X11 and not os.environ.get("DISPLAY"):
        raise UsageError("There is no display: DISPLAY is not set. Run it on a desktop, or under xvfb-run.")
    return os.environ["DISPLAY"].removesuffix(".0") if IS_X11 else "main"


@cache
def devices() -> Devices:
    try:
        return Devices()
    except ImportError as error:
        raise UsageError(f"{error.name} is not installed. Run: pip install 'agentpark[desktop]'") from None
    except AgentParkError:
        raise
    except Exception as error:  # each library has errors of its own
        raise UsageError(f"The display {display_name()} cannot be opened: {error}. Check that it is running.") from None
