"""Hostile names and messages, in a real browser, in Markdown and in XML."""

import shutil
import xml.etree.ElementTree as xml

import pytest
from markdown_it import MarkdownIt

from shaderblame.formats.results import CompilerRecord, DeviceRecord, SuiteRecord, TriageFile
from shaderblame.model import Mismatch, Result, Verdict
from shaderblame.model.findings import (
    Finding,
    FindingDetails,
    FindingKind,
    Reproducer,
    Unblamed,
)
from shaderblame.reports.bundle import write_bundle
from shaderblame.reports.junit import write_junit
from shaderblame.reports.known import Known
from shaderblame.triage.titles import title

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


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    kind = FindingKind.MISCOMPILE
    finding = Finding(
        kind=kind,
        title=title(kind, [[HOSTILE]], [HOSTILE]),
        shaders=[HOSTILE],
        tests=[HOSTILE],
        devices=[HOSTILE],
        passes_on=[],
        stage=HOSTILE,
        signature=HOSTILE,
        compilers={"clang": Verdict.WRONG},
    )
    results = [
        WRONG,
        *(
            Result(f"T#{n}", "clang", device, Verdict.PASS)
            for n in range(25_000)
            for device in (HOSTILE, "b")
        ),
    ]
    run = TriageFile(
        suite=SuiteRecord((HOSTILE,), 0, len(results), ""),
        compilers=[CompilerRecord("clang", HOSTILE, "")],
        devices=[DeviceRecord(HOSTILE, HOSTILE)],
        results=results,
        findings=[finding],
        unblamed=[Unblamed(HOSTILE, HOSTILE, MESSAGE)],
    )
    ir = {
        name: f"define void @main() {{\n{line}\n}}"
        for name, line in (("before.ll", "ret"), ("after.ll", HOSTILE))
    }
    reproducer = Reproducer(MESSAGE, MESSAGE, WRONG, [HOSTILE], True)
    folder = tmp_path_factory.mktemp("out")
    write_bundle(
        folder,
        run,
        [FindingDetails(finding, {HOSTILE: HOSTILE}, HOSTILE, MESSAGE, "Evidence.", reproducer, ir)],
    )
    return folder


@pytest.fixture
def page(out):
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("no Chromium on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_context(permissions=["clipboard-read", "clipboard-write"]).new_page()
        troubles = []
        page.on("pageerror", troubles.append)
        page.on("request", lambda request: request.url.endswith("index.html") or troubles.append(request.url))
        page.goto((out / "index.html").as_uri())
        yield page
        assert not troubles and page.evaluate("window.owned") is None and not page.locator("img").count()


def test_the_page_shows_filters_and_copies(page, out):
    rows = page.locator("#matrix tbody tr")
    assert rows.count() == 1 and rows.locator("td").first.text_content() == HOSTILE
    rows.locator("button").click()
    assert (
        HOSTILE in page.locator("tr.detail pre").text_content() and page.locator("tr.detail canvas").count()
    )
    assert HOSTILE in page.locator("article .added").last.text_content()

    page.select_option("#by-verdict", "pass")
    assert page.text_content("#shown") == "25,000 of 25,001 tests" and rows.count() == 200
    page.fill("#by-name", "t#2499")
    page.select_option("#by-device", "b")
    assert rows.count() == 11 and page.locator("#matrix th").all_text_contents() == ["Test", "clang on b"]

    page.click("button.copy")
    page.wait_for_selector("text=Copied")
    issue = (out / "findings/01-miscompile/issue.md").read_text(encoding="utf-8")
    assert page.evaluate("navigator.clipboard.readText()") == issue


def test_the_issue_gains_no_markup(out):
    html = MarkdownIt().render((out / "findings/01-miscompile/issue.md").read_text(encoding="utf-8"))
    assert html.count("<h1>") == 1 and not any(
        markup in html for markup in ("<img", "</script", "<a ", "<!--")
    )


def test_junit_is_well_formed(tmp_path):
    write_junit(tmp_path / "junit.xml", [WRONG], Known())
    (case,) = xml.parse(tmp_path / "junit.xml").iter("testcase")
    assert case.get("name") == HOSTILE and HOSTILE in case.find("failure").text
