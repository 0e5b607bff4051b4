import json
import re
from functools import partial
from itertools import permutations
from pathlib import Path

import pytest

from mieds.annotate.labelstudio.campaign import LabelHistory
from mieds.annotate.labelstudio.dialogue_form import SIDES, UNDECIDED
from mieds.annotate.labelstudio.runs import mark_runs, mended
from mieds.baseline.evaluation.crossval import out_of_fold
from mieds.core.language import in_language
from mieds.core.writing import write_json
from mieds.dataset.auditing.audit import audit
from mieds.dataset.auditing.phrases import grow_ontology
from mieds.dataset.items import named_items
from mieds.schemas import table as tables
from mieds.schemas.dialogue import Dialogue, Label, Mention, Utterance, Window, group_dialogues
from mieds.schemas.ontology_file import cardiology, load_ontology, ontology_from_data
from mieds.schemas.parquet import read_table, write_table
from mieds.schemas.table import Kind, Table

SHOCK = Label("症状", "休克", "阳性")
DIZZY = Label("症状", "头晕", "阳性")


def saying(id_, text, labels=None):
    return Window(id_, 0, ("", "patient"), ("", text), labels)


@pytest.fixture
def planted(sample):
    """The sample with three mistakes, and the correction of each: what to remove and what to add."""
    windows, corrections = list(sample.windows), {}
    steady = {
        w.dialogue_id: (row, label)
        for row, w in enumerate(windows[1:-1], 1)
        for label in w.labels
        if w.window_index and label.status == "阳性" and label in windows[row - 1].labels
        if windows[row + 1].window_index and label in windows[row + 1].labels
    }
    for (row, label), kind in zip(steady.values(), ("added", "dropped", "changed"), strict=False):
        remove = {"added": SHOCK, "changed": label._replace(status="阴性")}.get(kind)
        add = None if kind == "added" else label
        labels = [x for x in (*windows[row].labels, remove) if x and x != add]
        windows[row] = windows[row]._replace(labels=tuple(labels))
        corrections[windows[row].key] = (remove, add)
    return windows, corrections


def test_planted_mistakes_head_the_ranking_with_corrections_and_reasons(cli, save, planted):
    windows, corrections = planted
    save(windows)
    output = cli("audit", "--json").stdout
    assert "休克" in output
    result = json.loads(output)
    assert result["modelled_windows"] == len(windows)
    scores = [suspect["score"] for suspect in result["suspects"]]
    assert scores == sorted(scores, reverse=True)
    top = {(s["dialogue_id"], s["window_index"]): s for s in result["suspects"][:6]}
    for key, correction in corrections.items():
        assert tuple(x and Label(**x) for x in (top[key]["remove"], top[key]["add"])) == correction
    reasons = " ".join(reason for key in corrections for reason in top[key]["reasons"])
    for reason in ("the model doubts 休克", "no listed word for 休克", "flickers"):
        assert reason in reasons


def test_row_order_and_cutting_into_parts_lose_no_mistake(save, planted, monkeypatch):
    windows, corrections = planted
    monkeypatch.setattr(tables, "PART_WINDOWS", 120)
    monkeypatch.setattr("mieds.core.parallel.cores", lambda: 2)
    result = audit(save(windows[::-1]), lambda part: out_of_fold("lexicon", part, 2), model_windows=1)
    assert result.dialogues == 40 and 0 < result.modelled_windows < len(windows)
    assert {(s.dialogue_id, s.window_index) for s in result.likely_errors} >= corrections.keys()


def test_unlabelled_and_reviewed_windows_are_not_suspects(save, made_up):
    def suspects(labels, decision):
        windows = made_up("a", (DIZZY,), turns=5)
        windows[2] = windows[2]._replace(labels=labels)
        return [s.window_index for s in audit(save(windows, decision=[decision] * 5)).likely_errors]

    assert suspects((), "single") == [2]
    assert suspects(None, "tie") == suspects((), "review") == []


