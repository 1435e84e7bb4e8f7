"""The manual's examples show true results, its links resolve, and its reference is current.

A `python` block is run. A `pycon` block is a doctest. One whose first line is
`# Not run: <why>` is left out.
"""

import doctest
import importlib.util
import re
import sys

import manual
import pytest
from manual import ROOT

import tensorx as tx

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
LINKING = [*PAGES, ROOT / "benchmarks/README.md", *sorted(ROOT.glob("docs/reference/*.md"))]
MAX_NOT_RUN = 4


def relative(page):
    return page.relative_to(ROOT).as_posix()


def pages_with_examples():
    for page in PAGES:
        code = "".join(example.code for example in manual.examples(page) if example.runs)
        if code:
            marks = [pytest.mark.cuda] if '"cuda' in code else []
            yield pytest.param(page, marks=marks, id=page.name)


@pytest.mark.parametrize("page", list(pages_with_examples()))
def test_examples_run_and_show_true_results(page, scratch_directory, restore_threads):
    with tx.defaults(device="cpu"):  # the mark makes CUDA the default
        manual.run_examples(page)


def test_few_examples_are_not_run():
    skipped = [f"{p.name}:{e.line}" for p in PAGES for e in manual.examples(p) if not e.runs]
    assert len(skipped) <= MAX_NOT_RUN, skipped


@pytest.mark.parametrize("page", LINKING, ids=relative)
def test_links_resolve(page):
    assert manual.broken_links(page) == []


def test_the_readme_links_to_every_page():
    linked = {path for path, _ in manual.links(PAGES[0])}
    assert [page.name for page in PAGES[1:] if page.resolve() not in linked] == []


@pytest.fixture(scope="module")
def reference():
    spec = importlib.util.spec_from_file_location("make_reference", ROOT / "docs/make_reference.py")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_the_reference_is_current(reference):
    stored = {path.name: path.read_text(encoding="utf-8") for path in reference.FOLDER.iterdir()}
    stale = {name for name, _ in stored.items() ^ reference.pages().items()}
    assert not stale, "run python docs/make_reference.py"


def test_every_public_name_has_a_docstring(reference):
    assert [entry.name for entry in reference.entries() if not entry.description] == []


def test_the_examples_of_docstrings_show_true_results(reference):
    runner, report = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE), []
    for entry in reference.spellings():
        test = doctest.DocTestParser().get_doctest(entry.description, {"tx": tx}, entry.name, "", 0)
        runner.run(test, out=report.append)
    assert runner.tries > 40
    assert not runner.failures, "".join(report)


def test_the_reference_has_every_public_name(reference):
    found = set(re.findall(r"`(?:class )?([\w.]+)[`(]", "".join(reference.pages().values())))
    wanted = {f"tx.{name}" for name in tx.__all__}
    for name in ("autograd", "cuda", "fft", "linalg", "nn", "optim", "random", "special", "tree"):
        wanted |= {f"tx.{name}.{member}" for member in getattr(tx, name).__all__}
    for name in ("dask", "dsl"):
        members = importlib.import_module(f"tensorx.{name}").__all__
        wanted |= {f"tensorx.{name}.{member}" for member in members}
    for cls in (tx.Tensor, tx.SparseTensor, tx.Generator, tx.optim.SGD):
        wanted |= {f"{cls.__name__}.{name}" for name in dir(cls) if name[0] != "_"}
    assert wanted - found == set()


@pytest.fixture
def page_of(tmp_path):
    def write(text):
        page = tmp_path / "page.md"
        page.write_text(text)
        return page

    return write


def test_blocks_share_a_namespace(page_of):
    text = "```python\na = 1\n```\n- b\n  ```pycon\n  >>> b = a + 1\n  ```\n"
    text += "```python\nc = b + 1\n```\n```python\n# Not run: needs a GPU.\nc = 0\n```\n"
    assert manual.run_examples(page_of(text))["c"] == 3


@pytest.mark.parametrize(
    ("block", "error"),
    [
        ("python\n1 / 0", ZeroDivisionError),
        ("pycon\n>>> 1 + 1\n3", AssertionError),
        ("pycon\n>>> 1 / 0", AssertionError),
        ("pycon\n1 + 1", AssertionError),
    ],
)
def test_a_wrong_example_is_noticed(page_of, block, error):
    with pytest.raises(error):
        manual.run_examples(page_of(f"```{block}\n```\n"))


def test_a_broken_link_is_noticed(page_of):
    text = "# The `tx.nn` page\n[a](#the-txnn-page) [b](page.md#other) [c](absent.md) `f[0](x)`\n"
    assert manual.broken_links(page_of(text)) == ["absent.md#", "page.md#other"]
