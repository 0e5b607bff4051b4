"""A project over many rounds, in a seeded random order, with simulated annotators who answer task files.

Each utterance holds a patient's signature and one symptom, so the text itself says what its answer must be.
"""

import csv
import json
import os
import random
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from mieds.annotate.labelstudio import dialogue_form, forms
from mieds.annotate.labelstudio.tasks import read_window, unit_of
from mieds.cli import main
from mieds.core.reading import read_text
from mieds.dataset.split_folder import outdated, read_splits
from mieds.schemas.dialogue import Dialogue, Label, Mention
from mieds.schemas.ontology_file import load_ontology
from mieds.schemas.parquet import read_table

SYMPTOMS = ("牙痛", "耳鸣", "脱发", "口臭", "鼻塞", "眼干")
ONTOLOGY = {"症状": list(SYMPTOMS), "状态": ["阳性", "阴性", "未知"]}
SIGNATURE = 12  # characters
TURNS = 3

choices = st.integers(0, 10_000)


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


def symptoms(texts):
    return {symptom for text in texts for symptom in SYMPTOMS if symptom in text}


class Project(RuleBasedStateMachine):
    by = "window"

    def __init__(self):
        super().__init__()
        self.home, self.folder = Path.cwd(), tempfile.TemporaryDirectory()
        os.chdir(self.folder.name)
        Path("raw").mkdir()
        Path("teeth.json").write_text(json.dumps(ONTOLOGY), "utf-8")
        self.ontology = load_ontology("teeth.json")
        self.files = {}  # by name: dialogues as [id or None, texts]
        self.patients = {}  # by signature
        self.edited = set()  # patients
        self.tasks = {}  # by file and position
        self.answered = set()  # the turns of a window, and who labelled it
        self.decided = set()  # the turns of windows that a reviewer's verdict settled
        self.settled = set()
        self.tested = set()  # patients
        self.told = set()  # the commands that have had their flags

    def teardown(self):
        os.chdir(self.home)
        self.folder.cleanup()

    def patient(self, texts):
        (found,) = {self.patients[text[:SIGNATURE]] for text in texts if text}  # two would be spliced
        return found

    def untouched(self, turns):
        return self.patient(text for _, text in turns) not in self.edited

    def flags(self, command, forget, *flags):
        first = command not in self.told
        self.told.add(command)
        return flags if first or not forget else ()

    def new_texts(self):
        patient, texts = len(self.patients), []
        rng = random.Random(patient)
        for _ in range(TURNS):
            signature = "".join(map(chr, rng.sample(range(0x8600, 0x8800), SIGNATURE)))
            self.patients[signature] = patient
            texts.append(f"{signature}，{rng.choice(SYMPTOMS)}")
        return texts

    def some_file(self, choice):
        return sorted(self.files)[choice % len(self.files)]

    @initialize()
    def first_round(self):
        self.add_file(0, with_ids=True)
        self.add_file(1, with_ids=False)
        self.whole_round(forget=False)

    @rule(choice=choices, with_ids=st.booleans())
    def add_file(self, choice, with_ids):
        name = f"{choice % 7}-{len(self.patients)}.jsonl"
        self.files[name] = [[str(n) if with_ids else None, self.new_texts()] for n in range(1, 4)]

    @rule(choice=choices, copy=st.booleans())
    def add_at_the_top(self, choice, copy):
        dialogues = self.files[self.some_file(choice)]
        texts = list(dialogues[-1][1]) if copy else self.new_texts()
        dialogues.insert(0, [dialogues[0][0] and f"x{len(dialogues)}", texts])

    @rule(choice=choices)
    def edit(self, choice):
        dialogues = self.files[self.some_file(choice)]
        texts, at = dialogues[choice % len(dialogues)][1], choice // 7 % TURNS
        following = SYMPTOMS[(SYMPTOMS.index(texts[at][-2:]) + 1) % len(SYMPTOMS)]
        texts[at] = texts[at][:-2] + following
        self.edited.add(self.patient(texts))

    @rule(choice=choices)
    def rename(self, choice):
        name = self.some_file(choice)
        self.files[f"{choice // 7 % 7}{name}"] = self.files.pop(name)

    @rule(choice=choices)
    def reorder(self, choice):
        random.Random(choice).shuffle(self.files[self.some_file(choice)])

    @rule(forget=st.booleans())
    def whole_round(self, forget):
        self.push(forget)
        self.answer(share=1, choice=0)
        self.pull()
        self.settle(forget)
        self.split(forget)

    @rule(forget=st.booleans())
    def push(self, forget):
        for path in Path("raw").iterdir():
            path.unlink()
        for name, dialogues in self.files.items():
            records = (
                {"messages": [{"speaker": ("患者", "医生")[n % 2], "text": t} for n, t in enumerate(texts)]}
                | ({"id": id_} if id_ else {})
                for id_, texts in dialogues
            )
            Path("raw", name).write_text("\n".join(map(json.dumps, records)), "utf-8")
        run("segment", "raw", *self.flags("segment", forget, "--ontology", "teeth.json"))
        flags = self.flags("push", forget, "--by", self.by, "--overlap", 0.5, "--annotators", "li,wang")
        run("export-labelstudio", "-o", "tasks", "--replace-changed", *flags)
        for path in sorted(Path("tasks").glob("tasks-*.json")):
            for position, task in enumerate(json.loads(path.read_bytes())):
                assert unit_of(task["data"]) == self.by
                self.tasks.setdefault((path.name, position), task | {"id": len(self.tasks) + 1})
        assert read_table("windows.parquet").ontology == self.ontology

    @rule(share=st.just(0.5), choice=choices)
    def answer(self, share, choice):
        rng = random.Random(choice)
        for task in self.tasks.values():
            if "annotations" in task or rng.random() >= share:
                continue
            turns, name = read_window(task["data"]).turns, task["data"]["assignee"]
            # wang differs from li on the last utterance, so shared work is disputed.
            mentions = [
                Mention(n, len(text) - 2, len(text), "症状", text[-2:], "阳性")
                for n, (_, text) in enumerate(turns)
            ]
            if name == "wang" and len(turns) == TURNS:
                mentions[-1] = mentions[-1]._replace(status="阴性")
            if self.by == "window":
                result = forms.to_result(dict.fromkeys(mention.label for mention in mentions))
            else:
                result = dialogue_form.to_result(Dialogue("", turns), mentions, self.ontology)
            task["annotations"] = [{"id": task["id"], "completed_by": len(name), "result": result}]
            ends = range(1, len(turns) + 1) if self.by == "dialogue" else [len(turns)]
            self.answered |= {(turns[:end], name) for end in ends}

    @rule()
    def pull(self):
        Path("export.json").write_text(json.dumps(list(self.tasks.values())), "utf-8")
        run("pull-labelstudio", "export.json")
        table = read_table("annotations.parquet").labelled()
        pulled = {(w.turns, name) for w, name in zip(table.windows, table.column("annotator"), strict=True)}
        assert {answer for answer in self.answered if self.untouched(answer[0])} <= pulled <= self.answered
        self.check_labels(table)

    @rule(forget=st.booleans(), smaller=st.booleans())
    def settle(self, forget, smaller=False):
        source = "annotations.parquet"
        if smaller:
            frame = read_table(source).labelled().to_pandas()
            frame[frame.dialogue_id == frame.dialogue_id.iloc[-1]].to_parquet(source := "smaller.parquet")
        sheets = [] if forget else sorted(Path("reviewed").glob("*.csv"))
        run("adjudicate", source, *(part for sheet in sheets for part in ("--verdicts", sheet)))
        table = read_table("labelled.parquet")
        self.check_labels(table)
        decided = set(zip((window.turns for window in table.windows), table.column("decision"), strict=True))
        assert set(filter(self.untouched, self.settled)) <= {t for t, how in decided if how != "unlabelled"}
        assert set(filter(self.untouched, self.decided)) <= {t for t, how in decided if how == "review"}
        self.settled |= {window.turns for window in table.labelled().windows}
        for window, decision in zip(table.windows, table.column("decision"), strict=True):
            if decision == "review":
                self.decided.add(window.turns)
                assert Label("症状", window.utterances[-1][-2:], "阳性") in window.labels

    @rule(elsewhere=st.booleans())
    def review(self, elsewhere):
        """The reviewer sides with li, in the newest sheet or in a copy of it."""
        sheet = max(Path().glob("labelled-disputes*.csv"), key=lambda p: p.stat().st_mtime_ns, default=None)
        rows = list(csv.DictReader(read_text(sheet).splitlines(keepends=True))) if sheet else []
        for row in rows:
            row["verdict"] = min(row["answer 1"], row["answer 2"], key=lambda answer: "阴性" in answer)
        if rows:
            Path("reviewed").mkdir(exist_ok=True)
            saved = Path("reviewed", f"{len(list(Path('reviewed').iterdir()))}.csv") if elsewhere else sheet
            with saved.open("w", encoding="gbk", newline="") as file:
                csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
        if rows and elsewhere:
            self.settle(forget=False)

    @rule(forget=st.booleans(), folder=st.sampled_from(["splits", "splits", "v2"]))
    def split(self, forget, folder="splits"):
        run("build-splits", "-o", folder, *self.flags("split", forget, "--seed", 3, "--title", "Teeth"))
        splits = read_splits(Path(folder))
        held = {name: {self.patient(w.utterances) for w in table.windows} for name, table in splits.items()}
        self.tested |= held["test"]
        assert not self.tested & (held["train"] | held["dev"])
        assert "# Teeth" in Path(folder, "README.md").read_text("utf-8") and not outdated(folder)
        for table in splits.values():
            self.check_labels(table)

    def check_labels(self, table):
        for window in table.labelled().windows:
            assert {label.item for label in window.labels} == symptoms(window.utterances)
        for dialogue in table.dialogues():
            self.patient(text for _, text in dialogue.utterances)
            assert all(dialogue.quote(mention) == mention.item for mention in dialogue.mentions or ())

    @invariant()
    def nothing_is_handed_out_again(self):
        copies = Counter(self.patient(texts) for dialogues in self.files.values() for _, texts in dialogues)
        given = Counter((read_window(t["data"]).turns, t["data"]["assignee"]) for t in self.tasks.values())
        for (turns, _), times in given.items():
            assert not self.untouched(turns) or times <= copies[self.patient(text for _, text in turns)]


@pytest.mark.parametrize("by", ["window", "dialogue"])
def test_random_rounds_lose_no_answer_misplace_none_and_train_on_no_test_dialogue(by):
    chosen = settings(
        max_examples=int(os.environ.get("MIEDS_ROUNDS", "6")),
        stateful_step_count=25,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],  # shrinking would take many minutes
    )
    run_state_machine_as_test(type("Project", (Project,), {"by": by}), settings=chosen)
