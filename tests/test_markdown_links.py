"""Every relative link in the Markdown files leads to a file, and every anchor to a heading."""

import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted(
    [*ROOT.glob("*.md"), *(page for top in ("docs", "src", "tests") for page in (ROOT / top).rglob("*.md"))]
)


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    """The anchors that GitHub gives the headings. A repeated heading gets -1, -2 and so on."""
    headings = re.findall(r"(?m)^#+ +(.*?) *$", prose(page))
    counts = Counter(re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings)
    return {f"{name}-{n}" if n else name for name, count in counts.items() for n in range(count)}


def broken_links(page):
    broken = []
    for link in re.findall(r"\]\(([^)\s]+)", re.sub(r"`[^`\n]*`", "", prose(page))):
        url = urlsplit(link)
        if url.scheme:
            continue
        target = page.parent / unquote(url.path) if url.path else page
        if not target.exists() or (target.suffix == ".md" and url.fragment not in {"", *anchors(target)}):
            broken.append(link)
    return broken


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_resolve(page):
    assert broken_links(page) == []


def test_missing_files_and_headings_are_found(tmp_path):
    (tmp_path / "other.md").write_text("## The paper's `recipe`\n```sh\n# a comment\n```\n")
    (page := tmp_path / "page.md").write_text(
        "# Top\n[a](#top) [b](other.md#the-papers-recipe) [c](https://example.com/x) `[d](code.md)`\n"
        "[e](#gone) ![f](gone.png) [`g`](other.md#a-comment)\n"
    )
    assert broken_links(page) == ["#gone", "gone.png", "other.md#a-comment"]
