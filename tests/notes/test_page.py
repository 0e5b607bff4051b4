import json
import re
from pathlib import Path

import pytest

TALKS = {
    "first": ["宝宝发热两天了，体温38.5度", "<script>alert(1)</script> $dialogue"],
    "second": ["宝宝咳嗽两天了", "有没有胸痛？", "没有，谢谢"],
    "third": ["宝宝腹泻3天了", "多喝水"],
}


@pytest.fixture
def opened(cli, browser):
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])

    def open_page(model, language="en"):
        records = (
            {
                "id": name,
                "messages": [{"speaker": ("患者", "医生")[n % 2], "text": t} for n, t in enumerate(talk)],
            }
            for name, talk in TALKS.items()
        )
        Path("visits.jsonl").write_text("\n".join(map(json.dumps, records)), encoding="utf-8")
        cli("write-notes", model, "visits.jsonl", "-o", "notes.html", "--language", language)
        page = context.new_page()
        page.goto(Path("notes.html").resolve().as_uri())
        return page

    yield open_page
    context.close()


def copied(page):
    page.keyboard.press("ControlOrMeta+c")
    return page.evaluate("navigator.clipboard.readText()")


def test_a_copy_holds_the_note_and_no_reference_numbers(cli, opened, note_model):
    page = opened(note_model)
    cli("write-notes", note_model, "visits.jsonl")
    note = json.loads(Path("notes.jsonl").read_bytes().splitlines()[0])["note"]
    page.click("#d1 .clean")
    assert copied(page).splitlines() == [f"{name}：{text}" for name, text in note.items() if text]
    page.evaluate("getSelection().selectAllChildren(document.querySelector('#d1 .columns'))")
    text = copied(page)
    assert set(re.findall(r"[\d.]+", text)) == {"38.5", "1"}
    assert "alert(1)</script> $dialogue" in text


def test_each_note_is_listed_and_printed_on_a_page_of_its_own(opened, note_model):
    page = opened(note_model, "zh")
    assert page.locator("nav li").all_inner_texts()[1] == "second 咳嗽两天。"
    page.click("nav a:text('third')")
    page.click(".card:target .note a")
    assert page.inner_text(".turn:target mark") == "宝宝腹泻3天了"
    assert len(re.findall(rb"/Type\s*/Page\b", page.pdf())) == len(TALKS)
    page.emulate_media(media="print")
    for name, card in zip(TALKS, page.locator(".card").all(), strict=True):
        assert card.inner_text().split()[:2] == [name, "本草稿由程序生成，须经医生对照对话核对。"]


def test_a_record_marks_the_words_and_the_answer_and_fits_a_phone(opened):
    page = opened("lexicon")
    page.set_viewport_size({"width": 340, "height": 700})
    page.locator("#d2").scroll_into_view_if_needed()
    assert page.locator("#d2 mark").all_text_contents()[-2:] == ["胸痛", "没有"]
    assert "clinician" in page.inner_text("#d2 .notice")
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
