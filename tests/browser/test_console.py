"""The console, on SQLite and on Redis with Celery. Each has an orchestrator and a worker."""

import io
import json
import re
import zipfile
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support.large_models import custom
from tests.support.page import button, pause_is_over
from tests.support.processes import KEY, Redis, Service, bearer, eventually, operator
from tests.support.receiver import Receiver
from tests.support.studies import Study, carefully, contrarily

MARKUP = "<i>A</i> & <script>b"
SMALL = {"viewport": {"width": 320, "height": 568}}
# For what the page does by itself, whatever the store.
once = pytest.mark.parametrize("stack", ["redis-and-celery"], indirect=True)


class MadeInConsole(Study):
    def __init__(self, http, id):
        self.http, self.id, self.path = http, id, f"/v1/studies/{id}"


@pytest.fixture(scope="module", params=["redis-and-celery", "sqlite"])
def stack(request, home, generator, reward, tmp_path_factory):
    """It has a store of its own, and the models of the shared services."""
    folder = tmp_path_factory.mktemp("console")
    for name in ("models", "artifacts"):
        (home / name).mkdir(exist_ok=True)
        (folder / name).symlink_to(home / name)
    with ExitStack() as stack:
        store = {}
        if request.param != "sqlite":
            store["redis_url"] = stack.enter_context(Redis(folder / "redis")).url
        targets = {"generator_target": generator.target, "reward_target": reward.target}
        settings = store | targets | {"admin_key": KEY, "reconcile_seconds": 0.2}
        worker = stack.enter_context(Service("worker", folder, **store))
        service = stack.enter_context(Service("orchestrator", folder, **settings))
        admin = stack.enter_context(operator(service.url))
        service.wait_until(lambda: admin.get("/readyz").is_success)
        yield SimpleNamespace(admin=admin, service=service, worker=worker)


@pytest.fixture
def admin(stack):
    if stack.worker.popen.poll() is not None:  # The last test stopped it.
        stack.worker.start()
    return stack.admin


@pytest.fixture
def console(admin, open_page):
    """Opens one of its pages, signed in by the link that `pbig up` prints."""

    def console(path="studies", **device):
        page = open_page(f"{admin.base_url}/console#key={KEY}", **device)
        expect(page.get_by_role("heading", name="Studies", exact=True)).to_be_visible()
        page.goto(f"{admin.base_url}/console#/{path}")
        return page

    return console


def press(page, name):
    """By the keyboard, which needn't wait out the pause that follows a click."""
    button(page, name).press("Enter")


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.press("Enter")


def field(page, label):
    return page.get_by_label(label, exact=True)


def sees(page, text):
    """Reloads the page's figures without waiting for its timer, and finds a text."""
    page.evaluate("dispatchEvent(new Event('online'))")
    expect(page.locator("main")).to_contain_text(text)


def saved(page, name):
    with page.expect_download() as download:
        press(page, name)
    return download.value.suggested_filename, download.value.path()


@contextmanager
def outage(page):
    page.route("**/v1/**", lambda route: route.abort())
    yield
    page.unroute("**/v1/**")


def lose_the_first_reply(page, pattern):
    """Gives a list that gets the lost reply."""
    lost = []

    def handle(route):
        if route.request.method == "GET" or lost:
            return route.fallback()
        lost.append(route.fetch().json())
        route.abort()

    page.route(pattern, handle)
    return lost


def picture(colour):
    Image.new("RGB", (300, 200), colour).save(file := io.BytesIO(), "jpeg")
    return {"name": f"{colour}.jpg", "mimeType": "image/jpeg", "buffer": file.getvalue()}


