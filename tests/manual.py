"""Reads the manual's pages: their examples, headings and links."""

import doctest
import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
FENCED = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.M | re.S)
NOT_RUN = "# Not run: "


class Example(NamedTuple):
    language: str
    line: int
    code: str

    @property
    def runs(self):
        return not self.code.removeprefix(">>> ").startswith(NOT_RUN)


def examples(page):
    text = page.read_text(encoding="utf-8")
    return [
        Example(
            block[2],
            text.count("\n", 0, block.start(3)),
            re.sub(f"(?m)^{block[1]}", "", block[3]),
        )
        for block in FENCED.finditer(text)
        if block[2] in ("python", "py", "pycon")
    ]


def run_examples(page):
    """Run a page's examples in one namespace, and return that. `pycon` shows checked results."""
    namespace = {"__name__": "__main__"}
    for example in examples(page):
        if example.runs and example.language == "pycon":
            _check_session(example, page, namespace)
        elif example.runs:
            exec(compile("\n" * example.line + example.code, page, "exec"), namespace)
    return namespace


def _check_session(example, page, namespace):
    session = doctest.DocTestParser().get_doctest(
        example.code, {}, page.name, str(page), example.line
    )
    assert session.examples, f"{page.name}:{example.line}: a pycon block has no >>>"
    session.globs = namespace  # the parser would copy it
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=flags)
    outcome = runner.run(session, out=report.append, clear_globs=False)
    assert not outcome.failed, "".join(report)


def _prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """The names that GitHub gives a page's headings."""
    slugs = [
        re.sub(r"[^\w\- ]", "", re.sub(r"\]\(.*?\)", "", heading).lower()).replace(" ", "-")
        for heading in re.findall(r"^#+ (.*)", _prose(page), re.M)
    ]
    repeats = [slugs[:i].count(slug) for i, slug in enumerate(slugs)]
    return {f"{slug}-{n}" if n else slug for slug, n in zip(slugs, repeats, strict=True)}


def links(page):
    """Each relative link, as the file and the anchor."""
    for target in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", _prose(page))):
        if not re.match(r"\w+:", target):
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page.resolve(), anchor


def broken_links(page):
    found = set(links(page))
    known = {path: anchors(path) for path in {p for p, anchor in found if anchor and p.is_file()}}
    return sorted(
        f"{path.name}#{anchor}"
        for path, anchor in found
        if not path.exists() or (anchor and anchor not in known.get(path, ()))
    )
