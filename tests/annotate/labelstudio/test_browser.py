"""An annotator at work in Chromium."""

import pytest
from playwright.sync_api import expect

from mieds.annotate.suggestions.assisting import assist
from mieds.baseline.model import load_model
from mieds.schemas.dialogue import Label, Window
from mieds.schemas.ontology_file import load_ontology
from mieds.schemas.parquet import read_table

expect.set_options(timeout=60_000)


class Annotator:
    def __init__(self, page, studio):
        self.page, self.studio = page, studio
        self.ticked = page.locator(".htx-taxonomy .ant-select-selection-item")
        self.turns = page.locator('.dialogue [class*="dialoguetext"]')

    def start(self, name):
        self.page.goto(
            f"{self.studio.url}/user/login/?next=/projects/{self.studio.projects()[name]['id']}/data"
        )
        self.page.fill("#email", self.studio.accounts[name]["email"])
        self.page.fill("#password", self.studio.accounts[name]["password"])
        self.page.click("button[type=submit]")
        self.page.get_by_text("Label All Tasks").click()

    def tick(self, search, choice):
        self.page.click(".htx-taxonomy .ant-select-arrow", force=True)
        self.page.get_by_test_id("taxonomy-search").fill(search)
        self.page.locator(".ant-select-tree").get_by_text(choice, exact=True).click()
        self.page.keyboard.press("Escape")

    def untick(self, text):
        self.ticked.filter(has_text=text).locator(".ant-select-selection-item-remove").click()

    def submit(self):
        with self.page.expect_response(lambda reply: "/annotations" in reply.url and reply.status == 201):
            self.page.get_by_label("Submit current annotation").click()


@pytest.fixture
def annotator(browser, studio):
    def only_the_server(route):
        ours = route.request.url.startswith(f"{studio.url}/") and "/heidi-tips" not in route.request.url
        route.continue_() if ours else route.abort()

    with browser.new_context(viewport={"width": 1400, "height": 800}) as context:
        context.set_default_timeout(60_000)
        context.route("**/*", only_the_server)
        yield Annotator(context.new_page(), studio)


def dialogue(*texts):
    speakers, texts = ("",) * 4 + ("patient", "doctor") * len(texts), ("",) * 4 + texts
    return [Window("d", i, speakers[i : i + 5], texts[i : i + 5]) for i in range(len(texts) - 4)]


def test_the_form_is_filled_from_the_previous_window_corrected_and_pulled(annotator, run, windows):
    windows(given=dialogue("您好，我身上烫得很", "建议做个心电图", "好的"))
    run("export-labelstudio", "--annotators", "a")
    with assist(load_model("lexicon"), port=0):
        annotator.start("a")
        expect(annotator.page.get_by_label("本窗口无标签")).to_be_checked()
        annotator.tick("发烧", "发热 患者有")
        annotator.submit()

        expect(annotator.ticked).to_have_text(["发热 患者有", "心电图 医生建议"])
        cards = annotator.page.locator('.dialogue [data-testid^="phrase:"]')
        assert [card.evaluate("c => getComputedStyle(c).boxShadow") != "none" for card in cards.all()] == [
            False,
            True,
        ]
        annotator.untick("心电图")
        annotator.tick("心悸", "心慌 患者没有")
        annotator.submit()

        expect(annotator.turns).to_have_count(3)
        expect(annotator.ticked).to_have_text(["发热 患者有", "心慌 患者没有"])
        annotator.submit()
    run("pull-labelstudio")
    table = read_table("annotations.parquet")
    fever, calm = Label("症状", "发热", "阳性"), Label("症状", "心慌", "阴性")
    assert [window.labels for window in table.windows] == [(fever,), (fever, calm), (fever, calm)]
    assert table.column("annotator") == ["a"] * 3
    assert table.column("suggestion_shown") == [True] * 3
    assert table.column("suggestion_changed") == [True, True, False]


def test_odd_text_and_names_stay_text_and_nothing_here_can_be_ticked(annotator, run, windows, tmp_path):
    odd = ["=1+1 $dialogue <script>document.title='run'</script>", "<b>好</b>"]
    scheme = "categories: {检查: {statuses: [做了], items: [pet-ct, '$dialogue<i>&\"']}}"
    (tmp_path / "scheme.yaml").write_text(scheme, "utf-8")
    (tmp_path / "rules.txt").write_text("<u>我们的规定</u>", "gbk")
    ontology = load_ontology(tmp_path / "scheme.yaml")
    windows(given=dialogue(*odd), ontology=ontology)
    run("export-labelstudio", "--annotators", "张三", "--guidelines", "rules.txt")
    annotator.start("张三")
    expect(annotator.turns).to_have_text(odd[:1])
    annotator.tick("pet", "pet-ct 做了")
    annotator.tick("dialogue", '＄dialogue<i>&" 做了')
    annotator.submit()
    expect(annotator.turns).to_have_text(odd)
    expect(annotator.page.get_by_label("Submit current annotation")).to_be_disabled()
    annotator.page.get_by_role("button", name="Instructions").first.click()
    expect(annotator.page.get_by_text("<u>我们的规定</u>")).to_be_visible()
    annotator.page.keyboard.press("Escape")
    annotator.page.get_by_text("本窗口无标签", exact=False).first.click()
    annotator.submit()
    assert annotator.page.title() != "run"
    run("pull-labelstudio")
    assert [window.labels for window in read_table("annotations.parquet").windows] == [ontology.labels, ()]