def test_from_signing_in_to_the_report_of_two_generators(admin, open_page, offer, tmp_path):
    small = offer(custom(tmp_path / "small", "pass"))
    eventually(lambda: small in admin.get("/v1/models").text)
    page = open_page(f"{admin.base_url}/console")
    for key, says in (("wrong", "needs the admin key"), (KEY, "That key is wrong")):
        expect(page.get_by_text(says)).to_be_visible()
        field(page, "Admin key").fill(key)
        page.keyboard.press("Enter")
    follow(page, "New study")
    for label, text in {"Name": MARKUP, "Places": "4", "Answers from each": "2"}.items():
        field(page, label).fill(text)
    expect(page.locator(".preview")).to_contain_text("You will see a target")
    field(page, "Instructions").fill(f"First\n\n{MARKUP}")
    expect(page.locator(".preview .prose").last.locator("p")).to_have_text(["First", MARKUP])
    field(page, "Model").select_option(small)
    field(page, "Perceptual distance").select_option("colour")
    files = [picture("red"), picture("blue"), picture("green") | {"buffer": b"no picture"}]
    field(page, "Add target pictures").set_input_files(files)
    expect(page.locator(".error").first).to_contain_text("green.jpg")
    press(page, "Add an arm")
    field(page, "Arm’s model").last.select_option("faces")  # Larger than the pictures now are.
    lost = lose_the_first_reply(page, "**/v1/studies?draft=true")
    press(page, "Save as a draft")

    with page.context.expect_page() as preview:
        press(page, "Preview arm-2")
    expect(preview.value.locator("#study-name")).to_have_text(MARKUP)
    preview.value.close()
    assert page.url.endswith(lost[0]["id"])
    press(page, "Open")
    expect(page.get_by_text("For Prolific")).to_be_visible()
    study = MadeInConsole(admin, lost[0]["id"])
    for _ in range(4):
        person = study.join()
        assert person.pixels(person.view["target"]["image"]).shape == (128, 128, 3)
        person.complete()

    follow(page, "Results")
    eventually(lambda: not study.get("/scoring").json()["waiting"], 120)
    sees(page, "Distance against seconds")
    figure = study.get("/report").json()["everyone"]["arms"][1]["measures"]["distance"]["text"]
    expect(page.get_by_role("row", name=f"arm-2 2 {figure}")).to_be_visible()
    expect(page.get_by_text("Differences between arms")).to_be_visible()
    with page.context.expect_page() as report:
        press(page, "Open report.html")
    expect(report.value.locator("h1")).to_contain_text(MARKUP)
    _, path = saved(page, "Save it with its figures (zip)")
    assert "report.html" in zipfile.ZipFile(path).namelist()

    follow(page, "Overview")
    expect(page.get_by_role("img", name="Perceptual distance")).to_be_visible()
    page.goto(f"{page.url}/{person.id}")
    distance = study.get(f"/participants/{person.id}").json()["distance"]
    sees(page, f"Distance{distance:.2f}")


@once
def test_errors_stand_beside_their_fields_and_nothing_typed_is_lost(admin, console):
    page = console("studies/new")
    field(page, "Arm’s name").fill("Arm A")
    field(page, "Places").fill("many")
    field(page, "Debrief").fill("Thank you")
    press(page, "Save as a draft")
    for label, says in (("Name", "required"), ("Places", "integer"), ("Arm’s name", "lower-case")):
        expect(field(page, label)).to_have_accessible_description(re.compile(says))
    expect(field(page, "Name")).to_be_focused()

    field(page, "Name").fill("Typed once")
    field(page, "Arm’s name").fill("a")
    field(page, "Places").fill(" 8 ")
    field(page, "Attention checks").fill("20")
    expect(field(page, "Attention checks")).to_have_accessible_description(re.compile("half"))
    field(page, "Attention checks").fill("")
    with outage(page):
        press(page, "Save as a draft")
        expect(page.locator(".save")).to_contain_text("What you typed is kept")
    page.reload()
    press(page, "Save as a draft")
    expect(page.get_by_text("This study is a draft")).to_be_visible()
    spec = admin.get(f"/v1/studies/{page.url.rpartition('/')[2]}").json()["spec"]
    assert (spec["name"], spec["participants"], spec["debrief"]) == ("Typed once", 8, "Thank you")


@once
def test_the_form_has_every_field_and_changes_only_what_was_typed(admin, console):
    arm = {"name": "a", "settings": {"reach": [0.4, 1.1]}, "aids": {"undo": False}, "choices": 3}
    (attribute, *_) = admin.get("/v1/models").json()["models"][0]["attributes"]
    condition = {attribute["name"]: attribute["values"][0]}
    study = Study(admin, draft=True, arms=[arm], condition=condition, seed=2**53, rating=True)
    page = console(f"studies/{study.id}/edit")
    field(page, attribute["name"]).last.select_option("")
    paths = page.evaluate(
        """async () => {
          const { ARM, FIELDS } = await import("./static/console/fields.js");
          return [...FIELDS.map(({ path }) => path), ...ARM.map(({ path }) => `arms.${path}`)];
        }"""
    )
    spec = study.details["spec"]
    groups = {name: spec[name] for name in ("checks", "codes", "parameters")}
    groups |= {"arms": spec["arms"][0], "arms.aids": spec["arms"][0]["aids"]}
    inner = {f"{name}.{key}" for name, group in groups.items() for key in group}
    assert set(paths) - {"arms"} == (set(spec) | inner) - set(groups)

    field(page, "Arm’s name").fill("b")
    press(page, "Save changes")
    expect(page.get_by_text("This study is a draft")).to_be_visible()
    changed = {"condition": {}, "arms": [spec["arms"][0] | {"name": "b"}]}
    assert study.get().json()["spec"] == spec | changed


