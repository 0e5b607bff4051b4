import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from transformers import BertConfig, BertModel

from mieds.baseline.bert import model as bert
from mieds.baseline.bert.adapters import add_adapters, learned, merge_adapters, start_from_fiction
from mieds.baseline.bert.network import MentionReader, Passage, passages, pretrained_reader
from mieds.baseline.extractor import TrainingJob
from mieds.baseline.quick import model as quick
from mieds.baseline.quick.regression import log_loss
from mieds.core.errors import MiedsError
from mieds.schemas.ontology import Category, Item, Ontology, Role


@pytest.fixture
def job(sample, halves, encoder):
    return TrainingJob("bert", sample.ontology, halves[0], epochs=1, encoder=str(encoder))


def test_passages_hold_every_view_once_with_its_mention(job, cut):
    long_turn = "P:胸闷" + "这是一些闲话，" * 20 + "还有心慌"
    windows = [*job.train, *cut(long_turn, "D:多久了")]
    candidates = quick.train(job).candidates(windows)
    found = [passage for run in passages(candidates, candidates.pair_view) for passage in run]
    assert sorted(view for passage in found for view in passage.views) == sorted(set(candidates.pair_view))
    for passage in found:
        assert len(passage) < 150
        for view, (start, end) in zip(passage.views, passage.spans, strict=True):
            found = candidates.mentions[view // 2]
            assert passage.text[start:end] == candidates.transcript.texts[found.turn][slice(*found.match[:2])]
            assert bool(passage.reply) == bool(view % 2)


def test_the_encoder_learns(job, monkeypatch):
    monkeypatch.setattr(bert, "_RATE", 1e-2)
    monkeypatch.setattr(bert, "_ENCODER_SHARE", 1.0)

    def loss(epochs):
        model = bert.train(replace(job, epochs=epochs))
        candidates = model.base.candidates(job.train)
        return log_loss(
            model.view_logits(candidates),
            candidates.view_targets(candidates.targets([w.labels for w in job.train])),
        )

    assert loss(30) < 0.8 * loss(1)


def test_merged_adapters_read_as_they_did(job):
    reader, passage = pretrained_reader(job.encoder, job.ontology), Passage("没有胸闷", "", (0,), ((2, 4),))
    add_adapters(reader)
    torch.manual_seed(0)
    torch.nn.init.normal_(reader.head.weight)
    plain = reader.eval()([passage])
    for name, weights in learned(reader).items():
        if name.endswith(".up"):
            torch.nn.init.normal_(weights)
    adapted = reader([passage])
    merge_adapters(reader)
    assert not torch.allclose(adapted, plain, atol=0.01)
    torch.testing.assert_close(reader([passage]), adapted, atol=1e-3, rtol=0)
    assert set(learned(reader)) == {"head.weight", "head.bias"}


def test_the_shipped_adapters_fit_the_default_encoder_and_follow_roles(sample):
    encoder = BertModel(BertConfig(vocab_size=8, num_hidden_layers=10))  # its shape, less the dropped layers

    def started(ontology):
        reader = MentionReader(encoder, None, ontology)
        add_adapters(reader)
        start_from_fiction(reader, ontology)
        assert all(weights.any() for weights in learned(reader).values())
        merge_adapters(reader)
        return reader.head.weight

    skin = Category("皮肤", (Item("皮疹"),), {"无": "无", "待查": "待查"})
    usual, own = started(sample.ontology), started(Ontology("skin", (skin,), {"无": Role.PATIENT_NEGATIVE}))
    torch.testing.assert_close(own[:2], usual[[0, 2]])
    assert not own[2].any()


def test_a_saved_model_opens_without_its_source(job, halves, tmp_path, capfd):
    source = shutil.copytree(job.encoder, tmp_path / "编码器")
    model = bert.train(replace(job, encoder=str(source)))
    model.save(tmp_path)
    shutil.rmtree(source)
    loaded = bert.load(tmp_path, job.ontology)
    np.testing.assert_array_equal(loaded.score(halves[1]).probabilities, model.score(halves[1]).probabilities)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("fault", ["empty", "missing", "cut weights", "no weights", "no tokenizer"])
def test_a_folder_that_is_no_encoder_is_named_with_the_way_out(job, tmp_path, fault):
    folder = tmp_path / "encoder"
    if fault != "missing":
        shutil.copytree(job.encoder, folder)
    lost = {"empty": ["*"], "no weights": ["*.safetensors"], "no tokenizer": ["tokenizer*", "vocab.txt"]}
    for path in [path for pattern in lost.get(fault, []) for path in folder.glob(pattern)]:
        path.unlink()
    if fault == "cut weights":
        (folder / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(MiedsError, match=r"encoder: could not be opened.*`encoder`"):
        bert.train(replace(job, encoder=str(folder)))