def test_too_few_dialogues_for_a_model_are_checked_without_one(cli, save, made_up):
    save(made_up("a", (DIZZY,)))
    result = cli("audit")
    assert "without a model" in result.stderr
    assert "likely label errors" in result.stdout


def test_an_unlabelled_table_is_checked_for_repeats_details_and_clinical_words(cli, save, made_up):
    windows = made_up("a", None) + made_up("b", None, text="a") + [saying("c", "电话13800138000请回电")]
    windows += [saying(f"d{n}", text) for n, text in enumerate(["有胃炎", "是胃炎吗", "胃炎犯了还头晕"])]
    source = save(windows, "windows.parquet", Kind.WINDOWS)
    result = json.loads(cli("audit", source, "--json", "--report", "audit.html").stdout)
    assert result["duplicates"] == [["a", "b"]]
    assert result["suspects"] == result["rare_items"] == []
    assert [(d["dialogue_id"], d["text"]) for d in result["personal_details"]] == [("c", "13800138000")]
    assert [(p["phrase"], p["dialogues"]) for p in result["missed_phrases"]] == [("胃炎", 3)]


def test_a_phrase_that_annotators_take_for_an_item_is_offered_as_its_synonym(save):
    texts = ["今天有点迷糊", "起床就迷糊", "总是迷糊", "今天头晕"]
    windows = [saying(text, text, (DIZZY,)) for text in texts] + [saying("other", "今天很好", ())]
    result = audit(save(windows))
    assert [(p.phrase, p.item, p.precision) for p in result.missed_phrases] == [("迷糊", "头晕", 1)]


def test_rare_items_are_counted_in_dialogues(save, made_up):
    windows = [w for n in range(40) for w in made_up(f"d{n}", (DIZZY, SHOCK) if n < 20 else (DIZZY,))]
    rare = {found.item: (found.dialogues, found.too_rare_to) for found in audit(save(windows)).rare_items}
    assert (rare["休克"], rare["心慌"]) == ((20, ["test"]), (0, ["learn", "test"]))
    assert "头晕" not in rare


def test_names_are_looked_up_as_text_in_any_letter_case():
    data = {"categories": {"检查": {"statuses": ["有"], "items": ["pet-ct", "a+b (c)", "."]}}}
    ontology = ontology_from_data(data, Path("mine"))
    table = Table.from_windows(Kind.WINDOWS, [saying("a", "PET-CT"), saying("b", "a+b (c)")], ontology)
    assert named_items(table)[0].tolist() == [[True, False, False], [False, True, False]]


def test_the_repeats_of_cmdd_are_found_within_and_across_its_files(cli, shared):
    cli("import-mie", shared / "data/cmdd")
    result = json.loads(cli("audit", "splits", "--model-windows", 0, "--json").stdout)
    assert (len(result["duplicates"]), len(result["leaks"])) == (17, 4)
    assert {"train-92": "train", "dev-314": "dev"} in result["leaks"]


def test_suspects_go_to_a_reviewer_once(cli, save, planted):
    save(planted[0])
    options = ["--model-windows", 0, "--review", "wang", "--limit", 4, "-o", "review"]
    sent = re.search(r"([1-9]\d*) new", cli("audit", *options).stderr)[1]
    assert any("休克" in path.read_text("utf-8") for path in Path("review").glob("*.json"))
    assert re.search(f" 0 new .*, {sent} sent before", cli("audit", *options).stderr)


def test_an_empty_table_is_refused(cli):
    write_table(Table.from_windows(Kind.LABELLED, [], cardiology()), "labelled.parquet")
    assert "holds no windows" in cli("audit", fails=True).stderr


def test_the_report_shows_markup_as_text(browser, save, tmp_path):
    text = "<script>alert(1)</script> =1+1 $dialogue 胸闷"
    windows = [saying(id_, text, (SHOCK,)) for id_ in ("<b>a</b>", "b")] + [
        saying(f"c{n}", str(n), ()) for n in range(200)
    ]
    audit(save(windows), report=tmp_path / "audit.html")
    page = browser.new_page()
    page.goto((tmp_path / "audit.html").as_uri())
    assert text in page.inner_text(".card")
    assert "<b>a</b>" in page.inner_text("body")
    assert page.locator("script").count() == 0
    page.close()


