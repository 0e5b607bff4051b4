"""Clicks, keys and waiting, as a scripted annotator enters Chunyu's labels through each form in Chromium.

Both forms have `assist` and a `quick` model that never saw these dialogues, which are of the unstudied half.
A drag or a chord is one action, and moving the pointer is none. Waiting runs from Submit to the next form.
"""

import argparse
import os
import shutil
import tempfile
import time
from collections import Counter
from contextlib import chdir
from pathlib import Path

from corpora import chunyu, chunyu_halves, shuffled_ids
from fitted_marks import f1, fit
from playwright.sync_api import sync_playwright
from pypinyin import Style, lazy_pinyin

from mieds.annotate import assist, export_labelstudio, pull_labelstudio, serve_labelstudio
from mieds.annotate.labelstudio.campaign import UNITS, campaign_name
from mieds.annotate.labelstudio.client import connect, load_local_server
from mieds.annotate.labelstudio.dialogue_form import read_dialogue, read_mentions, to_result
from mieds.annotate.labelstudio.forms import read_result
from mieds.annotate.labelstudio.projects import find_campaign
from mieds.annotate.labelstudio.tasks import read_window
from mieds.baseline.training import train_baseline
from mieds.core.console import print_table
from mieds.schemas.dialogue import group_dialogues
from mieds.schemas.parquet import read_table, write_table
from mieds.schemas.table import Kind, Table

SCREEN = {"width": 1366, "height": 768}
OFFLINE = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-background-networking"]
READY = "before => window.Htx?.task?.id > before && !Htx.isLoading && document.querySelector('.mieds-keys')"
# Where on the screen the text's code points `start` to `end` begin and end.
PLACE = """([start, end]) => {
  const root = document.querySelector('.mieds-said [class*="richtext__container"]');
  const walker = document.createTreeWalker(root), boxes = [];
  for (let seen = 0, node; (node = walker.nextNode()) && seen < end; ) {
    if (node.nodeName === 'BR') seen++;
    let offset = 0;
    for (const character of node.data ?? '') {
      if (seen >= start && seen < end) boxes.push([node, offset, offset + character.length]);
      seen++, (offset += character.length);
    }
  }
  boxes[0][0].parentNode.scrollIntoView({ block: 'center' });
  const [first, last] = [boxes[0], boxes.at(-1)].map(([node, from, to]) => {
    const range = new Range();
    return range.setStart(node, from), range.setEnd(node, to), [...range.getClientRects()].at(-1);
  });
  return [[first.left + 2, first.top + first.height / 2], [last.right - 2, last.top + last.height / 2]];
}"""


def initials(name):
    return "".join(lazy_pinyin(name, Style.FIRST_LETTER)).lower()


