"""A participant's pages, and the ways in which crowd studies go wrong."""

import pytest
from playwright.sync_api import expect

from tests.support.page import DESKTOP, LEFT, PHONE, RIGHT, button, look_at_question
from tests.support.processes import eventually
from tests.support.studies import Study

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


def link(study, participant="someone", submission="secret"):
    ids = f"PROLIFIC_PID={participant}&STUDY_ID=1&SESSION_ID={submission}"
    return f"{study.details['link']}&{ids}&prolific_token=a.b.c"


def heading(page, name):
    expect(page.get_by_role("heading", name=name)).to_be_visible()


def enter(page):
    button(page, "I consent").click()
    button(page, "Start").click()
    return page


def at(page, text):
    expect(page.locator("#round span")).to_have_text(text)
    expect(page.locator("#search")).to_be_visible()
    look_at_question(page)


def answer(page, first, last, budget, prefix="Question"):
    for number in range(first, last + 1):
        at(page, f"{prefix} {number} of {budget}")
        page.locator("#choices .choice").first.click()


@pytest.mark.parametrize("device", [DESKTOP, PHONE])
def test_every_stage_from_the_link_to_the_code(http, open_page, device):
    texts = dict.fromkeys(
        ("name", "consent", "training_consent", "instructions", "debrief"), MARKUP
    )
    stages = {"practice": 1, "viewing_seconds": 3, "delay_seconds": 1.5, "rating": True}
    study = Study(
        http, mode="semi-viewed", answers=2, survey_url="https://survey.example/", **stages | texts
    )
    page = open_page(link(study), **device)
    expect(page.locator("#consent .prose")).to_have_text(MARKUP)
    page.get_by_role("checkbox").check()
    answer(enter(page), 1, 1, 1, "Practice: question")
    assert "someone" not in page.url
    button(page, "Show the target").click()
    expect(page.locator("#viewing img")).to_be_visible()
    heading(page, "Please wait")
    page.reload()
    at(page, "Question 1 of 2")
    expect(page.locator("#viewing img, #target img:visible")).to_have_count(0)
    assert button(page, "Neither").bounding_box()["y"] < device["viewport"]["height"] - 40
    answer(page, 1, 2, 2)
    lowest = page.get_by_role("radio", name="1")
    assert lowest.evaluate("radio => radio.validationMessage") == "Choose a number first."
    expect(page.locator("#spoken")).to_have_text("")
    page.get_by_role("radio", name="6").check()
    button(page, "Submit").click(click_count=6)
    expect(page.locator("#code code")).to_have_text(study.codes["completed"])
    assert (
        page.locator("#complete").get_attribute("href").endswith(f"cc={study.codes['completed']}")
    )
    expect(page.locator("#ending .prose")).to_have_text(MARKUP)
    expect(page.locator("#study-name")).to_have_text(MARKUP)
    (row,) = study.rows("participants")
    assert (row["likeness"], row["training_consent"], row["answers"]) == ("6", "true", "2")
    assert all(int(row["milliseconds"]) >= 150 for row in study.rows())


def test_reload_back_and_another_device_all_go_on(http, open_page):
    study = Study(http, answers=4, participants=1)
    page = enter(open_page(link(study)))
    answer(page, 1, 1, 4)
    at(page, "Question 2 of 4")
    bars = page.locator("#search progress").evaluate_all("bars => bars.map(bar => bar.position)")
    assert bars[0] == 1 / 4 > bars[1] >= 0
    page.reload()
    answer(page, 2, 2, 4)
    at(page, "Question 3 of 4")
    answer(open_page(page.url), 3, 3, 4)
    answer(closed_and_reopened := open_page(link(study)), 4, 4, 4)
    heading(closed_and_reopened, "Thank you")
    button(page, RIGHT).click()  # This window still shows question 3.
    heading(page, "Thank you")
    page.goto("/healthz")
    page.go_back()
    heading(page, "Thank you")
    assert [row["choice"] for row in study.rows()] == ["0"] * 4
    heading(open_page(link(study, submission="guess")), "This study can’t be opened")
    expect(open_page(link(study, "late")).get_by_text("This study is full.")).to_be_visible()


def test_a_second_tab_keeps_its_own_identity(http, open_page):
    study = Study(http, parameters={"participant": "worker"})
    first = enter(open_page(f"{study.details['link']}&worker=one"))
    answer(first, 1, 1, 3)
    second = first.context.new_page()
    second.goto(f"{study.details['link']}&worker=two")
    at(enter(second), "Question 1 of 3")
    first.goto(f"{study.details['link']}&worker=one")
    answer(first, 2, 3, 3)
    heading(first, "Thank you")
    statuses = {row["platform_id"]: row["status"] for row in study.rows("payments")}
    assert statuses == {"one": "completed", "two": "active"}


