"""The app as people use it, in Chromium."""

import csv
import re
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.builders import add_video, analysis, tracklet
from tests.web.footage import MARKUP
from tests.web.serving import WATCH_FIRST_FRAME, serving
from vidkg.media import probe

PATIENCE_MS = 120_000
# The middle of what is green in the video, and of what is drawn over the same rows.
GREEN_AND_DRAWN = """() => [document.querySelector("video"), document.querySelector(".screen canvas")].map((source, isOverlay) => {
  const pen = new OffscreenCanvas(320, 180).getContext("2d");
  pen.drawImage(source, 0, 0, 320, 180);
  const row = pen.getImageData(0, 58, 320, 1).data;
  const marked = [...Array(320).keys()].filter((x) => isOverlay ? row[4 * x + 3] > 0 : row[4 * x + 1] > 180);
  return (marked[0] + marked.at(-1)) / 2;
})"""  # noqa: E501


@pytest.fixture
def page(browser):
    """It fails its test for a script's error, for markup that ran, and for leaving loopback."""
    expect.set_options(timeout=PATIENCE_MS)
    page, faults = browser.new_page(viewport={"width": 1200, "height": 800}), []
    page.set_default_timeout(PATIENCE_MS)
    page.on("pageerror", faults.append)
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    page.on(
        "request",
        lambda each: (
            "//127.0.0.1:" in each.url or each.url.startswith("data:") or faults.append(each.url)
        ),
    )
    yield page
    assert page.locator("img[src=x]").count() == 0
    page.close()
    assert faults == []


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def titles(page):
    return page.locator(".card strong")


def point(page, x, y):
    box = page.locator(".sketch").bounding_box()
    return box["x"] + x * box["width"], box["y"] + y * box["height"]


def total(page, name="in all"):
    return page.get_by_role("group", name=name, exact=True).locator("b")


def test_search_narrow_and_go_back(page, site):
    page.goto(site)
    page.get_by_role("combobox", name="Search").fill("white tru")
    page.get_by_role("option", name="white truck class").click()
    expect(titles(page)).to_have_text(["White truck"] * 2)
    expect(page.locator(".chip")).to_have_text(["colourwhite", "classtruck"])
    page.get_by_role("link", name="Remove truck").click()
    page.wait_for_url("**/?q=white")
    page.get_by_role("checkbox", name="gate").click()
    expect(titles(page)).to_have_count(1)
    page.reload()
    expect(page.get_by_role("checkbox", name="gate")).to_be_checked()
    page.go_back()
    expect(titles(page)).to_have_count(2)
    page.get_by_role("link", name="More like this").first.click()
    expect(page.locator(".chip")).to_have_text(["likethis one"])
    expect(titles(page).first).to_have_text("White truck")


def test_a_dropped_picture_becomes_a_search(page, site):
    page.goto(site)
    source = page.locator(".card img").first.get_attribute("src")
    page.evaluate(
        """async (source) => {
          const dataTransfer = new DataTransfer();
          dataTransfer.items.add(new File([await (await fetch(source)).blob()], "a.jpg"));
          dispatchEvent(new DragEvent("drop", { dataTransfer }));
        }""",
        source,
    )
    expect(page.locator(".chip")).to_have_text(["likeyour picture"])
    expect(page.locator(".total")).to_have_text(re.compile(r"\d results?"))