class Annotator:
    def __init__(self, page, gold):
        self.page, self.ontology = page, gold.ontology
        self.dialogues = group_dialogues(gold.windows)
        self.spent = Counter()
        self._metrics = page.context.new_cdp_session(page)
        self._metrics.send("Performance.enable", {"timeDomain": "threadTicks"})

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.spent["keys"] += 1

    def click(self, locator):
        locator.click()
        self.spent["clicks"] += 1

    def work(self, tasks, label):
        self.page.wait_for_function(READY, arg=0)
        for left in reversed(range(tasks)):
            number, data = self.page.evaluate("[Htx.task.id, JSON.parse(Htx.task.data)]")
            label(data, self.page.evaluate("Htx.annotationStore.selected.serializeAnnotation()"))
            started, processor = time.perf_counter(), self._processor()
            with self.page.expect_response(lambda reply: "/annotations" in reply.url and reply.status == 201):
                self.press("Control+Enter")
            if left:
                self.page.wait_for_function(READY, arg=number)
                self.spent.update(
                    waiting=time.perf_counter() - started, processor=self._processor() - processor
                )

    def _processor(self):
        metrics = self._metrics.send("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

    def label_window(self, data, result):
        name, index = read_window(data).key
        wanted = next(window.labels for window in self.dialogues[name] if window.window_index == index)
        shown = read_result(result).labels
        chips = self.page.locator(".htx-taxonomy .ant-select-selection-item")
        for label in sorted({*shown} - {*wanted}):
            self.click(chips.filter(has_text=self._words(label)).first.locator("[class*=item-remove]"))
        if shown and not wanted:
            self.press("0")
        for label in sorted({*wanted} - {*shown}):
            self.press(*initials(label.item))
            choice = self.page.locator(".ant-select-tree").get_by_text(self._words(label), exact=True)
            self._scroll_to(choice)
            self.click(choice)
        self.spent["edits"] += len({*shown} ^ {*wanted})

    def _scroll_to(self, choice):
        """The list holds only the rows in sight. A scroll, however long, counts as a click."""
        self.page.wait_for_timeout(500)
        for top in range(0, 20_000, 200):
            if choice.count():
                self.spent["clicks"] += bool(top)
                return
            self.page.locator(".ant-select-tree-list-holder").evaluate(
                "(list, top) => list.scrollTo(0, top)", top
            )
            self.page.wait_for_timeout(100)

    def _words(self, label):
        return f"{label.item} {self.ontology.category(label.category).statuses[label.status]}"

    def label_dialogue(self, data, result):
        dialogue = read_dialogue(data)
        suggested = read_mentions(result, dialogue, self.ontology).mentions
        edits, marks = fit(self.dialogues[dialogue.id], suggested, self.ontology)
        # Removals first, so that a new mark is not drawn over an old one.
        for old, new in sorted(edits, key=lambda edit: (edit.old is None, edit.new is not None)):
            span = to_result(dialogue, [old or new], self.ontology)[0]["value"]
            first, last = self.page.evaluate(PLACE, [span["start"], span["end"]])
            self.page.mouse.move(0, 0)
            self.page.mouse.move(*first)
            key = str(self.ontology.statuses.index(new.status) + 1) if new else "Backspace"
            self.press(key) if old else self._add(last, new, key)
        if suggested and not marks:
            self.press("0")
        entered = self.page.evaluate("Htx.annotationStore.selected.serializeAnnotation()")
        if differing := {*read_mentions(entered, dialogue, self.ontology).mentions} ^ {*marks}:
            print("The form does not hold what was meant:", *differing)
        self.spent["edits"] += len(edits)

    def _add(self, last, mark, key):
        self.page.mouse.down()
        self.page.mouse.move(*last, steps=2)
        self.page.mouse.up()
        self.spent["clicks"] += 1
        self.page.wait_for_timeout(300)
        named = self.page.evaluate("Htx.annotationStore.selected.serializeAnnotation().at(-1).value.taxonomy")
        if not named or named[0][1] != mark.item:
            self.press(*["Enter"] * bool(named))
            row = self.page.locator(".mieds-picker b").get_by_text(mark.item, exact=True)
            for letter in initials(mark.item):
                if not row.count():
                    self.press(letter)
            self.click(row.first)
        if key != "1":
            self.press(key)


def run(browser, by, gold, model):
    blank = [window._replace(labels=None) for window in gold.windows]
    write_table(Table.from_windows(Kind.WINDOWS, blank, gold.ontology), "windows.parquet")
    export_labelstudio("windows.parquet", annotators="a", by=by)
    with connect() as client, assist(model, port=0), browser.new_context(viewport=SCREEN) as context:
        [project] = find_campaign(client, campaign_name(Path()))[1]
        context.set_default_timeout(120_000)
        page, account = context.new_page(), load_local_server().accounts["a"]
        page.goto(f"{client.url}/user/login/?next=/projects/{project.id}/data")
        page.fill("#email", account["email"])
        page.fill("#password", account["password"])
        page.click("button[type=submit]")
        page.get_by_text("Label All Tasks").click()
        annotator = Annotator(page, gold)
        annotator.work(project.task_count, getattr(annotator, f"label_{by}"))
    pull_labelstudio()
    pulled = {window.key: window for window in read_table("annotations.parquet").windows}
    return annotator.spent, f1(gold.windows, [pulled[window.key] for window in gold.windows])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--dialogues", type=int, default=2, help="20 for the figures, which takes ten minutes"
    )
    parser.add_argument("--by", choices=UNITS, help="one form only")
    parser.add_argument("--tuning", action="store_true", help="take dialogues of the tuning half")
    options = parser.parse_args()
    corpus, half = chunyu(), chunyu_halves()[not options.tuning]
    chosen = shuffled_ids(half)[: options.dialogues]
    gold, rows = corpus.of_dialogues(chosen), []
    model = train_baseline(corpus.of_dialogues(set(shuffled_ids(corpus)) - {*chosen}), None, "quick")
    with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
        os.environ.setdefault("MIEDS_SERVER_DIR", f"{home}/server")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        with serve_labelstudio("a", port=0):
            for by in [options.by] if options.by else UNITS:
                with chdir(tempfile.mkdtemp(dir=home)):
                    spent, score = run(browser, by, gold, model)
                counts = spent["edits"], spent["clicks"], spent["keys"], spent["clicks"] + spent["keys"]
                rows.append(
                    (by, *counts, *(f"{x:.1f}" for x in (spent["waiting"], spent["processor"], score)))
                )
    print(f"{len(chosen)} dialogues, {len(gold):,} windows\n")
    print_table(
        ["form", "edits", "clicks", "keys", "both", "waiting, s", "of it, page CPU", "window F1"], rows
    )


if __name__ == "__main__":
    main()