def consultations(wrong):
    """Patients who have one complaint and deny another. In the first, the denial has the status `wrong`."""
    names = ["胸闷", "头晕", "心慌", "咳嗽", "乏力", "发热"]
    for n, (has, lacks) in enumerate(permutations(names, 2)):
        texts = [f"我{has}{n + 2}天了", f"有没有{lacks}？", f"没有{lacks}", *["先休息", "好的，那吃什么"] * 3]
        turns = tuple(Utterance(("patient", "doctor")[i % 2], text) for i, text in enumerate(texts))
        marks = [
            Mention(0, 1, 3, "症状", has, "阳性"),
            Mention(2, 2, 4, "症状", lacks, "阴性" if n else wrong),
        ]
        yield Dialogue(f"d{n}", turns, tuple(marks))


def without_mentions(table):
    return Table.from_windows(table.kind, [w._replace(mentions=None) for w in table.windows], table.ontology)


@pytest.mark.parametrize("marked", [True, False])
@pytest.mark.parametrize("model", [None, partial(out_of_fold, "quick", folds=2)])
def test_a_wrong_status_through_a_run_is_one_suspect_under_its_first_window(marked, model):
    table = Table.from_dialogues(list(consultations("阳性")), cardiology())
    suspects = audit(table if marked else without_mentions(table), model).suspects
    worst = suspects[0]
    assert (worst.dialogue_id, worst.window_indexes) == ("d0", range(2, 7))
    assert (worst.remove, worst.add) == (DIZZY, DIZZY._replace(status="阴性"))
    assert [m[:3] for m in worst.mentions] == [(2, 2, 4)] * marked
    assert [s for s in suspects if s.remove == DIZZY and s.dialogue_id == "d0"] == [worst]
    assert "“有没有头晕？ → 没有” reads as 头晕/阴性" in worst.reasons
    with in_language("zh"):
        assert "“有没有头晕？ → 没有”应理解为 头晕/阴性" in worst.translated_reasons()


def review(cli, choose):
    """Send the worst suspect, answer each task with what `choose` makes of its form, and settle the table."""
    sent = cli("audit", "--model-windows", 0, "--review", "wang", "--limit", 1, "-o", "review").stderr
    tasks = [task for path in Path("review").glob("*tasks-*.json") for task in json.loads(path.read_bytes())]
    for number, task in enumerate(tasks, 1):
        result = choose(task["predictions"][0]["result"])
        task |= {"id": number, "annotations": [{"id": number, "result": result}]}
    write_json(Path("export.json"), tasks)
    cli("pull-labelstudio", "export.json")
    cli("adjudicate")
    return sent, tasks, read_table("labelled.parquet")


def siding_with(side):
    def choose(result):
        for entry in result:
            if entry["value"].get("labels") == [UNDECIDED]:
                entry["value"]["labels"] = [list(SIDES)[side]]
        return result

    return choose


@pytest.mark.parametrize("marked", [True, False])
@pytest.mark.parametrize("side, status", [(0, "阳性"), (1, "阴性")])
def test_one_verdict_in_the_dialogue_settles_the_whole_run(cli, marked, side, status):
    table, right = (Table.from_dialogues(list(consultations(s)), cardiology()) for s in ("阳性", status))
    write_table(table if marked else without_mentions(table), "labelled.parquet")
    sent, (task,), settled = review(cli, siding_with(side))
    assert "1 new dialogues" in sent and "应理解为" in task["data"]["answers"]
    assert {w.key: set(w.labels) for w in settled.windows} == {w.key: set(w.labels) for w in right.windows}
    assert (settled.dialogues()[0].mentions is not None) == marked
    assert "d0" not in {suspect.dialogue_id for suspect in audit(settled).suspects}


