"""The participants' page, in real browsers."""

import math
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageGrab
from scipy import ndimage

from tests.support import desktop
from tests.support.experiment_server import (
    CHROMIUM,
    Server,
    create_context,
    create_response,
    open_browser,
    press_buttons,
    press_response_key,
    read_database,
    wait_for_offset,
    wait_until,
)
from tests.support.experiment_study import CONSENT, build_study, extract_format_1_study, run_experiment_command
from texcore.psychophysics.design import POSITIONS
from texcore.psychophysics.exclusions import get_exclusion_reasons

pytestmark = [pytest.mark.skipif(not CHROMIUM, reason="needs Chromium"), pytest.mark.xdist_group("experiment_page")]
SCREENING = ("I agree", "Yes", "No")
KEYS = ["left", "right", "bottom", "bottom", "left", "right", "right", "left", "bottom", "left"]
# Holds back animation frames from the next stimulus onset, so that a slow screenshot cannot miss the discs.
FREEZE_SCRIPT = """
const [draw, requestFrame] = [CanvasRenderingContext2D.prototype.drawImage, requestAnimationFrame.bind(window)];
CanvasRenderingContext2D.prototype.drawImage = function (...parameters) {
  window.isFrozen = window.freezesAtOnset;
  return draw.apply(this, parameters);
};
window.requestAnimationFrame = (callback) =>
  requestFrame((time) => (window.isFrozen ? window.requestAnimationFrame(callback) : callback(time)));
"""
# Leaves full screen. The next request goes to a <dialog>, which the Fullscreen standard requires browsers to refuse.
REFUSE_FULLSCREEN_ONCE_SCRIPT = """async () => {
  await document.exitFullscreen();
  document.documentElement.requestFullscreen = function () {
    delete this.requestFullscreen;
    return document.body.appendChild(document.createElement("dialog")).requestFullscreen();
  };
}"""


@pytest.fixture(scope="module")
def landing_url():
    with desktop.run_landing_page() as url:
        yield url


@pytest.fixture(scope="module")
def built_study(tmp_path_factory, landing_url):
    options = [f"--{name}={landing_url}{name}" for name in ("completion", "screen-out", "no-consent")]
    return build_study(tmp_path_factory.mktemp("page"), *options)


@pytest.fixture(scope="module")
def shared_server(built_study, tmp_path_factory):
    """A server for the tests that never stop it. Each uses its own participant ids."""
    with Server(shutil.copytree(built_study, tmp_path_factory.mktemp("shared") / "study")) as server:
        yield server


@pytest.fixture
def private_server(built_study, tmp_path):
    with Server(shutil.copytree(built_study, tmp_path / "study")) as server:
        yield server


@pytest.fixture
def browser():
    with open_browser() as browser:
        yield browser


@pytest.fixture
def x_environment(tmp_path):
    with desktop.open_x_display(tmp_path) as environment:
        yield environment


def open_page(context, url):
    page = context.new_page()
    page.goto(url)
    return page


def create_link(server, participant, session="session"):
    return f"{server.url}?PROLIFIC_PID={participant}&STUDY_ID=study&SESSION_ID={session}"


def wait_for_text(page, text):
    page.get_by_text(text).first.wait_for()


def press_response_keys(page, keys):
    for key in keys:
        press_response_key(page, key)


def finish_practice(page):
    press_buttons(page, *SCREENING, "Enter full screen", "Practise")
    press_response_keys(page, KEYS[:2])
    wait_for_text(page, "There is no feedback")


def read_answers(server, participant):
    trials = read_database(server.directory / "responses.sqlite")
    return trials[trials["participant"].str.startswith(participant)].reset_index(drop=True)


def wait_for_answers(server, participant, count):
    wait_until(lambda: len(read_answers(server, participant)) >= count)
    return read_answers(server, participant)


