"""What people do with the page of a report, each as the steps that they take in a browser."""

import itertools

import numpy as np
import pytest
from reports.made_up import details, finding, large_run, passing, run_of, wrong, wrong_at

from shaderblame.model import Result, Verdict
from shaderblame.model.compare import ExpectedTensor, Tolerance
from shaderblame.model.findings import FindingKind
from shaderblame.model.fuzzing import FuzzRecord, GivenUp
from shaderblame.model.since import Change, ChangeKind, SinceRecord
from shaderblame.reports.bundle import write_bundle


@pytest.fixture
def report(open_page, tmp_path):
    def report(results, all_details=(), fragment="", **fields):
        write_bundle(tmp_path, run_of(results, [each.finding for each in all_details], **fields), all_details)
        return open_page(tmp_path, fragment)

    return report


def mixed_findings():
    return [
        details(finding("a", ["a"], title="[HLSL] Wrong in Clang")),
        details(finding("b", ["b"], title="[HLSL] Wrong in DXC", compiler="dxc")),
        details(finding("c", ["c"], title="[HLSL] A crash", kind=FindingKind.COMPILER_CRASH, stage="sroa")),
        details(finding("d", ["d"], title="[HLSL] Undecided", kind=FindingKind.DISAGREEMENT, compiler=None)),
    ]


def failures(*tests):
    return [wrong(test, wrong_at([1], 4)) for test in tests]


def titles(page):
    return page.locator("#findings li:visible .title").all_text_contents()


def test_findings_are_filtered_by_kind_compiler_and_stage_and_the_address_keeps_that(report):
    page = report(failures(*"abcd"), mixed_findings())
    assert page.text_content("h1") == "2 findings in clang-23, 1 in the baseline, 1 disagreement"
    assert "miscompile" in page.text_content("#finding-a .marks")
    page.select_option("[name=kind]", "miscompile")
    assert titles(page) == ["Wrong in Clang", "Wrong in DXC"]
    page.select_option("[name=against]", "clang-23")
    page.reload()
    assert titles(page) == ["Wrong in Clang"] and page.text_content("#findings-shown") == "1 of 4 findings"
    page.goto(page.url.partition("#")[0] + "#stage=sroa")
    assert titles(page) == ["A crash"]


def test_a_cause_has_its_title_and_says_whose_bug_it_is(report):
    page = report(failures(*"abcd"), mixed_findings())
    causes = ["1. Wrong in Clang", "2. (in dxc) Wrong in DXC", "3. A crash", "4. (disagreement) Undecided"]
    assert page.locator("#matrix .why").all_text_contents() == causes
    assert page.locator("[name=tests] option").all_text_contents()[1:] == [f"{cause} (1)" for cause in causes]


def test_only_elements_out_of_tolerance_are_marked_and_they_are_in_view(report):
    expected = np.arange(5000, dtype=np.float32)
    actual = expected + np.float32(0.001)
    actual[14] = -1
    check = ExpectedTensor("Out", expected, Tolerance(absolute=0.01))
    page = report([wrong("close", *check.mismatches({"Out": actual.tobytes()}))], fragment="#test=close")
    assert page.locator(".detail td.bad").all_text_contents() == ["-1"]
    assert page.locator(".detail td.good").all_text_contents() == ["14"]


def test_back_from_a_cause_returns_to_the_same_row_with_the_focus(open_page, tmp_path):
    all_details, run = large_run(findings=20, tests=300)
    write_bundle(tmp_path, run, all_details)
    page = open_page(tmp_path, "#verdict=failing")
    page.click("#more")
    page.click("#test-150 .why a")
    assert page.locator("#findings .head:focus").count()
    page.go_back()
    assert page.locator("#test-150 .why a:focus").count()
    assert 0 <= page.locator("#test-150").bounding_box()["y"] < page.viewport_size["height"]


def test_a_finding_shows_its_tests_texture_though_its_reproducer_has_none(report):
    texture = wrong("a", wrong_at(slice(300, 420), 768, image=(16, 16, 3)))
    page = report([texture], [details(finding("a", ["a"]))], "#finding=a")
    assert page.eval_on_selector_all("#finding-a img", "all => all.map(i => i.naturalWidth)") == [16] * 3