def test_a_run_with_no_word_to_mark_goes_for_review_window_by_window(cli, save, made_up):
    windows = [
        w for n in range(30) for w in made_up(f"d{n}", (DIZZY if n else DIZZY._replace(status="阴性"),))
    ]
    save(windows)
    assert (
        "4 new windows"
        in cli("audit", "--model-windows", 0, "--review", "wang", "--limit", 1, "-o", "r").stderr
    )


def test_marks_left_alone_change_no_window_label(chunyu):
    history = LabelHistory(chunyu.ontology)
    for windows in list(group_dialogues(chunyu.windows).values())[:40]:
        marks = mark_runs(windows, [], chunyu.ontology)
        again = mended(windows, json.loads(json.dumps(marks.runs)), marks.settled, history)
        assert [set(w.labels) for w in again] == [set(w.labels) for w in windows]


def test_a_reviewer_may_remove_and_add_marks_too():
    windows = without_mentions(Table.from_dialogues([next(consultations("阴性"))], cardiology())).windows
    marks, rest = mark_runs(windows, [], cardiology()), Mention(3, 1, 3, "一般信息", "睡眠", "未知")
    again = mended(windows, marks.runs, [marks.settled[1], rest], LabelHistory(cardiology()))
    assert [[label.item for label in w.labels] for w in again[1:4]] == [[], ["头晕"], ["头晕", "睡眠"]]


def test_one_phone_number_stands_before_117_names_in_its_sentence(cli, save, browser):
    names = [saying(f"n{n}", f"我叫周雨桐，{n}岁") for n in range(117)]
    source = save([*names, saying("last", "头晕的话打13800138000找我")], "windows.parquet", Kind.WINDOWS)
    cli("audit", source, "--report", "audit.html")
    with browser.new_page() as page:
        page.goto(Path("audit.html").resolve().as_uri())
        assert page.inner_text(".detail mark") == "13800138000"
        assert "头晕的话打13800138000找我" in page.inner_text(".detail")
        assert "Showing 100 of 117" in page.inner_text("body")


def test_details_in_ids_are_found_and_never_printed(cli, save, made_up):
    source = save(
        made_up("周雨桐_13912345670", None) + made_up("b", None, "周雨桐_13912345670"),
        "w.parquet",
        Kind.WINDOWS,
    )
    assert [(d.kind, d.in_id) for d in audit(source).personal_details] == [("phone", True), ("name", True)]
    assert not re.search("周雨桐|1391234", cli("audit", source).output)


def test_missed_phrases_become_an_ontology_file_without_filler(cli, save):
    texts = [f"{n}天了，闹肚子，胃炎是常见病吗，有并发症吗，不舒服，吃了布洛芬" for n in range(3)]
    source = save([saying(text, text) for text in texts], "windows.parquet", Kind.WINDOWS)
    cli("audit", source, "--grow-ontology", "mine.yaml")
    grown = load_ontology("mine.yaml")
    assert grown == grow_ontology(source) and grown.covers(cardiology())
    assert grown.items.keys() - cardiology().items.keys() == {("症状", "胃炎"), ("药物", "布洛芬")}
    assert grown.items["症状", "腹部不适"].synonyms[-1] == "闹肚子"
    assert "may hold your edits" in cli("audit", source, "--grow-ontology", "mine.yaml", fails=True).stderr
    assert audit(source, ontology="mine.yaml").missed_phrases == []


def test_any_ontology_survives_being_grown(tmp_path):
    items = {"a: b": ["#x", "no"], "null": [], "1": {"gloss": "it's {one}\nor two"}}
    ontology = ontology_from_data(
        {"categories": {"[检查]": {"statuses": ["yes"], "items": items}}}, Path("on")
    )
    table = Table.from_windows(Kind.WINDOWS, [saying(str(n), f"胃镜{n}") for n in range(3)], ontology)
    grown = grow_ontology(table, tmp_path / "mine.yaml")
    assert load_ontology(tmp_path / "mine.yaml") == grown != ontology