@pytest.mark.parametrize("camera", ["gate", MARKUP], ids=["as it is", "in pieces"])
def test_a_hit_plays_from_its_moment_with_boxes_in_step(page, site, camera):
    video = page.locator("video")
    page.goto(f"{site}/?{urlencode({'q': 'red car', 'camera': camera})}")
    page.evaluate(WATCH_FIRST_FRAME)
    titles(page).click()
    expect(page.get_by_role("region", name="Selection")).to_contain_text("Red car")
    expect(video).to_have_js_property("ended", True)
    assert 3 <= page.evaluate("firstFrame")["mediaTime"] < 9
    assert video.get_attribute("src").startswith("blob:") == (camera != "gate")

    page.get_by_label("Time", exact=True).fill("2.05")
    for frame, key in [(20, "."), (21, "."), (22, ","), (21, ".")]:  # it moves 6.4 px a frame
        expected_px = 320 * (0.1 + 0.02 * (frame - 10))
        for _ in range(PATIENCE_MS // 100):
            if (seen := page.evaluate(GREEN_AND_DRAWN)) == pytest.approx([expected_px] * 2, abs=2):
                break
            page.wait_for_timeout(100)
        assert seen == pytest.approx([expected_px] * 2, abs=2)
        page.keyboard.press(key)

    with page.expect_download() as saving:
        button(page, "Download clip").click()
    assert probe(saving.value.path()).duration_s == pytest.approx(7, abs=0.2)


def test_draw_a_line_and_read_the_count(page, own_site, library):
    page.goto(f"{own_site}/camera?name=gate")
    button(page, "Draw a line").click()
    page.mouse.move(*point(page, 0.5, 0.95))
    page.mouse.down()
    page.mouse.move(*point(page, 0.5, 0.1), steps=3)
    page.mouse.up()
    page.keyboard.type(f"{MARKUP}\n")
    expect(total(page)).to_have_text("3")
    expect(total(page, "right")).to_have_text("2")
    assert library.camera("gate").lines()[0].start == pytest.approx((0.5, 0.95), abs=0.005)
    with page.expect_download() as saving:
        page.get_by_role("link", name="CSV").click()
    with saving.value.path().open(encoding="utf-8-sig") as file:
        assert sum(int(row["count"]) for row in csv.DictReader(file)) == 3

    button(page, f"Edit {MARKUP}").click()
    page.mouse.move(*point(page, 0.5, 0.1))
    page.mouse.down()
    page.mouse.move(*point(page, 0.5, 0.7), steps=3)
    page.mouse.up()
    button(page, "Save and count").click()
    expect(total(page)).to_have_text("1")


def test_review_what_a_count_left_out_and_confirm_it(page, library):
    cars = (tracklet(1, 5, (x, 0.1), (x, 0.9), confidence=p) for x, p in [(0.2, 0.99), (0.7, 0.3)])
    add_video(library, analysis(*cars))
    library.camera().add_line("main road", (0, 0.6), (1, 0.6))
    with serving(library) as site:
        page.goto(f"{site}/?q=cars")
        expect(page.get_by_text("1 doubtful left out")).to_be_visible()
        page.goto(counts := f"{site}/camera?name=gate")
        expect(total(page)).to_have_text("1")
        page.get_by_role("link", name="Review").click()
        expect(titles(page)).to_have_text(["Doubtful car"])
        button(page, "Reject").click()
        expect(page.locator(".card")).to_contain_text("Rejected")
        button(page, "Undo").click()
        expect(button(page, "Confirm")).to_be_visible()
        page.get_by_role("link", name="Details").click()
        expect(page.locator(".note")).to_contain_text(re.compile(r"real object is \d+\s%"))
        expect(page.locator(".facts").first).to_contain_text(re.compile(r"class scorescar \d+\s%"))
        button(page, "Confirm").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("Car")
        page.goto(counts)
        expect(total(page)).to_have_text("2")


def test_counts_say_for_how_long_and_why_the_place_was_not_seen(page, library):
    covered = analysis(duration_s=60)
    covered.signals.contrast[20:40] = 0.003
    add_video(library, covered)
    library.camera().add_line("main road", (0, 0.6), (1, 0.6))
    with serving(library) as site:
        page.goto(f"{site}/camera?name=gate")
        note = page.get_by_role("region", name="Counts").locator(".note")
        expect(note).to_contain_text(re.compile(r"not seen for 20\ss \(the camera is covered"))


def test_draw_a_zone_and_calibrate(page, own_site, library):
    corners = [(0.3, 0.2), (0.7, 0.2), (0.7, 0.7), (0.3, 0.7)]
    page.goto(f"{own_site}/camera?name=gate")
    button(page, "Draw a zone").click()
    page.get_by_label("Kind").select_option(label="Carriageway")
    for corner in corners:
        page.mouse.click(*point(page, *corner))
    button(page, "Save and count").click()
    expect(total(page)).to_have_text("2")
    assert library.camera("gate").zones()[0].is_a("Carriageway")

    button(page, "Calibrate").click()
    for number, (x, y) in enumerate(corners, 1):
        page.mouse.click(*point(page, x, y))
        page.get_by_label(f"Point {number}, x").fill(f"{50 * x}")
        page.get_by_label(f"Point {number}, y").fill("0")
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("lie in a row")
    for number in (3, 4):
        page.get_by_label(f"Point {number}, y").fill("10")
    button(page, "Save").click()
    expect(page.get_by_text("Calibrated on 4 points")).to_be_visible()


def test_search_and_count_by_keyboard_alone(page, own_site):
    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    def tab_to(target):
        target.wait_for()
        for _ in range(60):
            if target.evaluate("(each) => each === document.activeElement"):
                break
            press("Tab")
        expect(target).to_be_focused()

    page.goto(own_site)
    expect(titles(page)).to_have_count(6)
    press("/", *"car", "Enter")
    expect(titles(page)).to_have_count(4)
    tab_to(page.locator(".card > a").first)
    press("ArrowRight")
    expect(page.locator(".card > a").nth(1)).to_be_focused()
    press("Enter")
    tab_to(page.locator(".heading a").first)
    press("Enter")
    tab_to(button(page, "Draw a line"))
    press("Enter")
    expect(page.get_by_role("application")).to_be_focused()
    press(*["Shift+ArrowUp"] * 4, "Enter", *["Shift+ArrowDown"] * 6, "Enter", "Enter")
    expect(total(page)).to_have_text("2")


def test_correct_an_object_and_undo_it(page, own_site, library):
    page.goto(f"{own_site}/?q=red+car&camera=gate")
    page.get_by_role("link", name="Details").click()
    button(page, "Relabel").click()
    page.get_by_label("Class").select_option(label="Bus")
    page.get_by_role("dialog").get_by_role("button", name="Relabel").click()
    expect(page.locator("h1")).to_contain_text("bus")
    assert library.search("bus").total == 1

    button(page, "Add a note").click()
    page.get_by_role("textbox", name="Note").fill(MARKUP)
    button(page, "Save").click()
    expect(page.locator(".facts").first).to_contain_text(MARKUP)

    button(page, "Reject").click()
    page.wait_for_url("**/play?**")
    assert library.search("bus").total == 0
    page.get_by_role("link", name="Teach").click()
    page.get_by_role("row", name="Reject object").get_by_role("button", name="Undo").click()
    expect(page.get_by_text("2 corrections")).to_be_visible()
    assert library.search("bus").total == 1


def test_marked_hits_train_an_event(page, own_site, library):
    page.goto(own_site)
    for index, relevance in enumerate(["negative", "positive"] * 3):
        page.locator(".card").nth(index).get_by_label(f"Mark as {relevance}").click()
    page.get_by_role("link", name="Teach from 6 examples").click()
    page.get_by_label("Its name").fill("green dash")
    page.get_by_label("Mark as related").first.click()
    button(page, "Train").click()
    expect(page.get_by_role("alert")).to_contain_text("at least 3")
    page.locator(".card:has([data-relevance=related][aria-pressed=true])").get_by_label(
        "Mark as positive"
    ).click()
    button(page, "Train").click()
    expect(page.locator(".note").filter(has_not_text="Training")).to_contain_text("Learned")
    (model,) = library.learning.models()
    assert [model.facts[each] for each in ("positive", "negative")] == [3, 3]
    button(page, "Train").click()
    expect(page.get_by_role("dialog")).to_contain_text("Replace “green dash”?")
    button(page, "Cancel").click()
    assert library.learning.models() == [model]


def test_another_view_is_not_offered_a_name_that_is_taken(page, own_site, library):
    turned = add_video(library, analysis(view=5, duration_s=2), "turned")
    library.camera("gate").add_line("line 1", (0, 0.5), (1, 0.5), video=turned)
    page.goto(f"{own_site}/camera?name=gate")
    button(page, "Draw a line").click()
    expect(page.get_by_label("Name")).to_have_value("line 2")
    for y in 0.9, 0.1:
        page.mouse.click(*point(page, 0.5, y))
    page.keyboard.type("line 1\n")
    expect(page.get_by_role("alert")).to_contain_text("name is taken")
    assert [line.start for line in library.camera("gate").lines()] == [(0, 0.5)]


def test_queries_the_ontology_and_the_api(page, site):
    page.goto(f"{site}/ontology")
    page.get_by_label("Find a term").fill("lorry")
    page.get_by_role("link", name="truck 2").click()
    expect(page.get_by_role("region", name="Term", exact=True)).to_contain_text("2 members")
    page.get_by_role("link", name="List in SPARQL").click()
    expect(page.locator("td img")).to_have_count(2)
    expect(page.locator("td img").first).not_to_have_js_property("naturalWidth", 0)
    page.locator("#videos").click()
    expect(page.get_by_role("cell", name=f"={MARKUP}.avi")).to_be_visible()
    page.get_by_label("Query", exact=True).fill("ASK { ?s a vk:Carr }")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("did you mean vk:Car?")

    page.get_by_role("link", name="API").click()
    page.get_by_text("/api/status").click()
    button(page, "Send").click()
    expect(page.locator("pre", has_text="200")).to_contain_text('"videos": 2')


def test_every_page_fits_a_phone(page, site, site_library):
    hit = site_library.search("car", order="time").hits[-1]
    page.set_viewport_size({"width": 360, "height": 700})
    named = (
        f"play?video={hit.video_id}",
        f"thing?iri={hit.iri}",
        f"camera?{urlencode({'name': MARKUP})}",
    )
    page.goto(site)
    for path in ("videos", "cameras", "teach", "query", "ontology", "docs", *named, ""):
        page.evaluate("(path) => import('/static/api.js').then(({ go }) => go(`/${path}`))", path)
        expect(page.locator("body")).not_to_have_class("loading")
        expect(page.locator("h1")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), path


def test_a_video_appears_without_a_restart_and_its_missing_source_is_named(page, library):
    library.folder.create()
    with serving(library) as url:
        page.goto(url)
        expect(page.get_by_text("No footage yet")).to_be_visible()
        expect(page.locator("#status")).to_contain_text("0 videos")
        add_video(library, analysis(tracklet(1, 4, (0.1, 0.5), (0.9, 0.5))))
        titles(page).click()
        expect(page.get_by_role("alert")).to_contain_text("a.mp4 is missing")
        expect(page.get_by_role("region", name="In view")).to_contain_text("Car")
    expect(page.locator("#status")).to_have_text("Not connected")
