"""The report in a real browser."""

from datetime import timedelta
from pathlib import Path

import pytest
from made_up import START, days, orders, save
from running import BOTH, DAILY, command, run

SCRIPT = "</script><script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"


def opened(browser, folder, width=1_280, height=720):
    page, problems = browser.new_page(viewport={"width": width, "height": height}), []
    page.on("pageerror", problems.append)
    page.on("console", lambda message: problems.append(message.text))
    page.on(
        "request", lambda request: request.url.startswith("file:") or problems.append(request.url)
    )
    page.goto(Path(folder, "report.html").as_uri())
    assert problems == []
    return page


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    assert command("demo", "--output", folder).status == 0
    return folder


@pytest.mark.parametrize(("width", "height"), [(1_280, 720), (375, 667)])
def test_the_first_screen_says_what_happened_and_when(browser, demo, width, height):
    page = opened(browser, demo, width, height)
    for text in ("On 8 February 2013, status = cancelled rose", "On 10 February 2013, it was back"):
        assert page.get_by_text(text).bounding_box()["y"] < height / 2
    assert page.locator("#scores rect.drift").first.bounding_box()["y"] < height
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_charts_and_cards_show_the_tables(browser, demo):
    page = opened(browser, demo)
    assert page.locator("#scores rect").count() == 27
    page.locator("#scores rect.drift").first.hover()
    assert page.inner_text("#readout").startswith("Fri 8 Feb 2013: a change, 930 rows")
    before, after = (bar.bounding_box()["width"] for bar in page.locator("#alarms .bar").all()[:2])
    assert after > 20 * before
    assert page.locator("#groups .card").count() == page.locator("#shares .band").count() > 4


def test_users_values_stay_text_and_each_stream_can_be_chosen(browser, tmp_path):
    rows = [
        row | {"shop": SCRIPT, "city": SCRIPT if i >= 120 else row["city"]}
        for i, row in enumerate(days("a", "a", "a", "a", rows=60))
    ]
    run(save(tmp_path / "rows.csv", rows), tmp_path / "out", *BOTH, "--key", "shop")
    page = opened(browser, tmp_path / "out")
    assert SCRIPT in page.inner_text("header")
    assert SCRIPT in page.inner_text("#alarms")
    assert page.evaluate("window.ran") is None
    page.select_option("#stream", index=1)
    assert "home → search" in page.inner_text("#groups")


def test_a_long_stream_gives_a_small_page_that_still_shows_its_alarms(browser, tmp_path):
    rows = [
        row | {"time": (START + timedelta(minutes=minute)).isoformat()}
        for minute in range(0, 3_000, 10)
        for row in orders(25, "ab" if minute < 2_000 else "cd", minute)
    ]
    results = run(save(tmp_path / "rows.csv", rows), tmp_path / "out", *DAILY[:3], "1m")
    (tmp_path / "out" / "report.html").unlink()
    assert command("report", tmp_path / "out").status == 0
    alarms = results.windows["alarm"].to_pylist()
    assert (len(alarms) > 2_900, alarms[2_000], any(alarms[200:2_000])) == (True, True, False)
    assert (tmp_path / "out" / "report.html").stat().st_size < 100_000
    assert opened(browser, tmp_path / "out").locator("#scores rect.drift").count() == sum(alarms)
