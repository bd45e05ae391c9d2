"""The manual, which an installed AgentPark carries with it."""

from __future__ import annotations

from pathlib import Path

from agentpark.core.errors import not_found
from agentpark.service.parks import ASSETS


def manual_pages() -> dict[str, Path]:
    return {page.stem: page for page in sorted((ASSETS / "docs").glob("*.md"))}


def manual_page(name: str) -> Path:
    pages = manual_pages()
    if page := pages.get(name.lower().removesuffix(".md")):
        return page
    raise not_found("page", name, pages)
