import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from mieds.baseline.evaluation.crossval import cross_validate
from mieds.baseline.evaluation.evaluate import evaluate
from mieds.baseline.model import predict_table
from mieds.core.writing import write_json_lines
from mieds.dataset.spans import export_spans
from mieds.schemas.dialogue import Dialogue, Mention, Utterance
from mieds.schemas.ontology_file import cardiology
from mieds.schemas.parquet import write_table
from mieds.schemas.table import Kind, Table

TEXT = "我胸闷，没有头晕。脑壳发木"
TIGHT = Mention(0, 1, 3, "症状", "胸闷", "阳性")
DIZZY = Mention(0, 6, 8, "症状", "头晕", "阴性")
UNLISTED = Mention(0, 9, 13, "症状", "", "阳性")


def table(*mentions, id_="d", text=TEXT):
    return Table.from_dialogues([Dialogue(id_, (Utterance("patient", text),), mentions)], cardiology())


GOLD = table(TIGHT, DIZZY, UNLISTED)


def test_a_model_is_given_the_gold_spans_and_its_file_is_not(cli):
    write_table(GOLD, "gold.parquet")
    cli("predict", "lexicon", "gold.parquet")
    model, file = (
        json.loads(cli("evaluate", source, "gold.parquet", "--json").stdout)["mention"]
        for source in ("lexicon", "predictions.parquet")
    )
    assert model["found"] == file["found"]
    assert [model["found"][key] for key in ("precision", "recall", "f1")] == [1, 2 / 3, 0.8]
    assert (model["status"]["macro_f1"], file["status"]["macro_f1"]) == (1, pytest.approx((2 / 3 + 1) / 2))
    assert "status of given spans" in cli("evaluate", "lexicon", "gold.parquet").stdout


def test_one_long_span_finds_one_mention():
    found = evaluate(table(TIGHT._replace(start=0, end=len(TEXT))), GOLD).mention.found
    assert (found.precision, found.recall) == (1, 1 / 3)


def test_window_labels_give_no_mention_scores():
    plain = Table.from_windows(Kind.LABELLED, [w._replace(mentions=None) for w in GOLD.windows], cardiology())
    assert evaluate("lexicon", plain).mention is evaluate(plain, GOLD).mention is None


@given(
    st.lists(st.tuples(*[st.sampled_from(["阳性", "阴性", "未知", "不标注"])] * 2), min_size=1, max_size=12)
)
def test_status_macro_f1_equals_scikit_learns(pairs):
    truth, said = zip(*pairs, strict=True)
    gold, predicted = (
        table(*(Mention(0, at, at + 1, "症状", "", status) for at, status in enumerate(side)))
        for side in (truth, said)
    )
    expected = f1_score(truth, said, labels=sorted(set(truth)), average="macro")
    assert evaluate(predicted, gold, resamples=0).mention.status.macro_f1 == pytest.approx(expected)


def test_span_lines_are_matched_by_text_and_an_invented_label_is_wrong(tmp_path):
    other = table(id_="e", text="我心慌")
    gold = Table.from_dialogues(
        [*GOLD.dialogues(), replace(other.dialogues()[0], mentions=(TIGHT._replace(item="心慌"),))],
        cardiology(),
    )
    theirs = table(TIGHT, DIZZY._replace(item="眩晕症"), id_="e")
    export_spans(theirs, tmp_path / "theirs.jsonl")
    result = evaluate(tmp_path / "theirs.jsonl", gold, against="lexicon", report=tmp_path / "errors.html")
    assert (result.window["full"].precision, result.window["full"].recall) == (0.25, 0.25)
    assert (result.invented_labels, result.unanswered_dialogues) == (1, 1)
    assert (result.mention.found.precision, result.comparison.window.other_f1) == (1, 1)


def test_records_are_scored_by_dialogue_alone(cli, tmp_path):
    findings = [TIGHT.label._asdict(), DIZZY.label._replace(status="可疑")._asdict()]
    write_json_lines(tmp_path / "theirs.jsonl", [{"id": "d", "findings": findings}])
    write_table(GOLD, "gold.parquet")
    arguments = "evaluate", "theirs.jsonl", "gold.parquet", "--against", "lexicon", "--report", "errors.html"
    result = json.loads(cli(*arguments, "--json").stdout)
    assert result["window"] is result["mention"] is result["comparison"]["window"] is None
    assert (result["dialogue"]["full"]["f1"], result["dialogue"]["item"]["f1"]) == (0.5, 1)
    assert "1 labels are outside the ontology" in cli(*arguments).stderr


def test_a_models_records_score_as_it_does(cli, project):
    cli("predict", project / "model", project / "splits", "--records", "records.jsonl")
    own = evaluate(project / "model", project / "splits")
    assert evaluate("records.jsonl", project / "splits").dialogue == own.dialogue


def test_other_json_is_refused_with_the_two_forms(cli, tmp_path):
    write_table(GOLD, "gold.parquet")
    write_json_lines(tmp_path / "theirs.jsonl", [{"id": "d", "answer": "胸闷"}])
    assert (
        "neither mentions nor findings" in cli("evaluate", "theirs.jsonl", "gold.parquet", fails=True).stderr
    )


def test_cross_validation_scores_mentions(sample):
    marked = Table.from_dialogues(predict_table("lexicon", sample).dialogues(), sample.ontology)
    shuffled = marked.take(reversed(range(len(marked))))
    mention = cross_validate(shuffled, "lexicon", folds=2).mention
    assert mention.found.f1 == 1 and mention.status.spans_given and mention.status.accuracy > 0.9
