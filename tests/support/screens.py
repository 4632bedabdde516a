"""Walks through the page's screens, by selectors that hold in any language.

Each walk yields a screen's name while the page shows it.
"""

from playwright.sync_api import expect

from tests.support.client import Session
from tests.support.page import pause_is_over
from tests.support.studies import Study


def click(page, selector):
    pause_is_over(page)
    page.locator(selector).first.click()


def shown(page, selector):
    expect(page.locator(selector).first).to_be_visible()
    if selector == "#search":
        expect(page.locator("#question.waiting")).to_have_count(0)
    return selector


def dialogs(page, **openers):
    for name, opener in openers.items():
        click(page, opener)
        yield shown(page, f"#{name}-dialog")
        page.keyboard.press("Escape")


def search_screens(page, http):
    page.goto(Session(http, interview=True, practice=True).link)
    shown(page, "#search.in-words")
    yield shown(page, "#search")
    fields = {"practice": True, "condition": {"hair": "ginger"}, "seed": 0}
    session = Session(http, choices=4, parts=True, **fields)
    page.goto(session.link)
    shown(page, "#one-part")
    yield shown(page, "#search")
    yield from dialogs(page, part="#one-part")
    session.answer(0)
    session.do("best", choice=0)
    session.until_asked_about_a_part()
    page.reload()
    yield shown(page, "#search")
    yield from dialogs(
        page,
        meter="#explain",
        refine="#refine",
        correct="#correct",
        earlier="#filmstrip button",
        share="#share",
        delete="#delete",
        finish="#finish",
    )
    page.goto("/#new")
    yield shown(page, "#recent")
    with page.expect_file_chooser() as chooser:
        click(page, "#from-picture")
    photo = http.get(session.view["estimate"]["image"]).content
    chooser.value.set_files({"name": "photo", "mimeType": "image/png", "buffer": photo})
    yield shown(page, "#framing-dialog")
    page.keyboard.press("Escape")

    session.view = session.get().json()
    session.do("finish")
    page.goto(session.link)
    yield shown(page, "#result")
    click(page, "#delete")
    click(page, "#delete-dialog .danger")
    yield shown(page, "#message")


def study_screens(page, http):
    arms = [{"name": "a", "choices": 4, "parts": True, "interview": True}]
    stages = {"practice": 1, "viewing_seconds": 600, "delay_seconds": 7200, "rating": True}
    study = Study(http, mode="semi-viewed", arms=arms, training_consent="Ja?", **stages)
    page.goto(study.details["link"])
    yield shown(page, "#consent")
    click(page, "#agree")
    yield shown(page, "#briefing")
    click(page, "#briefing button")
    yield shown(page, "#search")
    yield from dialogs(page, help="#help", share="#share", withdraw="#withdraw")
    click(page, "#choices .choice")
    yield shown(page, "#briefing")
    click(page, "#briefing button")
    yield shown(page, "#viewing img")

    study = Study(http, mode="semi-viewed", viewing_seconds=0.001, delay_seconds=7200)
    person = study.join()
    person.pixels(person.view["target"]["image"])
    page.goto(person.link)
    yield shown(page, "#viewing")

    ending = {"rating": True, "survey_url": "https://survey.example/"}
    source = Study(http, answers=2, participants=1, checks={"attention": 1}, **ending)
    person = source.join("someone")
    person.answer(0)
    page.goto(person.link)
    shown(page, "#question.instruction")
    yield shown(page, "#search")
    click(page, "#choices .choice")
    yield shown(page, "#rating")
    click(page, "#rating input")
    click(page, "#rating button")
    yield shown(page, "#ending")

    page.goto(Study(http, mode="line-up", source=source.id, answers=1).join().link)
    yield shown(page, "#search")
    page.goto(source.details["link"])
    yield shown(page, "#ending")
    page.goto("/?study=unknown")
    yield shown(page, "#message")
