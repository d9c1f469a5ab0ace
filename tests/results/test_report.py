"""The report, in a real browser."""

import os
import shutil

import pyarrow as pa
import pytest
from playwright.sync_api import expect, sync_playwright

import sqlguha
from tests.procedures.test_family import example
from tests.results.test_words import BLANKS, half_failing, women_aged_18_to_40
from tests.support.helpers import ROOT, simple_task

CHROMIUM = shutil.which("chromium")
pytestmark = [
    pytest.mark.browser,
    pytest.mark.skipif(not (CHROMIUM or os.environ.get("CI")), reason="needs chromium"),
]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a run's report. No test may cause an error, a dialog or a request."""
    page = browser.new_page()
    file = tmp_path / "report.html"
    faults = []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
    page.on("request", lambda request: request.url != file.as_uri() and faults.append(request.url))

    def open_report(run, **options):
        run.report(file, **options)
        page.goto(file.as_uri())
        return page

    yield open_report
    page.close()
    assert faults == []


def column(page, number):
    return page.locator(f"#rules tbody td:nth-child({number})").all_inner_texts()


def test_filter_sort_and_open_a_rule(opened):
    run = sqlguha.mine(ROOT / "examples/loans.toml")
    page = opened(run)
    rules = run.to_pandas()
    expect(page.locator("#plot canvas")).to_be_visible()
    expect(page.locator("#count")).to_have_text(f"Showing 25 of {len(run)} that match.")
    page.get_by_label("Uses").select_option("Salary")
    page.get_by_label("Minimum confidence").fill("75")
    matching = rules[rules.rule.str.contains("Salary") & (rules.confidence >= 0.75)]
    expect(page.locator("#count")).to_contain_text(f"of {len(matching)} that")
    sizes = matching.a + matching.b
    for ascending in False, True:
        page.get_by_role("button", name="Rows").click()
        assert column(page, 3) == [f"{n:,}" for n in sizes.sort_values(ascending=ascending)[:25]]
    page.locator("#rules tbody tr").first.click()
    expect(page.locator("#words")).to_contain_text(f" of {sizes.min()})")
    expect(page.locator("#picture svg")).to_contain_text(str(matching.a[sizes.idxmin()]))


def test_a_script_in_a_category_stays_text(opened):
    nasty = "</script><script>alert(1)</script><img src=x onerror=alert(2)><!--"
    data = pa.table({nasty: [nasty, "b"] * 5, "y": ["u", "v"] * 5})
    page = opened(sqlguha.mine(simple_task(nasty, "y"), source=data))
    assert f"{nasty} is {nasty}" in column(page, 1)
    page = opened(sqlguha.mine({"procedure": "cf", "histogram": {"attribute": nasty}}, source=data))
    expect(page.locator("#picture svg")).to_contain_text("</script>")


@pytest.mark.parametrize("procedure", ["sd4ft", "uic", "sdkl"])
def test_other_pictures_are_drawn(opened, procedure):
    page = opened(sqlguha.mine(example(procedure)))
    expect(page.locator("#picture svg .mark-rect path").first).to_be_attached()


def test_it_says_when_it_shows_only_a_part_and_copes_with_none(opened):
    run = sqlguha.mine(ROOT / "examples/loans.toml")
    expect(opened(run, limit=7).locator("#partial")).to_contain_text(f"only 7 of the {len(run)}")
    expect(opened(run, where="false").locator("#count")).to_contain_text("0 of 0")


def test_rules_that_failed_their_holdout_are_marked(opened):
    _, run = half_failing()
    page = opened(run)
    confirmed = run.rules().df().confirmed[:25]
    assert column(page, 7) == ["held" if held else "failed" for held in confirmed]
    page.locator("#rules tbody tr.failed").first.click()
    expect(page.locator("#its-chance.warning")).to_contain_text("Failed its holdout")
    expect(page.locator("#plot canvas")).to_be_visible()


def test_a_worst_case_stands_beside_the_observed_figure(opened):
    page = opened(sqlguha.mine(women_aged_18_to_40("secured"), source=BLANKS))
    headings = page.locator("#rules th").all_inner_texts()
    cells = dict(zip(headings, page.locator("#rules td").all_inner_texts(), strict=True))
    assert cells["Rows"] == "152"
    assert cells["Confidence"] == "77.0%"
    assert cells["Worst-case confidence"] == "69.2%"
    expect(page.locator("#picture svg")).to_contain_text("worst case: rows that meet")
