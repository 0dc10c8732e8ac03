"""Hostile names and messages, in a real browser, in Markdown and in XML."""

import xml.etree.ElementTree as xml

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from reports.made_up import TEST, details, finding, run_of

from shaderblame.formats.markdown import code, prose
from shaderblame.formats.results import CompilerRecord, DeviceRecord
from shaderblame.model import Mismatch, Result, SourceLine, Verdict
from shaderblame.model.details import RegressionTest, Reproducer
from shaderblame.model.findings import Unblamed
from shaderblame.model.porting import Refusal, RefusalKind
from shaderblame.reports.bundle import write_bundle
from shaderblame.reports.junit import write_junit
from shaderblame.reports.known import Known

HOSTILE = "</script><img src=x onerror='window.owned=1'> ``` ` $data <!-- ]]> [a](b)"
MESSAGE = f"error: {HOSTILE}\n````\n# {HOSTILE}\x1b\x00"
WRONG = Result(
    HOSTILE,
    "clang",
    HOSTILE,
    Verdict.WRONG,
    (HOSTILE,),
    mismatches=(Mismatch(HOSTILE, MESSAGE, 1, 4, (4,), "0900"),),
)


LINE = SourceLine(HOSTILE, 1, HOSTILE)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    texts = dict.fromkeys(("title", "stage", "signature", "instruction", "note"), HOSTILE)
    lists = {name: [HOSTILE] for name in ("shaders", "devices", "evidence")}
    found = finding(
        HOSTILE, [HOSTILE], compiler="clang", line=LINE, url="javascript:owned=1", **texts, **lists
    )
    hostile = details(
        found,
        WRONG,
        reproducer=Reproducer(TEST, MESSAGE, WRONG, True),
        ir={"before.ll": "ret", "after.ll": MESSAGE},
        compile_command=[HOSTILE],
        regression_test=RegressionTest(HOSTILE, ".ll", MESSAGE, HOSTILE),
        **dict.fromkeys(("source", "warnings", "sample_log", "sample_command", "stage_evidence"), MESSAGE),
    )
    run = run_of(
        [WRONG],
        [found],
        compilers=[CompilerRecord("clang", HOSTILE, "")],
        devices=[DeviceRecord(HOSTILE, HOSTILE)],
        unblamed=[Unblamed(HOSTILE, HOSTILE, MESSAGE, LINE)],
        porting=[Refusal(RefusalKind.BUG, HOSTILE, HOSTILE, [HOSTILE], MESSAGE, LINE)],
    )
    write_bundle(folder := tmp_path_factory.mktemp("out"), run, [hostile])
    return folder


def test_the_page_gains_no_markup(open_page, out):
    page = open_page(out)
    page.click("#findings .head")
    page.click("#matrix .head")
    assert page.text_content("#matrix .head") == HOSTILE and HOSTILE in page.text_content("tr.detail pre")
    assert HOSTILE in "".join(page.locator("details .line").all_text_contents())
    page.reload()
    assert page.locator("[aria-expanded=true]").count() == 2
    assert page.evaluate("window.owned") is None and not page.locator("img, [href^=javascript]").count()


def test_the_issue_gains_no_markup(out):
    html = MarkdownIt().render((out / "findings/01-miscompile/issue.md").read_text(encoding="utf-8"))
    assert html.count("<h1>") == 1 and html.count("<a ") == 2
    assert not any(markup in html for markup in ("<img", "</script", "<!--"))


@given(st.text("`*_<>[]()\\&;#!a \n", min_size=1, max_size=20))
def test_prose_has_only_text_and_code(text):
    (line,) = MarkdownIt().parseInline(f"a {prose(text)} {code(text)}")
    assert {token.type for token in line.children} <= {"text", "code_inline"}


def test_junit_is_well_formed(tmp_path):
    write_junit(tmp_path / "junit.xml", [WRONG], Known().compare([WRONG]))
    (case,) = xml.parse(tmp_path / "junit.xml").iter("testcase")
    assert case.get("name") == HOSTILE and HOSTILE in case.find("failure").text
