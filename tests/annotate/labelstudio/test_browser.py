"""An annotator at work in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from mieds.annotate.labelstudio.review import DialogueCase, send_for_review
from mieds.annotate.suggestions.assisting import assist
from mieds.baseline.model import load_model
from mieds.schemas.dialogue import Label, Mention, Window
from mieds.schemas.ontology_file import load_ontology
from mieds.schemas.parquet import read_table

expect.set_options(timeout=60_000)

PLACE = """words => {
  const walker = document.createTreeWalker(document.querySelector('.mieds-said'), NodeFilter.SHOW_TEXT);
  while (!walker.nextNode().data.includes(words));
  const node = walker.currentNode, range = new Range(), start = node.data.indexOf(words);
  node.parentNode.scrollIntoViewIfNeeded();
  range.setStart(node, start), range.setEnd(node, start + words.length);
  const { left, right, top, height } = range.getBoundingClientRect();
  return [[left + 2, top + height / 2], [right - 2, top + height / 2]];
}"""


class Annotator:
    def __init__(self, page, studio):
        self.page, self.studio = page, studio
        self.ticked = page.locator(".htx-taxonomy .ant-select-selection-item")
        self.turns = page.locator('.dialogue [class*="dialoguetext"]')
        self.marks = page.locator(".mieds-said .htx-highlight[data-words]")

    def start(self, name, review=False):
        project = self.studio.projects(review)[name]["id"]
        self.page.goto(f"{self.studio.url}/user/login/?next=/projects/{project}/data")
        self.page.fill("#email", self.studio.accounts[name]["email"])
        self.page.fill("#password", self.studio.accounts[name]["password"])
        self.page.click("button[type=submit]")
        self.page.get_by_text("Label All Tasks").click()

    def tick(self, search, choice):
        self.page.click(".htx-taxonomy .ant-select-arrow", force=True)
        self.page.get_by_test_id("taxonomy-search").fill(search)
        self.page.locator(".ant-select-tree").get_by_text(choice, exact=True).click()
        self.page.keyboard.press("Escape")

    def type_and_tick(self, search, choice):
        self.press(*search)
        self.page.locator(".ant-select-tree").get_by_text(choice, exact=True).click()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def drag(self, words):
        first, last = self.page.evaluate(PLACE, words)
        self.page.mouse.move(*first)
        self.page.mouse.down()
        self.page.mouse.move(*last, steps=2)
        self.page.mouse.up()

    def sees(self, *words):
        """What stands beside each mark, in the order of the text."""
        expect(self.marks).to_have_count(len(words))
        for number, each in enumerate(words):
            expect(self.marks.nth(number)).to_have_attribute("data-words", each)

    def is_asked_on_closing(self):
        with self.page.expect_event("dialog") as closing:
            self.page.close(run_before_unload=True)
        assert closing.value.type == "beforeunload"
        closing.value.dismiss()

    def untick(self, text):
        self.ticked.filter(has_text=text).locator(".ant-select-selection-item-remove").click()

    def submit(self, by_key=False):
        with self.page.expect_response(lambda reply: "/annotations" in reply.url and reply.status == 201):
            self.press("Control+Enter") if by_key else self.page.get_by_label("Submit current").click()


@pytest.fixture
def annotator(browser, studio):
    with browser.new_context(viewport={"width": 1366, "height": 650}, service_workers="block") as context:
        context.set_default_timeout(60_000)
        context.route(re.compile(f"^(?!{re.escape(studio.url)}/)|/heidi-tips"), lambda route: route.abort())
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


def test_no_tick_is_lost_and_an_open_tab_follows_a_rename(annotator, run, windows, tmp_path):
    def scheme(items):
        (tmp_path / "scheme.yaml").write_text(
            f"categories: {{症状: {{statuses: [有], items: {items}}}}}", "utf-8"
        )
        return tmp_path / "scheme.yaml"

    windows(given=dialogue("心慌头晕", "嗯", "好"), ontology=load_ontology(scheme("[心慌, 头晕]")))
    run("export-labelstudio", "--annotators", "a,b", "--overlap", 1)
    page = annotator.page
    annotator.start("a")
    expect(page.get_by_text("还剩 3 个窗口")).to_be_visible()
    annotator.type_and_tick("xh", "心慌 有")
    page.route("**/api/**", lambda route: route.abort())
    page.locator(".dialogue").click()  # the list closes, and must not keep the last search
    expect(page.locator(".ant-select-tree")).to_be_hidden()
    annotator.type_and_tick("ty", "头晕 有")
    annotator.is_asked_on_closing()
    annotator.press("Control+Enter")
    expect(page.get_by_text("还没有保存")).to_be_visible()
    annotator.is_asked_on_closing()
    page.unroute("**/api/**")

    expect(annotator.turns).to_have_count(2)
    expect(annotator.ticked).to_have_text(["心慌 有", "头晕 有"])  # a shared window: one's own last answer
    run("export-labelstudio", "--ontology", scheme("{心悸: [心慌], 头晕: []}"))
    with page.expect_event("load"):
        annotator.submit(by_key=True)
    expect(annotator.turns).to_have_count(3)
    page.get_by_test_id("prev-task").click()
    expect(annotator.ticked).to_have_text(["心悸 有", "头晕 有"])
    run("pull-labelstudio")
    both = (Label("症状", "心悸", "有"), Label("症状", "头晕", "有"))
    assert [window.labels for window in read_table("annotations.parquet").windows] == [both, both]


CONSULTATION = "😊<b>$text</b>\n我心悸，夜里翻来覆去", "有胸痛吗？做个心电图", "没有。还咳嗽"
PALPITATIONS, SLEEP = (
    Mention(0, 15, 17, "症状", "心慌", "阳性"),
    Mention(0, 20, 24, "一般信息", "睡眠", "阴性"),
)
NO_PAIN, ECG = (
    Mention(1, 1, 3, "症状", "胸痛", "阴性", answer=2),
    Mention(1, 7, 10, "检查", "心电图", "医生阴性"),
)


def test_a_dialogue_is_corrected_by_keys_and_pulled_with_its_mentions(annotator, run, windows):
    windows(given=dialogue(*CONSULTATION, *["嗯"] * 196, "好像发烧了"))
    run("export-labelstudio", "--annotators", "a", "--by", "dialogue")
    annotator.start("a")
    page = annotator.page
    expect(annotator.marks).to_have_count(5)
    expect(page.get_by_text("Ctrl+Enter 提交")).to_be_in_viewport()
    annotator.marks.nth(2).hover()
    expect(page.locator(".mieds-tools").get_by_text("医生不建议", exact=True)).to_be_visible()
    annotator.press("4", "Shift+Tab", "Backspace", "Tab", "1", "Tab", "5", "Control+z", "Tab", "Tab", "2")
    annotator.marks.nth(3).click()
    annotator.press("Shift+Backspace")
    annotator.sees("心慌 患者有", "患者没有", "医生不建议")

    annotator.press("2")
    annotator.drag("翻来覆去")
    expect(page.locator(".mieds-picker input")).to_be_focused()
    annotator.press("Control+Enter")
    expect(page.get_by_role("alert").filter(has_text="请选项目")).to_be_visible()
    annotator.press("s", "m", "Enter", "Shift+Tab", "Tab", "3")
    expect(page.get_by_role("alert").filter(has_text="一般信息没有这个状态")).to_be_visible()
    annotator.sees("心慌 患者有", "睡眠 异常", "患者没有", "医生不建议")
    annotator.submit(by_key=True)
    run("pull-labelstudio")
    table = read_table("annotations.parquet")
    assert table.dialogues()[0].mentions == (PALPITATIONS, SLEEP, NO_PAIN, ECG)
    assert [Label("症状", "胸痛", "未知") in window.labels for window in table.windows[1:3]] == [True, False]


def test_the_dialogue_form_works_without_our_script(annotator, run, windows):
    windows(given=dialogue(*CONSULTATION))
    run("export-labelstudio", "--annotators", "a", "--by", "dialogue")
    page = annotator.page
    page.route("**/mieds/labelling.js*", lambda route: route.abort())
    annotator.start("a")
    page.locator('[data-label$=":咳嗽\u2060\u200b"]').click()
    annotator.press("Backspace")
    page.locator('[data-label*=":心电图"]').click()
    expect(page.locator(".mieds-tools").get_by_text("医生不建议", exact=True)).to_be_visible()
    annotator.press("4", "Escape", "2")
    page.click(".htx-taxonomy .ant-select-arrow", force=True)
    page.get_by_test_id("taxonomy-search").fill("(sm、")
    page.locator(".ant-select-tree").get_by_text(re.compile("^睡眠\u2060")).click()
    annotator.drag("翻来覆去")
    expect(page.locator('[data-label*=":睡眠"]')).to_be_visible()
    annotator.submit()
    run("pull-labelstudio")
    assert read_table("annotations.parquet").dialogues()[0].mentions == (PALPITATIONS, SLEEP, NO_PAIN, ECG)


def test_a_reviewer_takes_a_side_with_one_click_and_must_decide_all(annotator, run, windows):
    windows(given=dialogue(*CONSULTATION))
    run("export-labelstudio", "--annotators", "a", "--by", "dialogue")
    table, cough = read_table("windows.parquet"), Mention(2, 4, 6, "症状", "咳嗽", "阳性")
    disputes = [
        [SLEEP, SLEEP._replace(start=18, item="精神状态")],
        [ECG, ECG._replace(status="未知")],
        [cough, None],
    ]
    send_for_review(table, [DialogueCase(table.dialogues()[0], [PALPITATIONS, NO_PAIN], disputes)], "c")
    annotator.start("c", review=True)
    expect(annotator.page.locator(".htx-highlight.__active")).to_have_text("翻来覆去")
    annotator.page.get_by_role("button", name="睡眠 异常").click()
    annotator.press("4", "Control+Enter")
    expect(annotator.page.get_by_role("alert").filter(has_text="“咳嗽”还没有决定")).to_be_visible()
    annotator.press("w")
    annotator.submit()
    run("pull-labelstudio")
    assert read_table("annotations.parquet").dialogues()[0].mentions == (PALPITATIONS, SLEEP, NO_PAIN, ECG)