def test_session_survives_reload_and_server_outage(private_server, browser, landing_url, tmp_path):
    server, page = private_server, open_page(create_context(browser), create_link(private_server, "%40me"))
    wait_for_text(page, "Consent")
    assert page.locator(".card p").nth(1).inner_text() == CONSENT.split("\n")[-1]
    finish_practice(page)
    press_buttons(page, "Start")
    press_response_key(page, KEYS[2])
    server.kill()
    press_response_key(page, KEYS[3])
    wait_for_offset(page)
    page.goto("about:blank")  # the unsent response persists in localStorage
    server.start()
    page.goto(f"{server.url}?PROLIFIC_PID=%40me")
    press_buttons(page, "Continue")
    press_response_key(page, KEYS[4])
    server.kill()
    press_response_key(page, KEYS[5])
    wait_for_text(page, "The connection is lost")  # the next block's images cannot be loaded
    server.start()
    wait_for_text(page, "Break")
    page.reload()
    press_buttons(page, "Continue")
    press_response_key(page, KEYS[6])
    server.kill()
    page.wait_for_function("() => window.offsets > 0")
    page.evaluate("() => dispatchEvent(new Event('blur'))")
    press_response_keys(page, KEYS[7:])
    wait_for_text(page, "Saving your answers")
    assert page.url.startswith(server.url)
    server.start()
    page.wait_for_url(f"{landing_url}completion")

    database, output = server.directory / "responses.sqlite", tmp_path / "out"
    assert run_experiment_command("analyze", database, "-o", output, "--keep-all").exit_code == 0
    trials = pd.read_csv(output / "trials.csv")
    assert trials["response"].tolist() == KEYS
    ids = trials[["participant", "study", "session"]].drop_duplicates()
    assert ids.to_numpy().tolist() == [["'@me", "study", "session"]]
    assert trials["focus_lost"].tolist() == [0] * 7 + [1, 0, 0]
    assert trials["repeated"].tolist() == [0] * 4 + [1] + [0] * 5
    assert (trials["frames"] >= (200 * trials["refresh_hz"] / 1000).round()).all()
    mean_levels = trials[list(POSITIONS)].map(
        lambda name: np.asarray(Image.open(server.directory / "public/images" / name)).mean()
    )
    odd = mean_levels.sub(mean_levels.median(axis=1), axis=0).abs().idxmax(axis=1)
    assert trials["correct"].tolist() == (odd == KEYS).tolist()
    assert pd.read_csv(output / "accuracy.csv")["n_correct"].sum() == (odd == KEYS)[2:].sum()


@pytest.mark.parametrize(
    ("buttons", "text", "path"),
    [
        (["I do not agree"], "chosen not to take part", "no-consent"),
        (["I agree", "No"], "you cannot take part", "screen-out"),
        (["I agree", "Yes", "Yes"], "you cannot take part", "screen-out"),
    ],
)
def test_refusal_is_redirected_and_remembered(shared_server, browser, landing_url, buttons, text, path):
    context = create_context(browser)
    page = open_page(context, create_link(shared_server, "refused"))
    press_buttons(page, *buttons)
    page.wait_for_url(landing_url + path)
    page.route(f"{landing_url}**", lambda route: route.fulfill(status=204))  # from now on, the last page stays
    for url in (create_link(shared_server, "refused"), create_link(shared_server, "refused", "new"), shared_server.url):
        page.goto(url)
        wait_for_text(page, text)
        assert page.get_by_role("link").get_attribute("href") == landing_url + path
    assert b"refused" not in (shared_server.directory / "responses.sqlite").read_bytes()
    assert "refused" not in page.evaluate("JSON.stringify(localStorage)")


def test_new_session_id_resumes_only_in_the_same_browser(shared_server, browser):
    page = open_page(create_context(browser), create_link(shared_server, "returning", "first"))
    finish_practice(page)
    for url in (create_link(shared_server, "returning", "second"), f"{shared_server.url}?PROLIFIC_PID=returning"):
        wait_for_text(open_page(create_context(browser), url), "You have already taken part")
    page.goto(create_link(shared_server, "returning", "second"))
    press_buttons(page, "Continue")
    press_response_key(page, "left")
    trials = wait_for_answers(shared_server, "returning", 3)
    assert trials[["session", "trial", "repeated"]].to_numpy().tolist() == [["first", index, 0] for index in range(3)]

    wait_for_offset(page)
    other_page = open_page(create_context(browser), create_link(shared_server, "returning", "first"))
    press_buttons(other_page, "Continue")
    press_response_key(other_page, "right")
    assert wait_for_answers(shared_server, "returning", 4)["repeated"].tolist() == [0, 0, 0, 1]
    page.keyboard.press("ArrowLeft")
    wait_for_text(page, "This study is open elsewhere")
    assert read_answers(shared_server, "returning")["response"].iloc[3] == "right"


