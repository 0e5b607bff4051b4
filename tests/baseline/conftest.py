import pytest

from mieds.schemas.dialogue import DOCTOR, PATIENT, Window


@pytest.fixture(scope="session")
def cut():
    """Windows from turns written as `P:text` or `D:text`."""

    def windows(*turns, size=5, step=1, name="a"):
        speakers = [""] * size + [PATIENT if turn[0] == "P" else DOCTOR for turn in turns]
        texts = [""] * size + [turn[2:] for turn in turns]
        ends = sorted({*range(step, len(turns), step), len(turns)})
        return [
            Window(name, index, tuple(speakers[end : end + size]), tuple(texts[end : end + size]))
            for index, end in enumerate(ends)
        ]

    return windows


@pytest.fixture(scope="session")
def halves(sample):
    """The sample's windows: 30 dialogues to train on and 10 to test on."""
    ids = list(dict.fromkeys(sample.column("dialogue_id")))
    return sample.of_dialogues(ids[:30]).windows, sample.of_dialogues(ids[30:]).windows


@pytest.fixture(scope="session")
def encoder(tmp_path_factory, sample):
    """A folder with a tiny, randomly initialised BERT that knows the sample's characters."""
    import torch
    from transformers import AutoTokenizer, BertConfig, BertModel

    folder = tmp_path_factory.mktemp("encoder")
    characters = sorted({c for window in sample.windows for c in window.utterances[-1].lower() if c.strip()})
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters]
    (folder / "vocab.txt").write_text("\n".join(tokens), encoding="utf-8")
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    torch.manual_seed(0)
    BertModel(BertConfig(vocab_size=len(tokens), max_position_embeddings=64, **sizes)).save_pretrained(folder)
    AutoTokenizer.from_pretrained(folder).save_pretrained(folder)
    return folder