def test_an_edit_that_lost_a_race_keeps_both_and_frozen_fields_say_why(admin, console):
    study = Study(admin)
    page = console(f"studies/{study.id}/edit")
    expect(field(page, "Answers from each")).to_be_disabled()
    expect(field(page, "Arm’s name")).to_be_disabled()
    sees(page, "people would search different generators")
    field(page, "Name").fill("Mine")
    field(page, "Debrief").fill("My thanks")
    study.edit(name="Theirs", participants=9).raise_for_status()
    press(page, "Save changes")
    expect(page.get_by_text("changed this too, to “Theirs”")).to_be_visible()
    expect(field(page, "Places")).to_have_value("9")
    expect(field(page, "Name")).to_have_value("Mine")
    button(page, "Save changes").click()
    follow(page, "Set-up")
    expect(page.locator("summary")).to_have_text(["name", "debrief", "name", "participants"])
    spec = study.get().json()["spec"]
    assert (spec["name"], spec["debrief"], spec["participants"]) == ("Mine", "My thanks", 9)

    press(page, "Copy")
    expect(field(page, "Answers from each")).to_be_enabled()
    expect(field(page, "Debrief")).to_have_value("My thanks")
    assert study.id not in page.url


def test_finding_people_and_why_they_are_flagged(admin, console):
    study = Study(admin, answers=4, checks={"attention": 2}, judge="colour")
    flagged = study.join("Ann/1 #?").complete(contrarily)
    study.join().answer(0)
    page = console(f"studies/{study.id}/participants")
    expect(page.locator("td a")).to_have_count(2)
    field(page, "Show").select_option("yes")
    expect(page.locator("td a")).to_have_text([flagged.id])
    sees(page, "Missed 2 of 2 attention checks")

    for id in ("nobody", " ann/1 #? "):
        field(page, "Pseudonym or platform id").fill(id)
        pause_is_over(page)
        page.keyboard.press("Enter")
        sees(page, "Nobody in this study has that id" if id == "nobody" else "Why they are flagged")
    expect(page.locator("figcaption")).to_have_count(5 + 1)
    page.locator("main img").last.evaluate("image => image.decode()")
    press(page, "Erase")
    press(page, "Yes, erase")
    expect(page.get_by_text("Nobody is flagged.")).to_be_visible()
    assert study.taken == 1


@once
def test_pages_of_people_and_a_search_for_flags_that_takes_several_calls(admin, console):
    study = Study(admin, participants=21)
    people = sorted((study.join() for _ in range(21)), key=lambda person: person.id)
    for _ in range(3):
        people[-1].answer(0, milliseconds=100)
    page = console(f"studies/{study.id}/participants")
    expect(page.locator("td a")).to_have_text([person.id for person in people[:20]])
    press(page, "Next")
    expect(page.locator("td a")).to_have_text([people[-1].id])
    expect(button(page, "Next")).to_be_focused()

    scans = []

    def scan_few(route):
        scans.append(route.request.url)
        route.continue_(url=re.sub(r"scan=\d+", "scan=8", route.request.url))

    page.route("**/participants?flagged=true*", scan_few)
    field(page, "Show").select_option("yes")
    expect(page.get_by_role("row", name=people[-1].id)).to_contain_text("3 of 3 answers within")
    study.edit(name="Polled again")
    sees(page, "Polled again")
    assert len(scans) == 3


def test_a_judges_hits(admin, console):
    source = Study(admin, answers=1, judge="colour")
    source.join().complete()
    study = Study(admin, mode="line-up", source=source.id, answers=1)
    judge = study.join().complete()
    hits = int(study.rows()[0]["correct"].lower() == "true")
    page = console(f"studies/{study.id}/participants")
    expect(page.get_by_role("cell", name=f"{hits} of 1")).to_be_visible()
    follow(page, judge.id)
    expect(page.get_by_role("row", name=f"main {hits} of 1")).to_be_visible()