@pytest.mark.parametrize("query", ["", "?PROLIFIC_PID={{%PROLIFIC_PID%}}&SESSION_ID={{%SESSION_ID%}}"])
def test_each_guest_consents_and_gets_a_run(shared_server, browser, query):
    earlier_count, context = len(read_answers(shared_server, "guest-")), create_context(browser)
    page = open_page(context, shared_server.url + query)
    finish_practice(page)
    page.reload()
    wait_for_text(page, "Welcome back")
    finish_practice(open_page(create_context(browser), page.url))

    new_tab = open_page(context, page.url)
    press_buttons(new_tab, "Yes, it was me")
    wait_for_text(new_tab, "Welcome back")
    new_tab = open_page(context, page.url)
    press_buttons(new_tab, "No, I am new")
    finish_practice(new_tab)
    trials = wait_for_answers(shared_server, "guest-", earlier_count + 6)[earlier_count:]
    assert trials["participant"].value_counts().tolist() == [2, 2, 2]


def test_later_tab_takes_over_with_unsent_answers(shared_server, browser):
    context, link = create_context(browser), create_link(shared_server, "tabs")
    first_tab = open_page(context, link)
    finish_practice(first_tab)
    press_buttons(first_tab, "Start")
    first_tab.route("**/api/**", lambda route: route.abort())
    press_response_keys(first_tab, KEYS[2:4])
    wait_for_offset(first_tab)
    second_tab = open_page(context, link)
    wait_for_text(first_tab, "This study is open elsewhere")
    first_tab.keyboard.press("ArrowDown")
    press_buttons(second_tab, "Continue")
    assert read_answers(shared_server, "tabs")["response"].tolist() == KEYS[:4]
    press_response_key(second_tab, KEYS[4])
    with first_tab.expect_response("**/api/responses"):  # the replaced tab uploads its answers a second time
        first_tab.unroute("**/api/**")
    first_tab.bring_to_front()  # Chromium refuses full screen to a background tab, in which Playwright can click
    press_buttons(first_tab, "Continue here instead", "Continue")
    wait_for_text(second_tab, "This study is open elsewhere")
    press_response_key(first_tab, KEYS[5])
    trials = wait_for_answers(shared_server, "tabs", 6)
    assert trials["response"].tolist() == KEYS[:6]
    assert trials["repeated"][:5].tolist() == [0, 0, 0, 0, 1]


def test_refused_fullscreen_request_pauses_until_repeated(shared_server, browser):
    page = open_page(create_context(browser), create_link(shared_server, "paused"))
    press_buttons(page, *SCREENING, "Enter full screen")
    page.get_by_role("button", name="Practise").wait_for()
    page.evaluate(REFUSE_FULLSCREEN_ONCE_SCRIPT)
    press_buttons(page, "Practise")
    wait_for_text(page, "This study runs in full screen only")
    assert page.evaluate("window.offsets") == 0
    press_buttons(page, "Return to full screen")
    press_response_key(page, "left")
    trials = wait_for_answers(shared_server, "paused", 1)
    assert trials[["trial", "repeated", "fullscreen"]].to_numpy().tolist() == [[0, 0, 1]]


def test_device_is_checked_before_consent(shared_server, browser, landing_url):
    def open_touch_device(participant, width, height):
        context = create_context(browser, viewport={"width": width, "height": height}, has_touch=True, is_mobile=True)
        return open_page(context, create_link(shared_server, participant))

    tablet = open_touch_device("tablet", 1024, 768)
    wait_for_text(tablet, "A keyboard is needed")
    tablet.keyboard.press("ArrowLeft")
    wait_for_text(tablet, "Consent")
    phone = open_touch_device("phone", 390, 844)
    wait_for_text(phone, "needs a computer with a keyboard, a screen of at least 521 × 521 pixels")
    assert phone.get_by_text("Consent").count() == 0
    press_buttons(phone, "I have no such computer")
    phone.wait_for_url(f"{landing_url}screen-out")
    assert b"phone" not in (shared_server.directory / "responses.sqlite").read_bytes()


