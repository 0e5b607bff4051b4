import json
import random
from itertools import islice

import pytest

from mieds.baseline.model import load_model
from mieds.baseline.selection import rank_dialogues, select_dialogues
from mieds.core.errors import MiedsError
from mieds.schemas.dialogue import Label, Window
from mieds.schemas.ontology_file import cardiology
from mieds.schemas.parquet import read_table, write_table
from mieds.schemas.table import Kind, Table

DIZZY = (Label("症状", "头晕", "阳性"),)


def saying(id_, text, labels=None):
    return Window(id_, 0, ("", "patient"), ("", text), labels)


def save(path, windows, kind=Kind.WINDOWS, **columns):
    write_table(Table.from_windows(kind, windows, cardiology(), **columns), path)
    return path


def picked(selection):
    return [pick.dialogue_id for pick in selection.picks]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_items_that_the_labels_lack_come_first_and_small_talk_last():
    save("windows.parquet", [saying("chat", "谢谢"), saying("common", "我头晕"), saying("rare", "我背痛")])
    save("done.parquet", [saying(str(n), f"头晕{n}天", DIZZY) for n in range(5)], Kind.LABELLED)
    result = select_dialogues(labelled=["done.parquet"])
    assert picked(result) == ["rare", "common", "chat"]
    assert result.picks[0].items == ["背痛"]


def test_a_batch_does_not_spend_itself_on_one_item():
    texts = ["头晕，胸闷，恶心，咳嗽", "又恶心又胸闷还头晕咳嗽", "背痛，出汗，水肿"]
    save("windows.parquet", [saying(str(n), text) for n, text in enumerate(texts)])
    assert "2" in picked(select_dialogues(count=2))


def test_labelled_and_handed_out_dialogues_and_all_repeats_are_left_out():
    texts = {"done": "我头晕", "copy": "我头晕！", "sent": "我胸闷", "new": "我背痛", "twin": "我背痛"}
    save("windows.parquet", [saying(*pair) for pair in texts.items()])
    save("done.parquet", [saying("done", "我头晕", DIZZY)], Kind.ANNOTATIONS, annotator=["li"])
    save("sent.parquet", [saying("sent", "我胸闷")])
    result = select_dialogues(labelled=["done.parquet", "sent.parquet"])
    assert (picked(result), result.already_labelled, result.repeats) == (["new"], 2, 2)
    with pytest.raises(MiedsError, match="every dialogue is labelled"):
        select_dialogues("sent.parquet", labelled=["windows.parquet"])


def test_an_id_that_another_corpus_used_for_other_text_is_still_open():
    save("windows.parquet", [saying("raw-0", "我背痛")])
    save("done.parquet", [saying("raw-0", "我头晕", DIZZY)], Kind.LABELLED)
    assert picked(select_dialogues(labelled=["done.parquet"])) == ["raw-0"]


def test_the_pool_is_never_replaced():
    save("windows.parquet", [saying("a", "我头晕")])
    with pytest.raises(MiedsError, match="also an input"):
        select_dialogues(output="windows.parquet")


def test_the_command_learns_from_the_labels_here_and_feeds_label_studio(cli, sample):
    done = [dialogue.id for dialogue in sample.dialogues()[:15]]
    write_table(sample.of_dialogues(done), "labelled.parquet")
    pool = [window._replace(labels=None) for window in sample.windows]
    save("windows.parquet", pool)
    result = json.loads(cli("select", "--count", 5, "--json").stdout)
    ids = [pick["dialogue_id"] for pick in result["picks"]]
    assert (result["model"], result["candidates"], len(ids)) == ("quick", 25, 5)
    assert set(ids).isdisjoint(done)
    whole_dialogues = [window for id_ in ids for window in pool if window.dialogue_id == id_]
    assert read_table("selected.parquet", Kind.WINDOWS).windows == whole_dialogues
    cli("export-labelstudio", "selected.parquet", "--annotators", "li,wang", "-o", "upload")


def test_no_dialogue_is_picked_twice_while_batches_are_out(cli, sample):
    pool = [window._replace(labels=None, mentions=None) for window in sample.windows]
    save("windows.parquet", pool)

    def batch(*flags, name="selected.parquet"):
        cli("select", "--count", 8, "-o", name, *flags)
        return {dialogue.utterances for dialogue in read_table(name).dialogues()}

    batches = [batch(), batch("--random"), batch(name="other.parquet")]
    save("windows.parquet", [window._replace(dialogue_id=f"new-{window.dialogue_id}") for window in pool])
    batches += [batch(), batch()]
    assert len(set().union(*batches)) == 40
    assert "--again" in cli("select", fails=True).stderr
    assert batch("--again") == batches[-1]


def test_a_batch_of_the_first_release_is_still_out_and_other_windows_are_not_replaced():
    windows = [saying("a", "我头晕"), saying("b", "谢谢")]
    save("windows.parquet", windows)
    save("selected.parquet", windows[:1], options={"select": {"model": "lexicon", "count": 1, "seed": 0}})
    assert picked(select_dialogues()) == ["b"]
    with pytest.raises(MiedsError, match="holds other windows"):
        select_dialogues(output=save("april.parquet", windows))


def test_a_shortlist_of_a_large_pool_holds_its_richest_dialogues():
    rng = random.Random(0)
    words = [item.name for item in cardiology().categories[0].items]
    texts = ["，".join([*rng.sample(words, rng.randrange(4)), "谢谢"]) for _ in range(300)]
    pool = Table.from_windows(Kind.WINDOWS, [saying(str(n), t) for n, t in enumerate(texts)], cardiology())
    model = load_model("lexicon", cardiology())
    whole, short = islice(rank_dialogues(pool, [], model), 5), rank_dialogues(pool, [], model, count=5)
    assert [len(pick.items) for pick in short] == [len(pick.items) for pick in whole] == [3] * 5