@once
def test_a_redraw_takes_nothing_away(admin, console):
    study = Study(admin, participants=9)
    person = study.join()
    page = console(f"studies/{study.id}/participants", viewport={"width": 770, "height": 300})
    field(page, "Pseudonym or platform id").fill("half an i")
    link = page.get_by_role("link", name=person.id)
    link.focus()
    link.select_text()
    scrolled = page.evaluate("scrollY")
    study.edit(name="Renamed")
    person.answer(0)
    sees(page, "Renamed")
    expect(link).to_be_focused()
    assert page.evaluate("[scrollY, `${getSelection()}`]") == [scrolled, person.id]
    assert scrolled > 0
    expect(field(page, "Pseudonym or platform id")).to_have_value("half an i")
    study.join()
    expect(page.locator("td a")).to_have_count(2)  # By its own timer.
    expect(link).to_be_focused()

    follow(page, "Results")
    field(page, "Table").select_option("participants")
    field(page, "Format").select_option("jsonl")
    field(page, "Format").click()
    study.edit(name="Again")
    sees(page, "Again")
    expect(page.locator("select:open")).to_have_count(1)
    page.keyboard.press("Escape")
    for _ in range(2):
        name, path = saved(page, "Download")
        assert name == "participants.jsonl"
        assert len([json.loads(line) for line in path.read_text().splitlines()]) == 2
        follow(page, "Overview")
        follow(page, "Results")


def test_it_says_when_its_figures_are_stale_and_recovers(stack, console):
    study = Study(stack.admin)
    page = console(f"studies/{study.id}")
    sees(page, "0 of 4 places")
    page.clock.install()
    sees(page, "0 of 4 places")
    with outage(page):
        sees(page, "0 of 4 places")
        expect(page.locator("#stale")).to_contain_text("Out of date")
        page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 3600)
        study.join()
    # However long the outage, the next try is at most a second away. The page's clock stands still.
    page.clock.run_for(1000)
    expect(page.get_by_text("1 of 4 places")).to_be_visible()
    expect(page.locator("#stale")).to_be_empty()

    page.clock.resume()
    with stack.service.frozen():
        sees(page, "1 of 4 places")
        page.clock.run_for(3000)
        expect(page.locator("#stale")).to_contain_text("slow to answer")
    expect(page.locator("#stale")).to_be_empty()


@once
def test_a_plot_has_every_point_and_a_colour_for_each_of_16_arms(admin, console):
    arms = [{"name": f"arm{i}"} for i in range(16)]
    checks = {"attention": 0, "repeats": 0}
    study = Study(admin, mode="free", answers=23, arms=arms, participants=16, checks=checks)
    study.join().complete()
    study.join().answer(0)
    page = console(f"studies/{study.id}")
    expect(page.locator(".plot title", has_text="at 23 answers")).to_have_count(1)
    arms = study.get("/progress").json()["arms"]
    expect(page.locator(".plot circle")).to_have_count(sum(len(arm["seconds"]) for arm in arms))
    colours = page.locator(".legend line").evaluate_all(
        "lines => lines.map(line => line.getAttribute('stroke'))"
    )
    assert len(set(colours) - {None}) == 16


def test_scoring_that_failed_says_why_and_can_be_tried_again(admin, console, offer, tmp_path):
    broken = tmp_path / "broken"
    in_worker = "'worker' in __import__('sys').argv"
    line = f"assert not ({in_worker} and pathlib.Path({str(broken)!r}).exists())"
    model = offer(custom(tmp_path / "fragile", line))
    eventually(lambda: model in admin.get("/v1/models").text)
    study = Study(admin, name="Fragile", model=model, answers=1, judge="colour")
    broken.touch()
    study.join().complete()
    eventually(lambda: (study.get("/scoring").json()["job"] or {}).get("status") == "failed", 120)
    page = console("jobs")
    failed = page.get_by_role("row", name=re.compile(f"Score results.*{model} Fragile failed"))
    expect(failed).to_contain_text("AssertionError")
    page.goto(f"{admin.base_url}/console#/studies/{study.id}/results")
    sees(page, "AssertionError")
    broken.unlink()
    press(page, "Try again")
    eventually(lambda: not study.get("/scoring").json()["waiting"], 120)
    sees(page, "Distance against answers")


