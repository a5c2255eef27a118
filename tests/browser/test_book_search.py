"""The search of the book's Chinese edition, on a site of two pages."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

pytestmark = pytest.mark.browser

PAGES = {"截断": "工具的结果会占满上下文窗口。", "安全": "先查权限，再调用MCP工具和hooks。"}
FOUND = {
    "窗口": ["截断"],
    "上下文窗口": ["截断"],
    "权限 工具": ["安全"],
    "mcp权限": ["安全"],
    "hook": ["安全"],
    "工具": ["截断", "安全"],
    "记忆": [],
}


def test_a_search_finds_the_pages_that_hold_its_words(tmp_path):
    for name, (title, text) in zip(["index", "other"], PAGES.items(), strict=True):
        (tmp_path / f"{name}.rst").write_text(f"{title}\n====\n\n{text}\n", encoding="utf-8")
    settings = ["-C", "-D", "language=zh_CN", "-D", "extensions=scripts.book_search"]
    build = [sys.executable, "-m", "sphinx", "-q", *settings, tmp_path, tmp_path / "site"]
    subprocess.run(build, cwd=Path(__file__).parents[2], check=True)

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for query, titles in FOUND.items():
            page.goto(f"{(tmp_path / 'site' / 'search.html').as_uri()}?q={query}")
            expect(page.locator("p.search-summary")).not_to_have_text("\xa0", timeout=30_000)
            found = page.locator("ul.search li > a").all_inner_texts()
            assert sorted(found) == sorted(titles), query
