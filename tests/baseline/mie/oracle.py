"""The plain formulation of the five networks, against which the fast path is checked and timed.

Each window stands alone, every utterance is padded to 100 characters, the LSTM is torch's own, and the whole
scorer runs on every candidate and utterance, with gradients. It takes only weights from the network.
"""

import torch
from torch import nn
from torch.func import functional_call
from torch.nn import functional

from mieds.baseline.mie.batches import CHARACTER, LOOSE_WORD, WORD, candidate_texts
from mieds.baseline.mie.scorer import REACH, sinusoids
from mieds.schemas.dialogue import Utterance

PADDED_LENGTH = 100


def pad(texts, length):
    """Codes [U, T, 5] and their mask. A longer text widens the padding, so that results stay comparable."""
    codes = nn.utils.rnn.pad_sequence(list(map(torch.as_tensor, texts)), batch_first=True)
    codes = functional.pad(codes, (0, 0, 0, max(0, length - codes.shape[1])))
    return codes, torch.arange(codes.shape[1]) < torch.tensor([[len(text)] for text in texts])


def normalised(vectors):
    return functional.layer_norm(vectors, vectors.shape[-1:])


def masked_softmax(logits, mask):
    return logits.masked_fill(~mask, -torch.inf).softmax(-1)


def lstm(encoders, number, inputs):
    def in_torch_order(gates):
        output, admit, forget, cell = gates.chunk(4)
        return torch.cat([admit, forget, cell, output])

    input_weights, recurrent = encoders.weights()
    bias = in_torch_order(encoders.bias[number, 0])
    weights = {
        "weight_ih_l0": in_torch_order(input_weights[number].T),
        "weight_hh_l0": in_torch_order(recurrent[number].T),
        "bias_ih_l0": bias,
        "bias_hh_l0": torch.zeros_like(bias),
    }
    layer = nn.LSTM(inputs.shape[-1], len(bias) // 4, batch_first=True, device="meta")
    return functional_call(layer, weights, inputs)[0]


def encode(network, encoders, number, codes, mask):
    """States [U, T, D] and pooled vectors [U, D]."""
    tables = network.embedding
    inputs = tables.character[codes[..., 0]] + tables.speaker[codes[..., 1]] + tables.category[codes[..., 2]]
    step = torch.arange(mask.shape[1])
    mirror = torch.arange(len(mask))[:, None], torch.where(mask, mask.sum(1, keepdim=True) - 1 - step, step)
    forwards, backwards = lstm(encoders, 2 * number, inputs), lstm(encoders, 2 * number + 1, inputs[mirror])
    states = normalised(torch.cat([forwards, backwards[mirror]], -1))
    attention = masked_softmax(states @ encoders.pooling[number, 0], mask)
    return states, normalised(torch.einsum("ut,utd->ud", attention, states))


def feed_forward(net, features):
    hidden = (features @ net.first.flatten(0, 1) + net.biases[0]).relu()
    for weight, bias in zip(net.hidden, net.biases[1:], strict=True):
        hidden = (hidden @ weight + bias).relu()
    return hidden @ net.output.T


def slot_scores(scorer, items, statuses, real):
    """[W, K, L, O], from each candidate's item and status vectors [W, K, L, D]."""
    if scorer.multi:
        size, width = items.shape[1], items.shape[-1]
        items, statuses = (vectors + sinusoids(size, width, True)[:, None] for vectors in (items, statuses))
        offsets = [[min(max(m - k, -REACH), REACH) + REACH for m in range(size)] for k in range(size)]
        logits = torch.einsum("wkld,wmld->wlkm", items @ scorer.bilinear, statuses) / width
        attention = masked_softmax(logits + scorer.nearness[torch.tensor(offsets)], real[:, None, None])
        statuses = torch.einsum("wlkm,wmld->wkld", attention, statuses)
    scores = feed_forward(scorer.net, torch.cat([items, statuses], -1))
    return scores.masked_fill(~real[:, :, None, None], -torch.inf)


def match(model, side, texts, codes, mask, items=None):
    """What the candidates with these texts find in each utterance [U, Q, D]."""
    network, alphabet = model.network, model.alphabet
    spelt = pad([alphabet.encode(Utterance("", text)) for text in texts], 0)
    _, candidates = encode(network, network.candidate_encoders[side], 0, *spelt)
    states, _ = encode(network, network.utterance_encoders, side, codes, mask)
    root = states.shape[-1] ** 0.5
    likeness = torch.einsum("qd,utd->uqt", candidates, states) / root
    if items is None:
        return candidates + masked_softmax(likeness, mask[:, None]) @ states
    words, characters = map(torch.as_tensor, (alphabet.word_names_item, alphabet.character_in_item))
    clues = [words[codes[..., WORD]], words[codes[..., LOOSE_WORD]], characters[codes[..., CHARACTER]]]
    clues = torch.stack(clues, -1)[:, :, items].transpose(1, 2).to(states)
    attention = masked_softmax(likeness + clues @ network.clue_weights, mask[:, None])
    signs = torch.einsum("uqt,uqtc->uqc", attention, torch.cat([clues, 2 * likeness[..., None] / root], -1))
    return candidates + attention @ states + signs @ network.clue_vectors


def plain_logits(model, windows):
    """Logits [W, L] and, for all but the plain classifier, the slots that won."""
    network, ontology, encoded = model.network, model.ontology, model.alphabet.encode
    if not network.adapted:
        return published_logits(model, windows)
    if model.name == "plain-classifier":
        texts = [torch.cat([torch.as_tensor(encoded(turn)) for turn in window.turns]) for window in windows]
        _, pooled = encode(
            network, network.encoders, 0, *pad(texts, PADDED_LENGTH * len(windows[0].speakers))
        )
        return feed_forward(network.net, pooled) + network.prior, None

    real = torch.tensor([[bool(speaker) for speaker in window.speakers] for window in windows])
    turns = [turn for window in windows for turn in map(Utterance, window.speakers, window.utterances)]
    codes, mask = pad(list(map(encoded, turns)), PADDED_LENGTH)
    categories = [category.name for category in ontology.categories]
    if model.name.startswith("classifier"):
        sides = range(len(categories) + 1)
        pooled = torch.stack([encode(network, network.encoders, n, codes, mask)[1] for n in sides], 1)
        items, statuses = pooled.unflatten(0, real.shape).split([len(categories), 1], 2)
        scores = slot_scores(network.scorer, items, statuses.expand_as(items), real)
        rows = [categories.index(label.category) for label in ontology.labels]
        scores = scores[:, :, rows, torch.arange(len(rows))]
    else:
        keys, texts, items = list(ontology.items), candidate_texts(ontology)[0], []
        for side, category in enumerate(categories):
            own = [number for number, key in enumerate(keys) if key[0] == category]
            items.append(match(model, side, [texts[number] for number in own], codes, mask, own))
        statuses = match(model, len(categories), candidate_texts(ontology)[1], codes, mask)
        items = torch.cat(items, 1)[:, [keys.index(label[:2]) for label in ontology.labels]]
        statuses = statuses[:, [ontology.statuses.index(label.status) for label in ontology.labels]]
        by_window = (vectors.unflatten(0, real.shape) for vectors in (items, statuses))
        scores = slot_scores(network.scorer, *by_window, real)[..., 0]
    logits, winners = scores.max(1)
    return logits + network.prior, winners


def published_states(network, encoders, number, codes, mask):
    """States [U, T, D], which are zero after a text's end, and pooled vectors [U, D]."""
    inputs, step = network.embedding.character[codes[..., 0]], torch.arange(mask.shape[1])
    mirror = torch.arange(len(mask))[:, None], torch.where(mask, mask.sum(1, keepdim=True) - 1 - step, step)
    both = lstm(encoders, 2 * number, inputs), lstm(encoders, 2 * number + 1, inputs[mirror])[mirror]
    states = torch.cat(both, -1) * mask[..., None]
    return states, torch.einsum(
        "ut,utd->ud", masked_softmax(states @ encoders.pooling[number, 0], mask), states
    )


def published_scores(scorer, items, statuses, real):
    """[W, L, O] and the winning slots, from vectors [W, K, L, D]. Padding takes part in the attention."""
    if scorer.multi:
        size, width = items.shape[1], items.shape[-1]
        angles = [
            [k / 1000 ** (d // 2 * 2 / width) + d % 2 * torch.pi / 2 for d in range(width)]
            for k in range(size)
        ]
        positions = torch.tensor(angles, dtype=torch.float64).sin().to(items)[:, None]
        items, statuses = items + positions, statuses + positions
        attention = torch.einsum("wkld,de,wmle->wlkm", items, scorer.bilinear, statuses).softmax(-1)
        statuses = torch.einsum("wlkm,wmld->wkld", attention, statuses)
    assert len(scorer.net.biases) == 4
    return (
        feed_forward(scorer.net, torch.cat([items, statuses], -1))
        .masked_fill(~real[..., None, None], -torch.inf)
        .max(1)
    )


def published_logits(model, windows):
    """The networks as published, a category at a time."""
    network, ontology, encoded = model.network, model.ontology, model.alphabet.encode
    categories = range(len(ontology.categories))
    if model.name == "plain-classifier":
        texts = pad([torch.cat([torch.as_tensor(encoded(turn)) for turn in w.turns]) for w in windows], 0)
        pooled = [published_states(network, network.encoders, c, *texts)[1] for c in categories]
        return torch.cat(list(map(feed_forward, network.nets, pooled)), 1) + network.prior, None
    real = torch.tensor([[bool(speaker) for speaker in window.speakers] for window in windows])
    turns = [turn for window in windows for turn in map(Utterance, window.speakers, window.utterances)]
    codes, mask = pad(list(map(encoded, turns)), PADDED_LENGTH)

    def vectors(side, texts):
        """[W, K, Q, D]: pooled or, for candidates with these texts, matched."""
        if model.name.startswith("classifier"):
            found = published_states(network, network.encoders, side, codes, mask)[1][:, None]
        else:
            spelt = pad([encoded(Utterance("", text)) for text in texts], 0)
            _, queries = published_states(network, network.candidate_encoders[side], 0, *spelt)
            states, _ = published_states(network, network.utterance_encoders, side, codes, mask)
            found = masked_softmax(torch.einsum("qd,utd->uqt", queries, states), mask[:, None]) @ states
        return found.unflatten(0, real.shape) * real[..., None, None]

    item_texts = dict(zip(ontology.items, candidate_texts(ontology, adapted=False)[0], strict=True))
    logits, winners = [], []
    for c, category in enumerate(ontology.categories):
        labels = [label for label in ontology.labels if label.category == category.name]
        items = vectors(c, [item_texts[label[:2]] for label in labels])
        statuses = vectors(len(categories), [label.status for label in labels])
        best, slots = published_scores(network.scorers[c], items, statuses, real)
        logits.append(best.flatten(1) + (network.prior[c] if model.name.startswith("mie") else 0))
        winners.append(slots.flatten(1))
    return torch.cat(logits, 1) + (0 if model.name.startswith("mie") else network.prior), torch.cat(
        winners, 1
    )