def test_discs_shrink_within_the_limit_and_then_the_study_pauses(shared_server, browser):
    def resize_window(width, height):
        """Emulate a zoom, which changes the viewport and leaves full screen on."""
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1100 / width, "mobile": False}
        devtools.send("Emulation.setDeviceMetricsOverride", metrics)
        page.wait_for_function(f"() => innerHeight === {height}")

    page = open_page(create_context(browser), create_link(shared_server, "zoomed"))
    devtools = page.context.new_cdp_session(page)
    finish_practice(page)
    resize_window(550, 380)
    press_buttons(page, "Start")
    wait_for_text(page, "The patterns do not fit")
    resize_window(880, 608)
    press_response_key(page, "left")
    trial = wait_for_answers(shared_server, "zoomed", 3).iloc[2]
    columns = ["disc_width_px", "disc_height_px", "viewport_height_px", "pixel_ratio", "repeated"]
    assert trial[columns].tolist() == pytest.approx([238, 238, 608, 1.25, 0])  # 608 / 2.55 diameters is 238.4


def test_later_study_at_the_same_address_has_its_own_texts_and_state(private_server, browser, tmp_path):
    context, link = create_context(browser), create_link(private_server, "same")
    stale_page = open_page(create_context(browser), link)
    wait_for_text(stale_page, "Consent")
    page = open_page(context, link)
    finish_practice(page)
    private_server.kill()
    (tmp_path / "texts.yaml").write_text("language: de\nagree_button: <i>Ja</i>\nno_button: Nein\n")
    (tmp_path / "instructions.txt").write_text("Drei Muster.\n\nEins ist <b>anders</b>.")
    options = ["--texts", tmp_path / "texts.yaml", "--instructions", tmp_path / "instructions.txt"]
    with Server(build_study(tmp_path, *options, settings=["exposure_ms=700"]), port=private_server.port) as server:
        press_buttons(stale_page, *SCREENING)
        wait_for_text(stale_page, "belongs to an earlier study")
        page = open_page(context, link)
        press_buttons(page, "<i>Ja</i>", "Yes", "Nein")
        wait_for_text(page, "Eins ist <b>anders</b>.")
        assert page.evaluate("document.documentElement.lang") == "de"
        press_buttons(page, "Enter full screen", "Practise")
        press_response_key(page, "left")
        trial = wait_for_answers(server, "same", 1).iloc[0]
    assert trial["frames"] >= round(700 * trial["refresh_hz"] / 1000)
    assert trial["repeated"] == 0


def test_preview_saves_nothing_and_redirects_nobody(built_study, browser):
    files = sorted(built_study.rglob("*"))
    with Server(built_study, "--preview") as server:
        page = open_page(create_context(browser), server.url)
        press_buttons(page, "I do not agree")
        wait_for_text(page, "Please return the study")
        press_buttons(page, "Start again")
        finish_study(lambda *labels: press_buttons(page, *labels), lambda key: press_response_key(page, key))
        wait_for_text(page, "You may close this page")
    assert sorted(built_study.rglob("*")) == files


def finish_study(click_buttons, answer_trial):
    for labels, keys in (
        ([*SCREENING, "Enter full screen", "Practise"], KEYS[:2]),
        (["Start"], KEYS[2:6]),
        (["Continue"], KEYS[6:]),
    ):
        click_buttons(*labels)
        for key in keys:
            answer_trial(key)


