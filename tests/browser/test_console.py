import pytest
from playwright.sync_api import expect

from tests.support.page import button
from tests.support.processes import KEY, Redis, operator
from tests.support.studies import Study, contrarily

MARKUP = "<i>A</i> & <script>b"


@pytest.fixture(scope="module")
def admin(start_orchestrator, tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")) as redis:
        with start_orchestrator(admin_key=KEY, redis_url=redis.url) as service:
            with operator(service.url) as client:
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


def test_each_arm_says_whether_it_asks_about_parts(admin, page):
    Study(admin, name="Two arms", arms=[{"name": "with", "parts": True}, {"name": "without"}])
    page.get_by_role("link", name="Two arms").click()
    expect(page.get_by_role("row", name="with Pictures and parts")).to_be_visible()
    expect(page.get_by_role("row", name="without Whole pictures")).to_be_visible()


def test_models_jobs_and_keys(admin, page):
    page.get_by_role("link", name="Models").click()
    expect(page.get_by_text("current", exact=True)).to_have_count(2)
    # Other tests may have left rows of their own that were rolled back.
    id = admin.get("/v1/models/faces/warm-starts").json()["current"]
    row = page.get_by_role("row").filter(has_text=id)
    button(row, "Roll back").click()
    expect(page.get_by_role("dialog")).to_contain_text("New sessions get no warm start")
    button(page, "Yes, roll back").click()
    expect(row.get_by_text("rolled back")).to_be_visible()
    button(row, "Reinstate").click()
    expect(page.get_by_text("current", exact=True)).to_have_count(2)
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


def test_a_link_signs_in_and_neither_a_double_click_nor_a_lost_reply_makes_two_keys(
    admin, open_page
):
    page, lost = open_page(f"{admin.base_url}/console#key={KEY}"), []
    page.get_by_role("link", name="Keys").click()
    assert KEY not in page.url

    def lose_the_first_reply(route):
        if route.request.method != "POST" or lost:
            return route.continue_()
        lost.append(route.fetch().json())
        route.abort()

    page.route("**/v1/keys", lose_the_first_reply)
    page.get_by_label("App").fill("twice")
    button(page, "Make a key").dblclick()
    expect(page.locator("p code")).to_be_visible()
    assert page.locator("p code").inner_text() == lost[0]["key"]
    made = [key["id"] for key in admin.get("/v1/keys").json()["keys"] if key["app"] == "twice"]
    assert made == [lost[0]["id"]]
