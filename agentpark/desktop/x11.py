"""Types any text on X11, where pyautogui knows only a US keyboard."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable

from Xlib import XK, X
from Xlib.display import Display
from Xlib.ext.xtest import fake_input

from agentpark.core.errors import UsageError

UNICODE = 0x1000000
LAYOUT_MASK = 0x6000  # set while a layout other than the first is chosen
REBIND_SECONDS = 0.3  # a window looks a key up when it reads the press, so its meaning must last until then
_NAMED = {"\n": XK.XK_Return, "\t": XK.XK_Tab, " ": XK.XK_space}


class Keyboard:
    def __init__(self) -> None:
        self._display = Display()
        if "XWAYLAND" in self._display.list_extensions():
            raise UsageError("Wayland hides the screen from other programs. Log in with X11, or use xvfb-run.")
        self._typed_at = 0.0

    def type(self, text: str, pause: Callable[[float], None]) -> None:
        state = self._display.screen().root.query_pointer().mask
        symbols = deque(_NAMED.get(letter) or ord(letter) + UNICODE * (letter > "\xff") for letter in text)
        caps_lock = [self._display.keysym_to_keycode(XK.XK_Caps_Lock)] if state & X.LockMask else []
        self._tap(caps_lock)
        try:
            while symbols:
                for codes in self._next_keys(symbols, pause, is_first=not state & LAYOUT_MASK):
                    pause(0)
                    self._tap(codes)
                    self._typed_at = time.monotonic()
        finally:
            self._tap(caps_lock)

    def _next_keys(self, symbols: deque[int], pause: Callable[[float], None], *, is_first: bool) -> list[list[int]]:
        """Take symbols until the spare keys run out. All are bound first: a window misses a change among presses."""
        keys, spare = self._read_layout(is_first=is_first)
        presses, bound = [], {}
        while symbols and (symbols[0] in keys or spare):
            if (symbol := symbols.popleft()) not in keys:
                code = spare.pop()
                keys = {known: codes for known, codes in keys.items() if code not in codes} | {symbol: [code]}
                bound[code] = symbol
            spare.difference_update(keys[symbol])
            presses.append(keys[symbol])
        if not presses:
            raise UsageError("The keyboard layout has no free key to type this text with. Choose another layout.")
        if bound:
            pause(self._typed_at + REBIND_SECONDS - time.monotonic())
            for _ in range(2):  # a window that is reading one change may also miss the next
                for code, symbol in bound.items():
                    self._display.change_keyboard_mapping(code, [(symbol, symbol)])
                self._display.sync()
                pause(0.05)
        return presses

    def _read_layout(self, *, is_first: bool) -> tuple[dict[int, list[int]], set[int]]:
        """The keys to press for each symbol, and the keys that no keyboard has."""
        info, shift = self._display.display.info, self._display.keysym_to_keycode(XK.XK_Shift_L)
        rows = self._display.get_keyboard_mapping(info.min_keycode, info.max_keycode - info.min_keycode + 1)
        keys: dict[int, list[int]] = {}
        spare = set()
        for code, row in reversed(list(enumerate(rows, info.min_keycode))):
            was_lent = row[0] == row[1] and (0x20 < row[0] <= 0xFF or UNICODE < row[0] < 2 * UNICODE)
            if (was_lent or not any(row)) and code > info.min_keycode:
                spare.add(code)
            if is_first or was_lent or row[0] in _NAMED.values():
                keys |= {row[1]: [shift, code], row[0]: [code]}
        return keys, spare

    def _tap(self, codes: list[int]) -> None:
        for code in codes:
            fake_input(self._display, X.KeyPress, code)
        for code in reversed(codes):
            fake_input(self._display, X.KeyRelease, code)
        self._display.sync()