def test_format_1_study_gets_the_new_page_and_its_unsent_answers(project, built_study, browser, landing_url, tmp_path):
    study = extract_format_1_study(project, tmp_path, landing_url)
    for name in ("jspsych.js", "jspsych.css", "jspsych-buttons.js"):  # the archive omits jsPsych
        shutil.copy(built_study / "public" / name, study / "public")
    stored_items = [
        (["session", "/", "simulated-3"], "s1"),
        (["unsent", "/", "simulated-3", "s1"], [create_response(trial, "right") for trial in range(5, 13)]),
    ]
    with Server(study) as server:
        page = open_page(create_context(browser), f"{server.url}settings.json")
        page.evaluate(
            "(items) => items.forEach((item) => localStorage.setItem(...item.map((part) => JSON.stringify(part))))",
            stored_items,
        )
        page.goto(create_link(server, "simulated-3", "new"))
        press_buttons(page, "Continue")
        press_response_key(page, "bottom")
        page.wait_for_url(landing_url)
    trials = read_answers(server, "simulated-3")
    assert trials["response"][5:].tolist() == ["right"] * 8 + ["bottom"]
    assert trials["disc_width_px"].fillna(0).tolist() == [0] * 13 + [16]


def measure_discs(image):
    """Return the (width, height) of each large region of ``image`` that differs from the grey background."""
    labels, _ = ndimage.label(np.abs(np.asarray(image.convert("L"), dtype=int) - 128) > 30)
    regions = ((x.stop - x.start, y.stop - y.start) for y, x in ndimage.find_objects(labels))
    return [size for size in regions if min(size) > 60]


def test_calibration_sets_and_stores_the_visual_angle(browser, tmp_path):
    def run_calibration(ball_offset):
        """Set the card to 428 pixels, which is 5 a millimetre, and stop the ball ``ball_offset`` from the square."""
        press_buttons(page, "Continue")
        page.locator("#item").evaluate("(card) => (card.style.width = '428px')")
        press_buttons(page, "The sizes match")
        for _ in range(5):
            page.keyboard.press("Space")
            page.evaluate(stop_ball, ball_offset)

    stop_ball = """(offset) => {
      const getShape = (name) => document.querySelector(`#virtual-chinrest-${name}`);
      getShape("circle").style.left = `${parseInt(getShape("square").style.left) - offset}px`;
      for (const type of ["keydown", "keyup"]) document.body.dispatchEvent(new KeyboardEvent(type, { key: " " }));
    }"""
    with Server(build_study(tmp_path, settings=["disc_deg=4"])) as server:
        context = create_context(browser, device_scale_factor=1.5)
        context.add_init_script(FREEZE_SCRIPT)
        page = open_page(context, create_link(server, "calibrated"))
        press_buttons(page, *SCREENING)
        run_calibration(100)  # 8 cm
        press_buttons(page, "Measure again")
        run_calibration(1200)  # 100 cm, at which three discs of 4° do not fit
        press_buttons(page, "Yes")
        wait_for_text(page, "Please sit closer")
        assert b"calibrated" not in (server.directory / "responses.sqlite").read_bytes()
        press_buttons(page, "Measure again")
        run_calibration(600)
        wait_for_text(page, "about 50 cm")
        page.evaluate("window.freezesAtOnset = true")
        press_buttons(page, "Yes", "Enter full screen", "Practise")
        page.wait_for_function("() => window.isFrozen", polling=20)
        page.screenshot(path=tmp_path / "discs.png")
        page.evaluate("window.freezesAtOnset = window.isFrozen = false")
        press_response_key(page, "left")
        trial = wait_for_answers(server, "calibrated", 1).iloc[0]
    distance_mm = 600 / 5 / math.tan(math.radians(13.5))  # the blind spot is 13.5° from fixation
    diameter = 2 * distance_mm * math.tan(math.radians(2)) * 5
    np.testing.assert_allclose(measure_discs(Image.open(tmp_path / "discs.png")), [[1.5 * diameter] * 2] * 3, atol=3)
    columns = ["disc_deg", "eccentricity_deg", "viewing_distance_mm", "px_per_mm", "disc_width_px", "pixel_ratio"]
    assert trial[columns].tolist() == pytest.approx([4, 3, distance_mm, 5, diameter, 1.5], rel=0.005)


