"""The fast path against the plain formulation."""

import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mieds.baseline.extractor import PUBLISHED
from mieds.baseline.mie import scorer
from mieds.baseline.mie.batches import pack_windows
from mieds.baseline.mie.model import item_weights
from mieds.schemas.dialogue import Window

PIECES = ["胸闷", "胸口有点痛", "头晕", "心电图", "PET-CT", "我", "没有", "吗", "做个", "𠮷", " "]
TURNS = st.tuples(
    st.sampled_from(["patient", "doctor"]), st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
)
DIALOGUE = [
    ("patient", "我胸口有点痛" * 20),
    ("doctor", ""),
    ("patient", "没有"),
    ("doctor", "头晕吗 做个心电图"),
    ("patient", "没有"),
    ("doctor", "做个PET-CT"),
    ("patient", "我胸闷"),
]


def windows_of(turns, size):
    padded = [("", "")] * (size - 1) + turns
    return [Window("d", i, *zip(*padded[i : i + size], strict=True)) for i in range(len(turns))]


def fast(model, windows, dtype, labels=None):
    batch = pack_windows(windows, model.alphabet.encode, model.network.joins_utterances, torch.device("cpu"))
    return model.network(batch, torch.arange(len(model.ontology.labels)) if labels is None else labels, dtype)


def gradients(model, logits):
    names, weights = zip(*model.network.named_parameters(), strict=True)
    loss = (logits.sigmoid() * torch.arange(logits.numel()).view_as(logits).cos()).sum()
    return dict(zip(names, torch.autograd.grad(loss, weights, materialize_grads=True), strict=True))


@pytest.mark.parametrize("name", PUBLISHED)
@settings(max_examples=3)
@given(turns=st.lists(TURNS, min_size=1, max_size=5), size=st.integers(1, 7))
@example(turns=DIALOGUE, size=7)
def test_same_scores_and_gradients(untrained, plain_logits, name, turns, size):
    model, windows = untrained(name), windows_of(turns, size)
    model.network.double().train()
    expected, _ = plain_logits(model, windows)
    logits = fast(model, windows, torch.float64).logits
    torch.testing.assert_close(logits, expected)
    torch.testing.assert_close(gradients(model, logits), gradients(model, expected))


@pytest.mark.parametrize("name", PUBLISHED[1:])
def test_same_scores_and_winners_when_predicting_in_pieces(untrained, plain_logits, monkeypatch, name):
    monkeypatch.setattr(scorer, "ROWS", 50)
    model, windows = untrained(name), windows_of(DIALOGUE, 5)
    model.network.double()
    with torch.no_grad():
        verdict, (logits, winners) = fast(model, windows, torch.float64), plain_logits(model, windows)
    torch.testing.assert_close(verdict.logits, logits)
    # An utterance that stands twice may tie with itself, so compare what was said.
    said = np.array([window.utterances for window in windows])
    assert (
        np.take_along_axis(said, verdict.winners.numpy(), 1) == np.take_along_axis(said, winners.numpy(), 1)
    ).all()


@pytest.mark.parametrize("name", ["plain-classifier", "classifier-multi", "mie-multi"])
def test_bfloat16_only_rounds(untrained, plain_logits, name):
    model, windows = untrained(name), windows_of(DIALOGUE, 5)
    model.network.train()
    logits, (expected, _) = fast(model, windows, torch.bfloat16).logits, plain_logits(model, windows)
    torch.testing.assert_close(logits.sigmoid(), expected.sigmoid(), atol=0.05, rtol=0)
    rounded, exact = (
        torch.cat([g.flatten() for g in gradients(model, x).values()]) for x in (logits, expected)
    )
    assert torch.cosine_similarity(rounded, exact, 0) > 0.95


def test_sampled_candidates_score_as_they_do_among_all(untrained):
    model, windows, some = untrained("mie-multi"), windows_of(DIALOGUE, 5), torch.tensor([3, 5, 11, 12])
    everything = fast(model, windows, torch.float32).logits
    torch.testing.assert_close(fast(model, windows, torch.float32, some).logits, everything[:, some])


def test_sampling_weighs_every_item_once_on_average():
    needed, generator = np.arange(10) < 3, np.random.default_rng(0)
    draws = np.array([item_weights(needed, 2, generator) for _ in range(3000)])
    assert (draws[:, :3] == 1).all()
    assert ((draws > 0).sum(axis=1) == 5).all()
    assert draws.mean(axis=0) == pytest.approx(1, abs=0.1)
