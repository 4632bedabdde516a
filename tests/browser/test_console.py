import httpx
import pytest
from playwright.sync_api import expect

from tests.support.page import button
from tests.support.processes import Redis
from tests.support.studies import Study, contrarily

KEY, MARKUP = "a-key-for-these-tests", "<i>A</i> & <script>b"


@pytest.fixture(scope="module")
def admin(start_orchestrator, tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")) as redis:
        with start_orchestrator(admin_key=KEY, redis_url=redis.url) as service:
            headers = {"Authorization": f"Bearer {KEY}"}
            with httpx.Client(base_url=service.url, headers=headers, timeout=60) as client:
                yield client


@pytest.fixture
def page(admin, open_page):
    page = open_page(f"{admin.base_url}/console")
    for key, says in (("wrong", "needs the admin key"), (KEY, "That key is wrong")):
        expect(page.get_by_text(says)).to_be_visible()
        page.get_by_label("Admin key").fill(key)
        button(page, "Sign in").click()
    return page


def test_watching_a_study_fill(admin, page):
    study = Study(admin, name=MARKUP, answers=4, checks={"attention": 2})
    page.get_by_role("link", name=MARKUP).click()
    expect(page.get_by_text("0 of 4 places are taken")).to_be_visible()
    flagged = study.join().complete(contrarily)
    study.join().answer(0)
    expect(page.get_by_text("2 of 4 places are taken")).to_be_visible()
    expect(page.get_by_role("img", name="Latent distance")).to_be_visible()
    button(page, "Pause").click()
    expect(button(page, "Open")).to_be_visible()
    with page.expect_download() as download:
        button(page, "Download").click()
    assert len(download.value.path().read_text().splitlines()) == 1 + 5

    button(page, "Show only flagged").click()
    expect(page.locator("td a")).to_have_text([flagged.id])
    page.locator("td a").click()
    expect(page.locator("figcaption")).to_have_count(5 + 1)
    page.locator("main img").last.evaluate("image => image.decode()")
    button(page, "Erase").click()
    button(page, "Yes, erase").click()
    expect(page.get_by_text("1 of 4 places are taken")).to_be_visible()


def test_models_jobs_and_keys(admin, page):
    page.get_by_role("link", name="Models").click()
    expect(page.get_by_text("current", exact=True)).to_have_count(2)
    button(page, "Roll back").first.click()
    button(page, "Yes, roll back").click()
    expect(page.get_by_text("rolled back")).to_be_visible()
    button(page, "Learn a new warm start").click()
    button(page.locator("main"), "Cancel").click()
    expect(page.get_by_text("cancelled")).to_be_visible()

    page.get_by_role("link", name="Keys").click()
    page.get_by_label("App").fill("shop")
    page.get_by_label("Sessions a day").fill("50")
    page.keyboard.press("Enter")
    headers = {"Authorization": f"Bearer {page.locator('p code').inner_text()}"}
    expect(page.get_by_role("cell", name="50", exact=True)).to_be_visible()
    assert admin.get("/v1/sessions?user_id=a", headers=headers).status_code == 200
    button(page, "Revoke").click()
    button(page, "Yes, revoke").click()
    expect(page.get_by_text("There is none.")).to_be_visible()
    assert admin.get("/v1/sessions?user_id=a", headers=headers).status_code == 401