def test_a_held_key_answers_once_and_hidden_aids_have_no_keys(http, open_page):
    study = Study(http, answers=9, arms=[{"name": "a", "aids": {"undo": False, "estimate": False}}])
    page = enter(open_page(study.details["link"]))
    at(page, "Question 1 of 9")
    for _ in range(40):
        page.keyboard.down("ArrowLeft")
        page.wait_for_timeout(20)
    at(page, "Question 2 of 9")
    for key in "ubf":
        page.keyboard.press(key)
    expect(
        page.locator("#search :is(#estimate, #undo, #finish, #refine, .history):visible")
    ).to_have_count(0)
    expect(page.locator("#notice")).to_be_empty()
    assert len(study.rows()) == 1
    page.goto(study.details["link"])  # An anonymous person is known by their browser.
    at(page, "Question 2 of 9")


def test_no_code_shows_before_the_last_answer_is_saved(http, open_page):
    study = Study(http, answers=1)
    page = enter(open_page(link(study)))
    page.route("**/answers", lambda route: route.abort())
    answer(page, 1, 1, 1)
    expect(page.locator("#notice")).to_contain_text("Reconnecting")
    assert study.codes["completed"] not in page.content()
    page.unroute("**/answers")
    expect(page.locator("#code code")).to_have_text(study.codes["completed"])


def test_declining_withdrawing_and_rejection_each_have_a_code_that_stays(http, open_page):
    study = Study(http, answers=2, checks={"attention": 1, "reject_after": 1}, mode="free")
    button(page := open_page(link(study, "declines")), "I do not consent").click()
    expect(page.locator("#code code")).to_have_text(study.codes["declined"])

    page = enter(open_page(link(study, "withdraws")))
    button(page, "Withdraw").click()
    button(page, "Withdraw for good").click()
    rejected = enter(open_page(link(study, "inattentive")))
    answer(rejected, 1, 1, 2)
    at(rejected, "Question 2 of 2")
    heading(rejected, "Attention check")
    button(rejected, LEFT).click()
    for window, name, outcome in (
        (page, "withdraws", "withdrawn"),
        (rejected, "inattentive", "rejected"),
    ):
        expect(window.locator("#code code")).to_have_text(study.codes[outcome])
        window.goto(link(study, name))
        expect(window.locator("#code code")).to_have_text(study.codes[outcome])


def test_a_line_up_in_a_preview(http, open_page):
    source = Study(http, answers=1)
    source.join().complete()
    study = Study(http, draft=True, mode="line-up", source=source.id, answers=1)
    page = enter(open_page(study.post("/preview").json()["link"]))
    heading(page, "Which one is this a likeness of?")
    answer(page, 1, 1, 1, "Line-up")
    heading(page, "Thank you")
    assert study.rows() == []


def test_a_closed_page_gives_its_place_to_a_replacement(http, open_page):
    study = Study(http, participants=1)
    first = enter(open_page(link(study, "returns")))
    at(first, "Question 1 of 3")
    late = open_page(link(study, "replacement"), **PHONE)
    expect(late.locator("#code code")).to_have_text(study.codes["turned_away"])
    expect(late.locator("#ending .lead")).to_contain_text("return the study")
    first.goto("/healthz")
    eventually(lambda: study.get("/invitation").json()["unavailable"] is None)
    late.reload()
    at(enter(late), "Question 1 of 3")


def test_the_last_place_can_go_while_somebody_reads_the_consent(http, open_page):
    study = Study(http, participants=1)
    button(page := open_page(link(study)), "I consent").click()
    study.join()
    button(page, "Start").click()
    expect(page.locator("#code code")).to_have_text(study.codes["turned_away"])


def test_declining_after_consenting_elsewhere_says_what_is_stored(http, open_page):
    study = Study(http)
    page = open_page(link(study))
    heading(page, "Before you take part")
    study.join("someone", submission="secret").answer(0)
    button(page, "I do not consent").click()
    heading(page, "You have already joined")
    button(page, "Go on").click()
    at(page, "Question 2 of 3")


@pytest.mark.parametrize("cut", ["before", "after"])
def test_a_network_cut_while_the_target_is_sent(http, open_page, cut):
    study = Study(http, mode="semi-viewed", viewing_seconds=2)
    page = enter(open_page(link(study)))

    def send_and_cut(route):
        reply = route.fetch()  # The server has sent it, and the time runs.
        page.route("**/v1/**", lambda route: route.abort())
        route.abort() if cut == "before" else route.fulfill(response=reply)

    page.route("**/0/0.png*", send_and_cut, times=1)
    button(page, "Show the target").click()
    expect(page.locator("#viewing img:visible")).to_have_count(int(cut == "after"))
    page.wait_for_timeout(2500)
    page.unroute("**/v1/**")
    if cut == "before":
        heading(page, "The picture didn’t reach you")
        button(page, "Go on").click()
    at(page, "Question 1 of 3")
    seconds = eventually(lambda: study.rows("participants")[0]["viewed_seconds"])
    assert float(seconds) == (0 if cut == "before" else 2)
