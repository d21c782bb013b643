"""The examples in the docs run as written."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


EXAMPLES = blocks("README.md", "python") + blocks("docs/library.md", "python")


@pytest.mark.parametrize("code", EXAMPLES, ids=range(len(EXAMPLES)))
def test_example_runs(code, request):
    if "MaskedLM" in code:
        request.getfixturevalue("bert")
    exec(code, {})


def test_the_own_network_example_is_short():
    (code,) = (code for code in EXAMPLES if "nn.Module" in code)
    assert len(code.splitlines()) < 30


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            assert not anchor or f"# {anchor.replace('-', ' ')}" in target.read_text(encoding="utf-8").lower()
