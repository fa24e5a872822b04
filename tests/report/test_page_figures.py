"""The figures on the page, in headless Chromium."""

import io

import numpy as np
import pytest
from matplotlib.image import imread

from hdherit.api.results import FIGURE_NAMES
from tests.report.browser import LAPTOP, PHONE, Keys, written
from tests.report.tables import gene, saved, whole_genome
from tests.support import succeed

BLUE = (0, 0x72 / 255, 0xB2 / 255)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Only one gene is significant, so only its point is blue. Its row is on the last page."""
    rows = [row | {"r2_realized": 0.6 + row["r2_realized"] / 3, "q_value": 1.0} for row in whole_genome(60)]
    span = {"gene_start": 90_000_000, "gene_end": 90_010_000}
    rows[0] = gene("untested", status="mostly_tied", r2_realized=0.2)
    rows[30] = gene("ILMN_1", 0.3, chrom="chr7", gene_name="NOC2L", **span)
    return written(saved(rows, tmp_path_factory.mktemp("figures") / "h2.parquet"))


def blue_point(page):
    """Where the screen shows it, below the legend."""
    page.each("#genome img", "node.scrollIntoView({block: 'center'})")
    box = page.box("#genome img")
    screen = imread(io.BytesIO(page.driver.get_screenshot_as_png()))[..., :3]
    top, bottom = int(box["top"] + box["height"] / 4), int(box["bottom"])
    y, x = np.nonzero(np.abs(screen[top:bottom] - BLUE).max(axis=2) < 0.1)
    assert np.ptp(x) < 10
    return {"x": x.mean() + 0.5, "y": top + y.mean() + 0.5}


def assert_at_the_row(page):
    assert page.each("tr[aria-current] td:first-child") == ["ILMN_1"]
    assert 0 < page.box("tr[aria-current]")["top"] < 800


def test_a_mouse_names_a_point_and_a_click_leads_to_its_row_and_keeps_a_pasted_list(visit, report):
    page = visit(report)
    page.search("G12 G13")
    point = blue_point(page)
    page.driver.execute_cdp_cmd("Input.dispatchMouseEvent", {"type": "mouseMoved", **point})
    assert page.find("#point-label").text.startswith("NOC2L · ILMN_1\nr² 0.300")
    ring = page.box("#point-ring")
    centre = {"x": ring["left"] + ring["width"] / 2, "y": ring["top"] + ring["height"] / 2}
    assert centre == pytest.approx(point, abs=1.5)
    for kind in ("mousePressed", "mouseReleased"):
        page.driver.execute_cdp_cmd(
            "Input.dispatchMouseEvent", {"type": kind, "button": "left", "clickCount": 1, **point}
        )
    assert_at_the_row(page)
    assert page.find("#search").get_attribute("value") == "G12 G13"
    assert page.find("#filtered").text.startswith("NOC2L is shown first")
    assert (
        sorted(row["gene_id"] for row in page.downloaded_rows()) == sorted(page.genes()[1:]) == ["G12", "G13"]
    )
    assert page.search("G12") == ["G12"]


def test_the_keyboard_reaches_every_point_and_its_row(visit, report):
    def names(key, times):
        return [(page.press(key), page.find("#point-label").text.split()[0])[1] for _ in range(times)]

    page = visit(report)
    largest = page.genes()[:3]
    page.each("nav a:last-child", "node.focus()")
    assert names(Keys.TAB, 1) + names(Keys.DOWN, 2) == largest
    start = page.box("#point-ring")["left"]
    assert names(Keys.RIGHT, 1) != largest[2:]
    assert page.box("#point-ring")["left"] > start
    assert names(Keys.LEFT, 1) == largest[2:]
    page.press(Keys.DOWN * 60, Keys.ENTER)
    assert_at_the_row(page)


def test_a_tap_names_a_point_and_its_name_leads_to_the_row(visit, report):
    def tap(point):
        for kind, points in (("touchStart", [point]), ("touchEnd", [])):
            page.driver.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    page = visit(report, PHONE)
    tap(blue_point(page))
    page.wait_for(lambda: page.find("#point-label").text)
    assert page.find("#point-label").text.startswith("NOC2L")
    assert page.each("tr[aria-current]") == []
    label = page.box("#point-label")
    tap({"x": label["left"] + 10, "y": label["top"] + 10})
    page.wait_for(lambda: page.each("tr[aria-current]"))
    assert_at_the_row(page)


@pytest.mark.parametrize("width", [PHONE, 700, 880, LAPTOP])
def test_labels_can_be_read_at_any_width(visit, report, width):
    page = visit(report, width)
    assert page.each("html", "node.scrollWidth")[0] <= width
    for name in FIGURE_NAMES:
        assert page.smallest_text(name) >= 10, name


def test_each_figure_is_saved_alone_as_the_command_line_saves_it(visit, report, tmp_path):
    page = visit(report, PHONE)
    assert page.each("figure", "node.id") == list(FIGURE_NAMES)
    options = [word for name in FIGURE_NAMES for word in ("--save", name, tmp_path / f"{name}.svg")]
    succeed("report", report.with_name("h2.parquet"), *options)
    for name in FIGURE_NAMES:
        from_page = page.download(f"#{name} .save button", f"h2.{name}.svg")
        assert from_page.read_bytes() == (tmp_path / f"{name}.svg").read_bytes()
    pixels = imread(page.download("#genome .save button + button", "h2.genome.png"))
    assert pixels.shape[1] == 9 * 300
    assert (np.abs(pixels[..., :3] - BLUE).max(axis=2) < 0.01).any()
