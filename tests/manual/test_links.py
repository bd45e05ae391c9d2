"""Links lead somewhere, and no page is lost."""

import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
PAGES = sorted(ROOT.glob("docs/*.md"))
MARKDOWN = MarkdownIt().enable("table")


def anchors(page):
    """As GitHub makes them from headings."""
    tokens, seen = MARKDOWN.parse(page.read_text("utf-8")), Counter()
    for title in (tokens[at + 1] for at, token in enumerate(tokens) if token.type == "heading_open"):
        slug = re.sub(r"[^\w\- ]", "", "".join(part.content for part in title.children).lower()).replace(" ", "-")
        yield f"{slug}-{seen[slug]}" if seen[slug] else slug
        seen[slug] += 1


def links(page):
    """The file and anchor of each relative link and picture."""
    for target in re.findall(r'<(?:a href|img src)="([^"]*)"', MARKDOWN.render(page.read_text("utf-8"))):
        if not (url := urlsplit(target)).scheme:
            yield (page.parent / unquote(url.path) if url.path else page).resolve(), unquote(url.fragment)


def broken_links(pages):
    found = [(page, file, anchor) for page in pages for file, anchor in links(page)]
    known = {file: set(anchors(file)) for file in {file for _, file, anchor in found if anchor and file.is_file()}}
    return [
        f"{page.name}: {file.name}#{anchor}"
        for page, file, anchor in found
        if not file.exists() or (anchor and anchor not in known.get(file, ()))
    ]


def test_every_link_and_anchor_resolves():
    assert broken_links([README, *PAGES]) == []


def test_a_broken_link_is_found(tmp_path):
    page = tmp_path / "a.md"
    page.write_text('# `A`, b\n[x](#a-b) [y](#c) [z](b.md) <img src="c.png"> `[code](d.md)`\n\n```\n# C\n```\n')
    assert broken_links([page]) == ["a.md: a.md#c", "a.md: b.md#", "a.md: c.png#"]


def test_the_readme_lists_every_page():
    assert set(PAGES) - {file for file, _ in links(README)} == set()


@pytest.mark.parametrize("folder", ["agentpark", "skills", "workspaces"])
def test_the_pages_that_code_names_exist(folder):
    files = [file for pattern in ("*.py", "*.md") for file in (ROOT / folder).rglob(pattern)]
    named = {name for file in files for name in re.findall(r"\bdocs/([\w-]+\.md)", file.read_text("utf-8"))}
    assert named <= {page.name for page in PAGES}
