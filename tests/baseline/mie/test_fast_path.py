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
    names, weights = zip(*(p for p in model.network.named_parameters() if p[1].requires_grad), strict=True)
    loss = (logits.sigmoid() * torch.arange(logits.numel()).view_as(logits).cos()).sum()
    return dict(zip(names, torch.autograd.grad(loss, weights, materialize_grads=True), strict=True))


@pytest.mark.parametrize("adapted", [True, False])
@pytest.mark.parametrize("name", PUBLISHED)
@settings(max_examples=3)
@given(turns=st.lists(TURNS, min_size=1, max_size=5), size=st.integers(1, 7))
@example(turns=DIALOGUE, size=7)
def test_same_scores_and_gradients(untrained, plain_logits, name, adapted, turns, size):
    model, windows = untrained(name, adapted), windows_of(turns, size)
    model.network.double().train()
    expected, _ = plain_logits(model, windows)
    logits = fast(model, windows, torch.float64).logits
    close = {"atol": 1e-5, "rtol": 1e-5} if not adapted else {}  # the positions are made in float32
    torch.testing.assert_close(logits, expected, **close)
    torch.testing.assert_close(gradients(model, logits), gradients(model, expected), **close)


@pytest.mark.parametrize("adapted", [True, False])
@pytest.mark.parametrize("name", PUBLISHED[1:])
def test_same_scores_and_winners_when_predicting_in_pieces(
    untrained, plain_logits, monkeypatch, name, adapted
):
    monkeypatch.setattr(scorer, "ROWS", 50)
    model, windows = untrained(name, adapted), windows_of(DIALOGUE, 5)
    model.network.double()
    with torch.no_grad():
        verdict, (logits, winners) = fast(model, windows, torch.float64), plain_logits(model, windows)
    torch.testing.assert_close(verdict.logits, logits, **{} if adapted else {"atol": 1e-5, "rtol": 1e-5})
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


@pytest.mark.parametrize("multi", [True, False])
def test_a_winner_that_is_run_again_meets_the_same_dropout(untrained, monkeypatch, multi):
    monkeypatch.setattr(scorer, "ROWS", 50)
    model = untrained("mie-multi" if multi else "mie-single", adapted=False, dropout=0.3)
    batch = pack_windows(windows_of(DIALOGUE, 5), model.alphabet.encode, False, torch.device("cpu"))
    items, statuses = torch.randn(2, batch.texts.count, 3, 8, generator=torch.Generator().manual_seed(0))
    own = model.network.train().scorers[0]
    best, other = (
        own(items, statuses, batch, torch.ones(7, 3, dtype=torch.bool), torch.float32) for _ in "ab"
    )
    torch.testing.assert_close(best.logits, best.by_slot.amax(2))
    assert not torch.allclose(best.logits, other.logits)


def test_the_shortlist_scores_named_items_in_full_and_answers_no_other(untrained, monkeypatch):
    model, windows = untrained("mie-multi"), windows_of(DIALOGUE, 2)
    exact = model.score(windows).probabilities
    monkeypatch.setattr("mieds.baseline.mie.networks._FEW_ITEMS", 0)
    monkeypatch.setattr("mieds.baseline.mie.networks.SHORTLIST", 1)
    short = model.score(windows).probabilities
    same = np.isclose(short, exact, atol=0.03)
    named = [
        [label.item in "".join(w.utterances).lower() for label in model.ontology.labels] for w in windows
    ]
    assert same[np.array(named)].all() and not same.all()
    assert short[~same].max() < 0.02
