import pytest
import torch

from mieds.notes.corpus import read_examples
from mieds.notes.drafts import Example, NoteJob
from mieds.notes.pointer import network as networks
from mieds.notes.pointer import writer
from mieds.notes.pointer.network import PointerGenerator
from mieds.notes.pointer.vocabulary import (
    END,
    PASSAGE_STEPS,
    SOURCE_STEPS,
    START,
    build_vocabulary,
    read_source,
    read_target,
)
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


@pytest.mark.parametrize("options", [{"optimiser": "adadelta"}, {"as_published": True}])
def test_the_papers_settings_run_and_the_folder_opens(corpora, tmp_path, talk, options):
    examples = read_examples(corpora / "train.csv")[:4]
    trained = train_notes(examples, None, tmp_path / "m", "pointer-generator", epochs=1, **options).writer
    loaded, dialogues = open_writer(tmp_path / "m").writer, [examples[0].dialogue, talk()]
    assert loaded.network.published == ("as_published" in options)
    assert loaded.write(dialogues) == trained.write(dialogues)
    assert list(loaded.write(dialogues)[0].note) == ["HISTORY", "ALLERGY"]
    assert [path.name for path in tmp_path.iterdir()] == ["m"]


def plain_steps(net, source):
    """The published equations for one dialogue. Send it each previous word."""

    def gru(weights, name, x, h):
        r, z, n = (getattr(weights, f"weight_ih_{name}") @ x + getattr(weights, f"bias_ih_{name}")).chunk(3)
        hr, hz, hn = (getattr(weights, f"weight_hh_{name}") @ h + getattr(weights, f"bias_hh_{name}")).chunk(
            3
        )
        update = (z + hz).sigmoid()
        return (1 - update) * (n + (r + hr).sigmoid() * hn).tanh() + update * h

    def run(name, inputs):
        states = [torch.zeros(256)]
        for x in inputs:
            states.append(gru(net.encoder, name, x, states[-1]))
        return states[1:]

    values = [net.embedding.weight[word] for word in source]
    for layer in "l0", "l1":
        forward, backward = run(layer, values), run(f"{layer}_reverse", values[::-1])[::-1]
        values = list(map(torch.cat, zip(forward, backward, strict=True)))
    state, result = net.bridge(torch.cat([forward[-1], backward[0]])).tanh(), None
    while True:
        word = yield result
        attention = torch.cat([net.energy((net.query(state) + net.key(h)).tanh()) for h in values]).softmax(0)
        context = attention @ torch.stack(values)
        state = gru(net.decoder, "l0", torch.cat([net.embedding.weight[word], context]), state)
        mixed = net.combine(torch.cat([state, context])).tanh()
        result = net.switch(mixed).sigmoid()[0], net.output(mixed).softmax(0), attention


def test_the_published_network_is_the_plain_one(talk, monkeypatch):
    monkeypatch.setattr(networks, "fast_dtype", lambda _: torch.float32)
    monkeypatch.setattr(networks, "autocast", lambda device: torch.autocast(device.type, enabled=False))
    sources = [
        read_source(talk(*turns), {}, False, True) for turns in (["I cough"], ["Fever, fever", "Rest"])
    ]
    notes = [["has cough"], ["fever", "to rest now"]]
    targets = [[read_target({"a": text}, ["a"], True) for text in own] for own in notes]
    vocabulary = build_vocabulary(sources, [t for own in targets for t in own], ["a"], True)
    torch.manual_seed(0)
    net = networks.PublishedPointerGenerator(len(vocabulary.words), vocabulary.generated)
    net.switch.weight.data *= 30  # so that it takes both sides
    fast = writer.PointerWriter(net, vocabulary, {}, False)
    loss, costs = fast.loss(list(map(writer._Pair, sources, targets))), []
    found = networks.beam_search(net, *fast._numbered(sources))
    for source, own, (written, _) in zip(sources, targets, found, strict=True):
        said = vocabulary.inputs(source.words)
        for target in [*map(vocabulary.inputs, own), written]:
            next(steps := plain_steps(net, said))
            for previous, word in zip([START, *target], target, strict=False):
                generating, chances, attention = steps.send(previous)
                copied = torch.zeros_like(chances).index_add(0, torch.tensor(said), attention)
                if target is not written:
                    costs.append(
                        -((1 - generating) * copied if word in said else generating * chances)[word].log()
                    )
                elif word:
                    assert word == END + (chances if generating > 0.5 else copied)[END:].argmax()
    plain = torch.stack(costs).mean()
    assert loss.item() == pytest.approx(plain.item(), rel=1e-4)
    for ours, theirs in zip(
        *(torch.autograd.grad(x, list(net.parameters())) for x in (loss, plain)), strict=True
    ):
        assert torch.allclose(ours, theirs, atol=1e-4)


def test_as_published_it_reads_60_steps_and_writes_15(talk):
    words = read_source(talk(*["Nice day."] * 99, "I cough."), {"cough": 1}, False, True).words
    assert (len(words), "cough" in words) == (60, False)
    assert len(read_target({"a": "word " * 99}, ["a"], True)) == 15