@pytest.mark.parametrize("all_details", [[], mixed_findings()])
def test_a_link_to_a_finding_that_is_not_there_says_so(report, all_details):
    page = report(failures(*"abcd"), all_details, "#finding=0badc0de")
    assert "no finding 0badc0de" in page.text_content("#absent") and page.is_visible("#absent")
    assert 0 <= page.locator("#absent").bounding_box()["y"] < page.viewport_size["height"]


def test_an_issue_can_be_copied_with_no_clipboard_api(report, tmp_path):
    page = report(failures("a"), [details(finding("a", ["a"]))], "#finding=a")
    issue = next(tmp_path.glob("findings/*/issue.md")).read_text(encoding="utf-8")
    page.evaluate("window.real = navigator.clipboard; Object.defineProperty(navigator, 'clipboard', {}); 0")
    page.get_by_role("button", name="Copy issue").click()
    page.get_by_role("button", name="Copied").wait_for()
    assert page.evaluate("real.readText()").replace("\r\n", "\n") == issue
    page.evaluate("document.execCommand = () => false; 0")
    page.click(".actions .primary")
    assert page.input_value("textarea:focus") == issue


def test_each_finding_of_the_fuzzing_chart_can_be_picked(report):
    ids = [f"id{number}" for number in range(63)]
    all_details = [details(finding(id, [id], found_after=5.0)) for id in ids]
    given_up = GivenUp(
        features=["switch", "loop"], findings=["id7"], device="reference", programs="long", after=5, share=0.5
    )
    page = report(failures(*ids), all_details, fuzz=FuzzRecord(600, 9000, [], 1, 2, given_up=[given_up]))
    boxes = [marker.bounding_box() for marker in page.locator(".marker").all()]
    assert len(boxes) == 63 and all(b["y"] + b["height"] <= a["y"] for a, b in itertools.pairwise(boxes))
    page.locator(".marker").nth(30).click()
    assert page.is_visible("#finding-id30 .body")
    assert "switch + loop" in page.text_content("#fuzzing dt")
    assert "50% of the long programs" in page.text_content("#fuzzing dd")
    assert "vector comparison" in page.text_content("#fuzzing dd a")


def test_known_bugs_show_their_note_and_come_last(report):
    known = details(
        finding("a", ["a"], title="Old", known=True, note="Under review", url="https://example.com/1")
    )
    page = report(failures("a", "b"), [known, details(finding("b", ["b"], title="New"))], "#finding=a")
    assert titles(page) == ["New", "Old"] and "Under review" in page.text_content(
        "#finding-a .facts >> nth=-1"
    )


def test_two_devices_have_a_column_each_and_expected_and_flaky_failures_are_told_apart(report):
    page = report(
        [
            *failures("one device"),
            passing("one device", "lavapipe"),
            Result("expected", "clang-23", "reference", Verdict.WRONG, expected_failure=True),
            Result("unsteady", "clang-23", "lavapipe", Verdict.FLAKY),
            Result(
                "open",
                "clang-23",
                "reference",
                Verdict.INCONCLUSIVE,
                detail="the order is open",
                compared=0.25,
            ),
        ]
    )
    cells = [row.locator(".result").all_text_contents() for row in page.locator("tr.test").all()]
    assert cells == [["wrong1", "pass"], ["wrong (XFAIL)", ""], ["", "flaky"], ["inconclusive", ""]]
    assert page.locator("td.result .odd").all_text_contents() == ["flaky", "inconclusive"]
    assert page.locator("td.compared").all_text_contents() == ["", "", "", "25%"]
    page.select_option("[name=device]", "lavapipe")
    assert page.locator("#matrix .name").all_text_contents() == ["one device", "unsteady"]


def test_a_run_with_no_findings_says_so_and_lists_what_was_fixed(report):
    fixed = Change("a", "reference", ChangeKind.FIXED, Verdict.WRONG, Verdict.PASS)
    page = report([passing("a")], since=SinceRecord("clang-22", "clang 22", "0", [fixed]))
    assert page.text_content("h1") == "No findings in clang-23 since clang-22" and page.is_hidden("#findings")
    assert "Fixed since clang-22 (1)" in page.text_content("#notices")
