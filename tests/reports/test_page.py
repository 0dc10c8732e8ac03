"""The page of 50 findings and 10,000 tests, in a real browser, and without its folder."""

import shutil
from pathlib import Path

import pytest
from reports.made_up import large_run

from shaderblame.reports.bundle import write_bundle

THIRD = "#finding-id00000003"


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    whole, alone = tmp_path_factory.mktemp("whole"), tmp_path_factory.mktemp("alone")
    all_details, run = large_run()
    write_bundle(whole, run, all_details)
    shutil.copy(whole / "index.html", alone)
    return whole, alone


@pytest.fixture
def visit(open_page, folders):
    return lambda fragment="": open_page(folders[1], fragment)


def names(page):
    return page.locator("#matrix .name").all_text_contents()


def focused(page):
    return page.evaluate("document.activeElement.textContent")


def in_view(page, selector):
    return 0 <= page.locator(selector).bounding_box()["y"] < page.viewport_size["height"]


def test_it_opens_with_a_dated_overview_and_a_line_for_each_bug_new_ones_first(visit):
    page = visit()
    assert "March 2026" in page.text_content("#date")
    assert page.text_content("h1") == "50 findings in clang-23; 1 shader to port16 new"
    lines = page.locator("#findings li")
    assert (
        page.locator("#findings .marks > :first-child").all_text_contents() == ["new"] * 16 + ["known"] * 34
    )
    assert "gives -1 for true" in lines.first.text_content()
    assert "expected 1, 1, 0, 0, got -1, -1, 0, 0" in lines.first.text_content()
    assert lines.first.bounding_box()["height"] < 70 and in_view(page, THIRD)


def test_a_failing_test_links_to_its_finding_or_says_why_it_blames_nobody(visit):
    page = visit("#name=overflows")
    assert page.text_content("#matrix .why") == "Not blamed: the shader overflows an int"
    page.fill("[name=name]", "Bug47#46")
    page.click("#matrix .why a")
    assert in_view(page, "#finding-id00000047 .body") and focused(page).startswith("47")


def test_a_link_and_the_back_button_give_the_same_view(visit):
    page = visit()
    page.click(f"{THIRD} .head")
    to_finding = page.url
    page.select_option("[name=verdict]", "compiler-crash")
    page.locator("[name=name]").press_sequentially("bug5#")
    crashes = names(page)
    assert len(crashes) == 5
    other = visit(page.url[page.url.index("#") :])
    assert names(other) == crashes and in_view(other, "#matrix")

    page.go_back()
    assert page.input_value("[name=name]") == "" and page.text_content("#shown") == "275 of 10,000 tests"
    page.go_back()
    assert page.input_value("[name=verdict]") == "" and page.text_content("#shown").startswith("10,000")
    other.goto(to_finding)
    assert in_view(other, f"{THIRD} .body") and other.input_value("[name=name]") == ""
    page.go_back()
    assert page.is_hidden(f"{THIRD} .body")


def test_show_tests_drops_the_other_filters(visit):
    page = visit("#name=gemm&verdict=pass&device=lavapipe&finding=id00000003")
    page.click(f"{THIRD} >> text=Show 3 tests")
    assert names(page) == [f"OperatorTests::Bug3#{k}" for k in range(3)] and in_view(page, "#matrix")


def test_the_filter_finds_shaders_passing_tests_and_spaces(visit):
    page = visit()
    for typed, test in {
        "uneven_shader": "uneven",
        "Gemm#4321": "OperatorTests::Gemm#4321",
        " gemm 4321 ": "OperatorTests::Gemm#4321",
        "my folder/no": "my folder/no checks.test",
    }.items():
        page.fill("[name=name]", typed)
        assert names(page) == [test]


def test_errors_are_drawn_where_they_lie(visit):
    page = visit("#name=uneven&test=uneven")  # element 299 of 300, in the last slice of 256
    strip, mark = (page.locator(f".detail {part}").bounding_box() for part in (".strip", "rect"))
    assert (mark["x"] - strip["x"]) / strip["width"] * 300 == pytest.approx(298, abs=0.3)
    assert page.text_content(".detail figcaption") == "1 of 300 elements wrong, within 298\u2013299"
    assert page.text_content(".detail td.good") == "299"


def test_copying_answers_each_time(visit, folders):
    page = visit("#finding=id00000003")
    issue = (folders[0] / "findings/03-miscompile/issue.md").read_text(encoding="utf-8")
    for _ in range(2):
        page.evaluate("navigator.clipboard.writeText('')")
        page.get_by_role("button", name="Copy issue").click()
        page.get_by_role("button", name="Copied").wait_for()
        assert page.evaluate("navigator.clipboard.readText()").replace("\r\n", "\n") == issue


def test_the_focus_stays_with_what_the_keyboard_opened(visit):
    page = visit()
    for opener in (f"{THIRD} .head", "#test-2 .head"):
        page.focus(opener)
        for state in ("true", "false", "true"):
            page.keyboard.press("Enter")
            assert page.locator(f"{opener}:focus").get_attribute("aria-expanded") == state
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.locator("#finding-id00000002 .head:focus").count()
    page.press("#more", "Enter")
    assert focused(page) == names(page)[100]


def test_files_can_be_saved_without_the_folder(visit, folders):
    page = visit("#finding=id00000003")
    for name in ("issue.md", "reproducer.test", "regression.hlsl"):
        with page.expect_download() as download:
            page.get_by_role("link", name=name).click()
        assert download.value.suggested_filename == name
        assert (
            Path(download.value.path()).read_bytes()
            == (folders[0] / "findings/03-miscompile" / name).read_bytes()
        )


def test_code_textures_fuzzing_porting_and_coverage_are_shown(visit):
    page = visit("#finding=id00000006")
    assert page.text_content(".numbered .guilty").strip().startswith("Out[i] =")
    assert "sext" in page.text_content("details .guilty") and page.locator(".numbered .type").count()
    assert page.eval_on_selector_all("img", "all => all.map(i => [i.alt, i.naturalWidth])") == [
        [name, 16] for name in ("expected", "actual", "difference")
    ]
    assert "Use select." in page.text_content("#porting") and "old.hlsl:12" in page.text_content("#porting")
    assert page.locator(".marker").count() == 50
    page.locator(".marker").last.click()
    assert in_view(page, "#finding-id00000050 .body")
    page.locator("#notices a").first.click()
    assert names(page) == ["my folder/no checks.test"] and page.text_content("td.why") == "Checks nothing"
    page.locator("#notices a").last.click()
    assert names(page) == ["blur.hlsl:main"] and page.text_content("td.coverage") == "60%"


def test_it_fits_narrow_and_wide_screens_in_light_and_dark(visit):
    page, papers = visit("#finding=id00000006&finding=id00000005&test=OperatorTests::Bug1%230"), set()
    for width, scheme in ((340, "light"), (920, "dark"), (1600, "dark")):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        papers.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(papers) == 2