@desktop.require_programs("Xvfb", "openbox", "xdotool")
def test_discs_are_round_through_full_screen_changes_in_a_real_window(shared_server, x_environment, tmp_path):
    def check_screen_discs():
        def capture_discs():
            sizes = measure_discs(ImageGrab.grab(xdisplay=x_environment["DISPLAY"]))
            return len(sizes) == 3 and sizes

        np.testing.assert_allclose(wait_until(capture_discs), [[256, 256]] * 3, atol=2)

    def check_next_trial(button):
        page.wait_for_script(f"document.body.innerText.includes({button!r})")
        page.evaluate_script("window.freezesAtOnset = true")
        page.press_buttons(button)
        # A trial that began before a slow window manager resized the window is released, and restarts.
        page.wait_for_script("window.isFrozen &&= stage.width === screen.width && stage.height === screen.height")
        check_screen_discs()
        page.evaluate_script("window.freezesAtOnset = window.isFrozen = false")

    with desktop.open_chromium_page(tmp_path / "profile", x_environment) as page:
        page.open_url(create_link(shared_server, "windowed"), FREEZE_SCRIPT)
        page.press_buttons(*SCREENING)
        assert page.evaluate_script("innerWidth") <= 900
        page.press_buttons("Enter full screen")
        page.wait_for_script("innerWidth === screen.width && innerHeight === screen.height")
        page.press_buttons("Practise")
        for key in KEYS[:2]:
            page.press_response_key(key)
        check_next_trial("Start")
        page.press_response_key(KEYS[2])

        page.wait_for_offset()
        page.press_key("Escape")
        page.wait_for_script("innerWidth <= 900 && document.body.innerText.includes('in full screen only')")
        page.press_key("Left")
        check_next_trial("Return to full screen")
        page.press_response_key(KEYS[3])

        page.wait_for_offset()
        page.reload_page()
        page.wait_for_script("innerWidth <= 900")
        check_next_trial("Continue")
        for key in KEYS[4:6]:
            page.press_response_key(key)
        trials = wait_for_answers(shared_server, "windowed", 6)
    assert trials["response"].tolist() == KEYS[:6]
    assert trials["repeated"][2:].tolist() == [0, 1, 1, 0]
    columns = [
        "disc_width_px",
        "disc_height_px",
        "viewport_width_px",
        "viewport_height_px",
        "pixel_ratio",
        "fullscreen",
    ]
    assert trials[columns][2:].drop_duplicates().to_numpy().tolist() == [[256, 256, *desktop.SCREEN_SIZE, 1, 1]]
    reasons = get_exclusion_reasons(trials.assign(focus_lost=0, exposure_ms=200, planned_trials=4))
    assert reasons[2:].tolist() == ["", *["trial: it had been shown before"] * 2, ""]


@desktop.require_programs("Xvfb", "openbox", "xdotool", desktop.FIREFOX)
def test_main_path_in_firefox(shared_server, x_environment, landing_url, tmp_path):
    with desktop.open_firefox_page(tmp_path / "profile", x_environment) as page:

        def click_buttons(*labels):
            if labels == ("Continue",):
                wait_for_answers(shared_server, "firefox", 6)
                page.reload_page()
            page.press_buttons(*labels)

        page.open_url(create_link(shared_server, "firefox"))
        finish_study(click_buttons, page.press_response_key)
        page.wait_for_script(f"location.href === '{landing_url}completion'")
    trials = read_answers(shared_server, "firefox")
    assert trials["response"].tolist() == KEYS
    columns = ["disc_width_px", "disc_height_px", "viewport_width_px", "viewport_height_px"]
    assert trials[columns].iloc[-1].tolist() == [256, 256, *desktop.SCREEN_SIZE]


@desktop.require_programs("caddy", "openssl")
def test_main_path_behind_an_https_proxy(private_server, browser, landing_url, tmp_path):
    with desktop.run_https_proxy(tmp_path, private_server.port) as url:
        page = open_page(create_context(browser, ignore_https_errors=True), f"{url}?PROLIFIC_PID=proxied&SESSION_ID=s")
        assert page.evaluate("location.protocol") == "https:"

        def click_buttons(*labels):
            if labels == ("Continue",):
                wait_for_text(page, "Break")
                private_server.kill()  # the proxy now answers 502
            press_buttons(page, *labels)

        finish_study(click_buttons, lambda key: press_response_key(page, key))
        wait_for_text(page, "The connection is lost")
        private_server.start()
        page.wait_for_url(f"{landing_url}completion")
    assert read_answers(private_server, "proxied")["response"].tolist() == KEYS