def test_keys_and_their_webhooks(admin, console):
    page = console("keys")
    assert KEY not in page.url
    field(page, "App").fill("My shop")
    field(page, "Sessions a day").fill("50")
    page.keyboard.press("Enter")
    expect(field(page, "App")).to_have_accessible_description(re.compile("Use 1 to 64 lower-case"))
    field(page, "App").fill("shop")
    pause_is_over(page)
    lost = lose_the_first_reply(page, "**/v1/keys")
    button(page, "Make a key").dblclick()
    expect(page.locator("dd code")).to_have_count(1)
    assert page.locator("dd code").inner_text() == lost[0]["key"]
    (key,) = admin.get("/v1/keys").json()["keys"]
    assert (key["id"], key["quota"]) == (lost[0]["id"], 50)

    with Receiver(500) as receiver:
        press(page, "Set webhook")
        field(page, "URL").fill(receiver.url)
        page.keyboard.press("Enter")
        sees(page, "whsec_")
        headers = bearer(lost[0]["key"])
        session = admin.post("/v1/sessions", json={"model": "faces"}, headers=headers).json()
        finish = {"json": {"revision": session["revision"]}, "headers": bearer(session["token"])}
        admin.post(f"/v1/sessions/{session['id']}/finish", **finish).raise_for_status()
        eventually(lambda: admin.get("/v1/webhooks").json()["failing"])
        sees(page, "1 failing")
        expect(page.get_by_role("row", name=session["id"])).to_contain_text("500")
        receiver.reply = 204
        press(page, "Send again now")
        eventually(lambda: not admin.get("/v1/webhooks").json()["failing"])
    press(page, "Revoke")
    press(page, "Yes, revoke")
    expect(page.get_by_text("There is none.")).to_be_visible()
    assert admin.get("/v1/sessions?user_id=a", headers=headers).status_code == 401


@once
def test_every_page_fits_320_pixels(admin, console):
    study = Study(admin, name="x" * 200, arms=[{"name": "y" * 64}], answers=1, judge="colour")
    person = study.join().complete()
    page, own = console(**SMALL), f"studies/{study.id}"
    ends = ("", "/participants", f"/{person.id}", "/results", "/setup", "/edit")
    for path in ("models", "jobs", "keys", "studies", "studies/new", *(own + end for end in ends)):
        page.evaluate(
            """(path) => new Promise((resolve) => {
              addEventListener("hashchange", resolve);
              location.hash = `#/${path}`;
            })""",
            path,
        )
        expect(page.locator("h1")).to_be_visible()
        if path.endswith("results"):
            expect(page.get_by_text("By arm")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 320, path


def test_jobs_say_what_they_are_for_and_why_they_ended(stack, admin, console):
    page = console("models")
    # Other tests may have left rows of their own that were rolled back.
    id = admin.get("/v1/models/faces/warm-starts").json()["current"]
    row = page.get_by_role("row").filter(has_text=id)
    press(row, "Roll back")
    expect(page.get_by_role("dialog")).to_contain_text("New sessions get no warm start")
    press(page, "Yes, roll back")
    press(row, "Reinstate")
    expect(row).to_contain_text("current")
    faces = page.locator("section", has=page.get_by_text(id))
    learnable = [f"Learn a new {kind}" for kind in ("warm start", "embedding", "interviewer")]
    expect(faces.get_by_role("button", name="Learn a new")).to_have_text(learnable)

    study = Study(admin, name="Taught", training_consent="Yes", judge="colour")
    person = study.join(training=True).complete(carefully)
    eventually(lambda: not study.get("/scoring").json()["waiting"], 120)
    stack.worker.stop()  # It would begin to learn.
    press(faces, "Learn a new warm start")
    press(page.get_by_role("row", name="Learn a warm start"), "Cancel")
    expect(page.get_by_role("row", name=re.compile("faces.*An operator cancelled"))).to_be_visible()
    admin.post("/v1/jobs", json={"kind": "maml", "model": "faces", "study": study.id})
    admin.delete(f"{study.path}/participants/{person.id}")
    sees(page, "withdrawn or erased")
    expect(page.get_by_role("row", name=re.compile("faces Taught cancelled"))).to_be_visible()
