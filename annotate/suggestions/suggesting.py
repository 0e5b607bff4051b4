"""What fills a form: a window's labels or a dialogue's marks, from a model and the answers so far."""

import secrets
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from importlib import import_module
from itertools import count, takewhile
from typing import Any, NamedTuple

from mieds.annotate.labelstudio import dialogue_form, forms
from mieds.annotate.labelstudio.campaign import Campaign
from mieds.annotate.labelstudio.prelabels import LEXICON, ModelSource, VersionedScorer, model_for
from mieds.annotate.labelstudio.tasks import Submission, Task, read_submission, read_task
from mieds.core.progress import log
from mieds.schemas.dialogue import PATIENT, Dialogue, Label, Mention, Window, rebuild_dialogue
from mieds.schemas.ontology import Ontology
from mieds.schemas.scores import Scorer, to_label_sets

# How far a label's probability must move for its coming or going to count. Anything from 0.2 to 0.4 will do.
MARGIN = 0.3


def suggest(model: Scorer, earlier: Sequence[Window], window: Window, step: int = 1) -> list[Label]:
    """`earlier` holds the dialogue's windows before this one, in order, with the annotator's own labels.

    Neighbouring windows share most of their text, and about that text the annotator is a better judge than
    the model. So the model is asked only what differs between the two windows.
    """
    span = -(-len(window.utterances) // step)  # how many windows show an utterance
    answered = [w for w in earlier if w.labels is not None]
    if not answered or window.window_index - answered[-1].window_index >= span:
        return list(to_label_sets(model.score([window]).chosen, model.ontology)[0])
    previous = answered[-1]
    scores = model.score([previous._replace(labels=None), window])
    before, now = to_label_sets(scores.chosen, model.ontology)
    rise = scores.probabilities[1] - scores.probabilities[0]
    column = model.ontology.label_index
    answer = previous.labels or ()

    def has_gone(label: Label) -> bool:
        if label in now:
            return False
        shown_by = list(takewhile(lambda w: label in (w.labels or ()), reversed(answered)))
        return (
            window.window_index - shown_by[-1].window_index == span  # the utterance that brought it has left
            or (_names(before, label) and not _names(now, label))
            or (label in before and rise[column[label]] < -MARGIN)
        )

    def has_come(label: Label) -> bool:
        declined = _names(before, label) and not _names(answer, label)
        return label not in before and label not in answer and rise[column[label]] > MARGIN and not declined

    return [label for label in answer if not has_gone(label)] + [label for label in now if has_come(label)]


def _names(labels: Sequence[Label], label: Label) -> bool:
    """Whether the labels hold this one's item, in any status."""
    return any(other[:2] == label[:2] for other in labels)


def marked(model: Scorer, windows: Sequence[Window]) -> Dialogue:
    """The dialogue of these windows with the model's mentions, which are None if it gives none."""
    found = model.score(windows).mentions
    shown = found() if found else [None] * len(windows)
    return rebuild_dialogue([w._replace(mentions=own) for w, own in zip(windows, shown, strict=True)])[0]


# By this many windows, about ten dialogues, `quick` marks better than `lexicon`.
ENOUGH_WINDOWS = 150


class Learned(NamedTuple):
    """`quick`, as trained on the submitted dialogues."""

    model: VersionedScorer
    windows: int
    phrases: frozenset[tuple[str, str]]  # the words that people marked, each with its item


def learn(dialogues: Iterable[Sequence[Window]], ontology: Ontology) -> Learned | None:
    """From each dialogue's windows, with their labels and mentions. None if nothing is marked yet."""
    windows: list[Window] = []
    phrases = set()
    for number, group in enumerate(dialogues):
        windows += [window._replace(dialogue_id=str(number)) for window in group]
        dialogue = rebuild_dialogue(group)[0]
        phrases |= {(dialogue.quote(mention), mention.item) for mention in dialogue.mentions or ()}
    if not any(window.labels for window in windows):
        return None
    # By name and only now, so that annotate/ does not depend on the extractors.
    job = import_module("mieds.baseline.extractor").TrainingJob("quick", ontology, windows)
    return Learned(import_module("mieds.baseline.model").fit(job), len(windows), frozenset(phrases))


def suggest_marks(model: Scorer, learned: Learned | None, windows: Sequence[Window]) -> list[Mention]:
    """`model`'s marks and the phrases that people have added, until `learned` has seen more than it did."""
    if learned is None:
        return list(marked(model, windows).mentions or ())
    dialogue = marked(learned.model, windows)
    seen = 0 if getattr(model, "name", "") == LEXICON else getattr(model, "training", {}).get("train_windows")
    if seen is not None and learned.windows >= max(seen, ENOUGH_WINDOWS):
        return list(dialogue.mentions or ())
    given = marked(model, windows).mentions or ()
    added = [
        new
        for new in dialogue.mentions or ()
        if (dialogue.quote(new), new.item) in learned.phrases
        and not any(m.utterance == new.utterance and m.start < new.end and new.start < m.end for m in given)
    ]
    return sorted([*given, *added], key=lambda mention: mention[:3])


class Assistant:
    """Remembers a campaign's answers, and suggests from them and the model."""

    def __init__(self, source: ModelSource, campaign: Campaign) -> None:
        self.learned: Learned | None = None
        self._source, self._run, self._changes = source, secrets.token_hex(3), count()
        # Under the annotator and the dialogue, then the window's index.
        self._answers: dict[tuple[object, ...], dict[int, tuple[Task, Submission]]] = defaultdict(dict)
        self._lock = threading.RLock()
        self._unlearned, self._stopped = threading.Event(), threading.Event()
        self._use(campaign)

    def _use(self, campaign: Campaign) -> None:
        model = model_for(self._source, campaign.ontology)
        # A model's first answer loads libraries, which no annotator should wait for.
        marks = model.score([Window("", 0, (PATIENT,), ("你好",))]).mentions is not None
        marker = model if marks else model_for(LEXICON, campaign.ontology)
        with self._lock:
            self.campaign, self.model, self._marker = campaign, model, marker
            self._history = campaign.history()
            self._changed()
        self._unlearned.set()

    def follow(self, campaign: Campaign) -> None:
        if not campaign.shows_the_same(self.campaign):
            self._use(campaign)

    def _changed(self) -> None:
        """Label Studio asks about a task once per version, and would go on showing an outdated suggestion."""
        self.version = f"assist {self.model.version} {self._run}.{next(self._changes)}"

    def remember(self, tasks: Iterable[Task]) -> None:
        """Take in earlier work. What the webhook has reported in the meantime is newer, and stays."""
        with self._lock:
            for task in tasks:
                if task.submissions and task.window.window_index not in self._answers[_whose(task)]:
                    self._note(task, task.submissions[-1])

    def _note(self, task: Task, submission: Submission) -> None:
        if task.campaign == self.campaign.name and not task.review:
            self._answers[_whose(task)][task.window.window_index] = task, submission
            self._changed()
            if task.cut:
                self._unlearned.set()

    def hear(self, event: dict[str, Any]) -> None:
        with self._lock:
            if event.get("action") in ("ANNOTATION_CREATED", "ANNOTATION_UPDATED"):
                task = read_task(event["task"], "a webhook")
                self._note(task, read_submission(event["annotation"]))
            elif event.get("action") == "ANNOTATIONS_DELETED":
                deleted = {str(annotation["id"]) for annotation in event["annotations"]}
                for own in self._answers.values():
                    for index in [index for index, (_, answer) in own.items() if answer.id in deleted]:
                        del own[index]
                self._changed()
                self._unlearned.set()

    def prediction(self, record: Any) -> dict[str, Any] | None:
        """None where people must be left to themselves."""
        task = read_task(record, "a request")
        if task.shared or task.review or task.campaign not in ("", self.campaign.name):
            return None
        with self._lock:
            if task.cut:
                marks = self._history.current_mentions(
                    suggest_marks(self._marker, self.learned, task.windows)
                )
                result = dialogue_form.to_result(task.dialogue, marks, self.campaign.ontology)
            else:
                step = self.campaign.options.get("segment", {}).get("step", 1)
                labels = suggest(self.model, self._earlier(task), task.window, step)
                result = forms.to_result(self._history.offered(labels))
            return {"model_version": self.version, "result": result}

    def _earlier(self, task: Task) -> list[Window]:
        """An answer given before an earlier window was corrected may repeat the mistake, so is left out."""
        windows, newest = [], None
        for index, (earlier, submission) in sorted(self._answers[_whose(task)].items()):
            if index < task.window.window_index:
                answer, when = earlier.answer(submission, self._history), submission.updated_at
                outdated = when and newest and when < newest
                newest = newest if outdated else when
                usable = not (submission.skipped or answer.problem or outdated)
                windows.append(earlier.window._replace(labels=answer.labels if usable else None))
        return windows

    def keep_learning(self) -> None:
        """Retrain whenever dialogues have been submitted, until `stop`."""
        while self._unlearned.wait() and not self._stopped.is_set():
            started = time.thread_time()
            try:
                self.retrain()
            except Exception as error:  # the suggestions go on, from the model of before
                log.warning("Could not learn from the submitted dialogues: %s", error)
            # The same computer serves the annotators.
            self._stopped.wait(2 * (time.thread_time() - started))

    def retrain(self) -> None:
        with self._lock:
            self._unlearned.clear()
            ontology, history = self.campaign.ontology, self._history
            done = [pair for own in self._answers.values() for pair in own.values() if pair[0].cut]
        dialogues = {}
        for task, submission in done:
            answer = task.answer(submission, history)
            if not submission.skipped and not answer.problem:
                marks = [
                    mention for mention in answer.mentions or () if mention.label in ontology.label_index
                ]
                dialogues[task.window.turns] = [window.showing(marks, ontology) for window in task.windows]
        learned = learn(dialogues.values(), ontology)
        with self._lock:
            self.learned = learned
            self._changed()

    def stop(self) -> None:
        self._stopped.set()
        self._unlearned.set()


def _whose(task: Task) -> tuple[object, ...]:
    return task.assignee, task.by, task.window.dialogue_id, task.origin
