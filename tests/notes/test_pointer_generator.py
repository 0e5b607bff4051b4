import pytest
import torch

from mieds.notes.corpus import read_examples
from mieds.notes.drafts import Example, NoteJob
from mieds.notes.pointer import writer
from mieds.notes.pointer.network import PASSAGE_STEPS, PointerGenerator
from mieds.notes.pointer.vocabulary import SOURCE_STEPS, read_source
from mieds.notes.training import open_writer, train_notes
from mieds.text.clauses import remove_fillers


@pytest.mark.parametrize(
    ("spoken", "kept"),
    [
        ("嗯嗯，那个，我胸闷", "我胸闷"),
        ("呃，有呃逆，额头烫，吃奥司他韦", "有呃逆，额头烫，吃奥司他韦"),
        ("Um, you know, it is 5 mm wide.", "it is 5 mm wide."),
        ("Do you know, is he well, sir?", "Do you know, is he well, sir?"),
    ],
)
def test_fillers(spoken, kept):
    assert remove_fillers(spoken) == kept


def test_fillers_can_be_kept(talk):
    assert "Um" in read_source(talk("Um, cough"), {}, keep_fillers=True).words
    assert "Um" not in read_source(talk("Um, cough"), {}, keep_fillers=False).words


def test_a_long_dialogue_keeps_its_clinical_sentences(talk):
    source = read_source(talk(*["Nice weather today."] * 200, "I cough."), {"cough": 0.9}, False)
    assert len(source.words) <= SOURCE_STEPS
    assert source.words[-2:] == ["cough", "."]


def test_generating_and_copying_share_one_distribution():
    network = PointerGenerator(20, 10).eval()
    source = torch.zeros(2, 2 * PASSAGE_STEPS, dtype=torch.long)
    source[0, :5], source[1, :70] = 7, 8
    generate, copy, _ = network.decode(network.encode(source), torch.ones(2, 3, 4, dtype=torch.long))
    assert torch.allclose(generate.sum(-1) + copy.sum(-1), torch.tensor(1.0), atol=1e-4)
    assert not copy[0, ..., 5:].any()


def test_it_learns_to_copy_a_word_that_it_has_never_seen(talk, monkeypatch):
    monkeypatch.setattr(writer, "BATCH_SIZE", 4)
    drugs = [f"{a}{b}zol" for a in "bcdfgh" for b in "aeio"]
    examples = [Example(talk(f"I take {drug} daily."), ({"DRUGS": f"Takes {drug}."},)) for drug in drugs]
    (draft,) = writer.train(NoteJob(examples, epochs=3)).write([talk("I take xyzzine daily.")])
    assert draft.note == {"DRUGS": "Takes xyzzine."}
    assert draft.sections["DRUGS"][0].evidence[0].utterance == 0


def test_the_papers_optimiser_runs_and_the_folder_opens(corpora, tmp_path):
    examples = read_examples(corpora / "train.csv")[:4]
    train_notes(examples, None, tmp_path / "m", "pointer-generator", epochs=1, optimiser="adadelta")
    loaded = open_writer(tmp_path / "m").writer
    assert list(loaded.write([examples[0].dialogue])[0].note) == ["HISTORY", "ALLERGY"]
    assert [path.name for path in tmp_path.iterdir()] == ["m"]
