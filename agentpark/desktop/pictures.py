"""Screenshots as files, and the marks that show what was done on one."""

from __future__ import annotations

import math
import os
from pathlib import Path

from PIL import Image, ImageDraw

from agentpark.core.message import Resource
from agentpark.desktop.actions import Action, Point, Region, place

INK, HALO = "#e5173f", "white"
_HEADINGS = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}


def save(image: Image.Image, folder: Path, name: str) -> Resource:
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / f"{os.urandom(8).hex()}.jpg"
    image.save(file, quality=85, subsampling=0)  # small coloured text stays readable
    return Resource(str(file), "image", "image/jpeg", name)


def marked(shot: Resource, action: Action, grid: Point, caption: str) -> Resource:
    """A copy with a ring where the pointer acts and an arrow where it goes; with a frame, for keys and waits."""
    with Image.open(shot.path) as image:
        draw, radius = ImageDraw.Draw(image), max(max(image.size) // 32, 10)
        points = place(action, grid, Region(width=image.width, height=image.height))
        if action.action == "scroll":
            (x, y), (across, down) = points[0], _HEADINGS[action.direction]
            points.append((x + across * radius * 3, y + down * radius * 3))
        for colour, extra in ((HALO, 2), (INK, 0)):
            width = radius // 4 + 2 * extra
            if points:
                draw.circle(points[0], radius + extra, outline=colour, width=width)
                draw.circle(points[0], 3 + extra, fill=colour)
            else:
                draw.rectangle((0, 0, image.width - 1, image.height - 1), outline=colour, width=width)
            if len(points) == 2:
                draw.line(_arrow(points[0], points[1], radius), fill=colour, width=width, joint="curve")
        return save(image, shot.path.parent, caption)


def _arrow(start: Point, tip: Point, size: int) -> list[tuple[float, float]]:
    back = math.atan2(start[1] - tip[1], start[0] - tip[0])
    left, right = ((tip[0] + size * math.cos(back + by), tip[1] + size * math.sin(back + by)) for by in (-0.5, 0.5))
    return [start, tip, left, tip, right]
