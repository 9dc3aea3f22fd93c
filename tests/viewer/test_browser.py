"""`adjudge view` and the HTML report, in Chromium."""

import os
import shutil
import subprocess
import sys
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect, sync_playwright
from sample_runs import (
    INVENTED,
    MARKUP,
    POLICY,
    plain,
    refund_case,
    result,
    run_of,
    save,
    scored,
    varied,
)

from adjudge import evaluate
from adjudge.metrics import ToolCorrectnessMetric
from adjudge.store import Mark, marks
from adjudge.test_case import LLMTestCase

QUIET = ("background-networking", "component-update", "sync", "quic")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="There is no `chromium` on PATH.")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    arguments = ["--no-first-run", *(f"--disable-{name}" for name in QUIET)]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=arguments)


@pytest.fixture(scope="module")
def viewer(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    command = [sys.executable, "-m", "adjudge", "view", "--port", "0"]
    environment = {**os.environ, "ADJUDGE_HOME": str(home)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield home, process.stdout.readline().split()[4].rstrip("/")
        finally:
            process.terminate()


@pytest.fixture
def url(viewer, monkeypatch):
    home, url = viewer
    monkeypatch.setenv("ADJUDGE_HOME", str(home))
    return url


@pytest.fixture
def page(browser, url):
    with browser.new_context(base_url=url) as context:
        yield context.new_page()


def press(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def test_a_person_finds_a_case_and_marks_it_from_the_keyboard(page):
    run = save(run_of(varied(), 1))
    page.goto("/")
    page.locator(f"td a[href$='{run.run_id}']").click()
    page.wait_for_load_state()
    page.keyboard.type("/a bicycle quick")  # Typing `q` here must not open the queue.
    press(page, "Enter")
    expect(page.get_by_text("No cases match")).to_be_visible()
    page.get_by_label("Search").fill("")
    press(page, "Enter")
    with page.expect_navigation():
        page.get_by_label("Outcome").get_by_text("Failed").click()
    expect(page.locator("tbody tr")).to_have_count(2)
    with page.expect_navigation():
        page.get_by_text("repair", exact=True).click()
    press(page, "r")
    press(page, "j")
    expect(page.locator("mark.bad")).to_have_text(INVENTED)
    expect(page.locator("mark.quoted").first).to_have_text(POLICY)
    sentence, finding = (page.locator(name).bounding_box() for name in ("mark.bad", ".finding"))
    assert finding["x"] > sentence["x"] and abs(finding["y"] - sentence["y"]) < 20
    press(page, "w")
    expect(page.locator("[aria-pressed=true]")).to_contain_text("Wrong")
    assert marks(run.run_id) == [Mark(0, False, False), Mark(2, True, False)]
    press(page, "u")
    assert marks(run.run_id) == [Mark(2, True, False)]


def test_the_random_queue_works_from_the_keyboard(page):
    run = save(run_of(plain([1] * 9), 2))
    page.goto(f"/runs/{run.run_id}")
    for key in "qrruw":
        press(page, key)
    expect(page.get_by_text("2 of 9 marked")).to_be_visible()
    assert sorted((m.good, m.random) for m in marks(run.run_id)) == [(False, True), (True, True)]


@pytest.mark.parametrize("width", [390, 1280])
def test_three_clicks_on_one_spot_give_three_equal_answers(page, width):
    results = plain([1] * 3)
    results[1].test_case.actual_output = "A page that scrolls.\n" * 200
    run = save(run_of(results, 7 + (width > 400)))
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(f"/runs/{run.run_id}/queue")
    places = button_places(page)
    for _ in range(3):
        with page.expect_navigation():
            page.mouse.click(places[0]["x"] + 10, places[0]["y"] + 10)
        expect(page.get_by_role("status")).to_contain_text("Last answer: Right, for “Question")
        assert button_places(page) == places
    assert [mark.good for mark in marks(run.run_id)] == [True] * 3


def button_places(page):
    return [one.bounding_box() for one in page.locator(".sticky :is(button, .button)").all()]


@pytest.mark.parametrize("width", [390, 1280])
def test_the_buttons_on_a_case_page_never_move(page, width):
    results = plain([0, 0])
    results[1] = replace(results[1], name="a long name " * 30)
    run = save(run_of(results, 9 + (width > 400)))
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(f"/runs/{run.run_id}/cases/0")
    places = button_places(page)
    for key in "rjwu":
        press(page, key)
        assert button_places(page) == places


def test_neither_a_stale_tab_nor_a_double_click_changes_an_unseen_case(page):
    run = save(run_of(plain([1] * 5), 11))
    page.goto(f"/runs/{run.run_id}/queue")
    for key in "uw":
        press(page, "r")
        other = page.context.new_page()
        other.goto(page.url)
        press(other, "w")
        before = marks(run.run_id)
        press(page, key)
        expect(page.get_by_role("alert")).to_contain_text("Nothing was changed")
        assert marks(run.run_id) == before
    page.get_by_role("button", name="Right").hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    press(page, "u")
    assert len(marks(run.run_id)) == 3


def test_filters_work_by_arrow_keys_and_agree_with_the_list_after_back(page):
    run = save(run_of(varied(), 12))
    page.goto(f"/runs/{run.run_id}")
    page.get_by_label("Outcome").get_by_role("link", name="All 4").focus()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowDown")
    expect(page.locator(":focus")).to_have_text("Failed 2")
    press(page, "Enter")
    page.get_by_label("Search").fill("helmet")
    press(page, "Enter")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.go_back()
    expect(page.get_by_label("Search")).to_have_value("")
    page.go_back()
    expect(page.get_by_label("Outcome").locator("[aria-current]")).to_have_text("All 4")
    page.locator(".menu summary").first.focus()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowDown")
    expect(page.locator(":focus")).to_have_text("Faithfulness 3")
    for first in ("repair", "order"):
        with page.expect_navigation():
            page.locator("th", has_text="Tone").get_by_role("link").click()
        expect(page.locator("tbody .name-line").first).to_have_text(first)


def test_ticks_last_from_page_to_page_and_unpaired_cases_can_be_opened(page):
    results = [result(n, LLMTestCase(f"Question {n}?", "Yes."), scored(1)) for n in range(4)]
    old = save(run_of(results[:3], 13, identifier="old"))
    new = save(run_of(results[1:], 14, identifier="new"))
    for run in (new, old):
        page.goto(f"/?name={run.identifier}")
        page.get_by_label(f"Compare {run.run_id}").check()
    expect(page.get_by_text("2 ticked")).to_be_visible()
    press(page, "c")
    for group, number, run in (("Removed 1", 0, old), ("Added 1", 3, new)):
        page.get_by_role("link", name=group).click()
        page.get_by_role("link", name=f"Question {number}?").click()
        page.wait_for_url(f"**/runs/{run.run_id}/cases/{number}")
        page.go_back()


def test_a_phone_shows_a_tests_parameter_its_question_and_its_metrics(page, tmp_path):
    name = "tests/support/test_refund_policy.py::TestAnswers::test_is_grounded_in_policy[late-7]"
    run = save(run_of([replace(varied()[0], name=name)], 15))
    run.export(report := tmp_path / "report.html")
    page.set_viewport_size({"width": 390, "height": 800})
    for address, row in (
        (f"/runs/{run.run_id}", "tbody tr"),
        (report.as_uri(), ".entry > summary"),
    ):
        page.goto(address)
        row = page.locator(row)
        row.scroll_into_view_if_needed()
        for words in ("[late-7]", "Faithfulness", "Tone [GEval]"):
            expect(row.get_by_text(words, exact=True)).to_be_in_viewport(ratio=0.99)
        assert row.get_by_text("How long do I have").bounding_box()["width"] > 250


@pytest.mark.parametrize("width", [390, 1280])
def test_the_failed_step_of_forty_is_one_click_away_and_beside_its_verdict(page, width, tmp_path):
    metric = ToolCorrectnessMetric(evaluation_params=["input_parameters"])
    run = evaluate([refund_case()], [metric], display=False, save=True, output=tmp_path / "r.html")
    page.set_viewport_size({"width": width, "height": 800})
    for address in (f"/runs/{run.run_id}/cases/0", (tmp_path / "r.html").as_uri()):
        page.goto(address)
        expect(page.locator(".step")).to_have_count(40)
        page.get_by_label("Failed").get_by_text("Step 39").click()
        step = page.locator(".step.failed")
        expect(step.get_by_text("other arguments")).to_be_in_viewport()
        expect(step.locator(".step-number")).to_have_css("color", "rgb(198, 47, 62)")
        step.locator("summary").click()
        expect(step.get_by_text("Result 18.", exact=True)).to_be_visible()
        assert page.evaluate("document.body.scrollWidth - document.body.clientWidth") == 0


def test_markup_stays_text_and_nothing_outside_is_loaded(page, url, tmp_path):
    fields = {"identifier": MARKUP, "hyperparameters": {MARKUP: MARKUP}, "judge": MARKUP}
    old = save(run_of(varied(MARKUP), 3, **fields))
    new = save(run_of(varied(MARKUP), 4, stopped=MARKUP, **fields))
    new.export(report := tmp_path / "report.html")
    run = f"/runs/{new.run_id}"
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    for path in (
        "/",
        f"{run}?text={MARKUP[:40]}",
        *(f"{run}/cases/{index}" for index in range(4)),
        f"{run}/queue",
        f"/compare?run={old.run_id}&run={new.run_id}&show=same",
        f"/compare/{old.run_id}/0/{new.run_id}/0",
        f"/grid?run={old.run_id}&run={new.run_id}",
        report.as_uri(),
    ):
        page.goto(path)
        assert "</textarea></title>" in page.locator("main").text_content(), path
        assert page.locator("#injected, main script, main img").count() == 0, path
    assert complaints == []
    assert [one for one in requests if not one.startswith(f"{url}/")] == [report.as_uri()]


def test_pages_fit_a_phone_and_follow_the_colour_scheme(page, tmp_path):
    run = save(run_of(varied("x" * 300), 5))
    run.export(report := tmp_path / "report.html")
    page.set_viewport_size({"width": 390, "height": 800})
    path = f"/runs/{run.run_id}"
    for address in ("/", path, f"{path}/cases/0", f"{path}/cases/1", report.as_uri()):
        page.goto(address)
        assert page.evaluate("document.body.scrollWidth - document.body.clientWidth") == 0, address
        for scheme, colour in (("dark", "rgb(16, 18, 23)"), ("light", "rgb(246, 247, 249)")):
            page.emulate_media(color_scheme=scheme)
            expect(page.locator("body")).to_have_css("background-color", colour)


@pytest.fixture
def other_origin(tmp_path):
    (tmp_path / "index.html").write_text("<form method=post><button>Go</button></form>")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_page_on_another_origin_can_neither_read_nor_mark(page, url, other_origin):
    run = save(run_of(varied(), 6))
    case = f"{url}/runs/{run.run_id}/cases/0"
    read = "url => fetch(url).then(reply => reply.text(), () => 'refused')"
    write = "url => fetch(url, {method: 'POST', mode: 'no-cors'}).then(() => 1, () => 0)"
    frame = """url => new Promise(onload => document.body.append(
        Object.assign(document.createElement('iframe'), {src: url, onload}))).then(() => 1)"""
    page.goto(other_origin)
    assert page.evaluate(read, case) == "refused"
    page.evaluate(write, f"{case}/right")
    page.evaluate(frame, case)
    assert INVENTED not in page.frames[1].content()
    page.evaluate("url => document.forms[0].action = url", f"{case}/right")
    with page.expect_navigation() as navigation:
        page.get_by_text("Go").click()
    assert navigation.value.status == 403
    assert marks(run.run_id) == []
