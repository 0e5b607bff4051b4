// What a form alone cannot do. `mieds serve-labelstudio` adds this to every page; it acts only on mieds's forms.
// Results keep the shape that stock Label Studio gives them, and users' text is only ever set as text.
(() => {
  "use strict";
  if (window.miedsLabelling) return; // Label Studio runs a page's scripts again as it moves between pages
  window.miedsLabelling = true;

  const STYLE = `
    .mieds-marking [class*="sidepanels__wrapper"], .mieds-marking .mieds-stock { display: none !important; }
    .mieds-marking .lsf-sidepanels { padding: 0 !important; }
    .mieds-marking .mieds-said .htx-highlight[data-words]::after { content: "\\2060" attr(data-words) !important; }
    .mieds-marking .mieds-said .htx-highlight.__active { outline: 2px solid var(--color-neutral-content, #212121); }
    .mieds-marking .mieds-said .htx-highlight[data-state="checked"]:not(.__active) { outline: none; }
    .mieds-marking .mieds-said .htx-highlight[data-pointed] { outline: 2px solid var(--color-neutral-content, #212121) !important; }
    .mieds-marking .mieds-said .htx-highlight[data-state="faulty"] { outline: 3px solid #d50000; }
    .mieds-panel { font: 13px/1.7 sans-serif; white-space: pre-line; margin-bottom: 8px; }
    .dialogue + .pick { position: relative; }
    .dialogue + .pick, .mieds-marking .mieds-tools { padding-top: 30px; }
    .mieds-left { position: absolute; top: 0; } /* it comes late, and must move nothing under the pointer */
    .mieds-panel b { font-size: 15px; }
    .mieds-sides { text-indent: 0; font-size: 13px; user-select: none; }
    .mieds-picker { position: fixed; z-index: 9999; width: 380px; padding: 6px; border-radius: 6px;
      background: #fff; color: #212121; box-shadow: 0 4px 20px #0006; font: 14px/1.9 sans-serif; }
    .mieds-picker input { width: 100%; padding: 2px 6px; border: 1px solid #4c5fa9; background: #fff; color: inherit; }
    .mieds-picker div { padding: 0 6px; overflow: hidden; white-space: nowrap; text-overflow: ellipsis; cursor: pointer; }
    .mieds-picker div:hover, .mieds-picker .chosen { background: #dfe4f7; }
    .mieds-picker small { margin-left: 8px; color: #666; }
    .mieds-notice { position: fixed; z-index: 99999; top: 6px; left: 50%; transform: translateX(-50%);
      padding: 6px 16px; border-radius: 6px; background: #b71c1c; color: #fff; font: 15px sans-serif; }`;
  const SIDE_STYLE = `button { margin: 0 0 3px 6px; padding: 1px 8px; border: 1px solid #00838f; border-radius: 4px;
    background: #e0f7fa; color: #212121; font: inherit; cursor: pointer; }`;
  const KEYS = `改状态：鼠标指着或选中一处，按数字
    添加：拖选文字，按数字
    Tab 下一处　Shift+Tab 上一处
    空格 下一处虚线框（请细看）
    Enter 改项目　Backspace 删除
    加按 Shift：改或删该项目的每一处
    Ctrl+Z 撤销　Ctrl+Enter 提交`;
  const UNDECIDED = "待定";
  const SIDE_KEYS = [..."QWERT"];

  const element = (tag, properties, ...children) => {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  };
  const stop = (event) => (event.preventDefault(), event.stopImmediatePropagation());

  let notice, noticeTimer;
  function say(text, seconds = 4) {
    clearTimeout(noticeTimer);
    notice?.remove();
    if (!text) return;
    document.body.append((notice = element("div", { className: "mieds-notice", role: "alert" }, text)));
    if (seconds) noticeTimer = setTimeout(say, 1000 * seconds);
  }

  // ---- The form, and the task that it shows ----

  let form = null; // null on any other page
  let open = null; // the annotation on the screen, and what is known of it

  function readForm(config) {
    if (!/mieds:[A-Z2-7]{16}/.test(config)) return { config };
    const xml = new DOMParser().parseFromString(config, "text/xml");
    const name = (node) => node.getAttribute("alias") ?? node.getAttribute("value");
    const items = [...xml.querySelectorAll("Taxonomy > Choice > Choice")].map((node) => {
      const others = node.getAttribute("value").slice(name(node).length + 2, -1).split("、").filter(Boolean);
      const path = [name(node.parentNode), name(node), name(node.firstElementChild)];
      const words = JSON.parse(node.parentNode.getAttribute("words") ?? "{}");
      const wording = node.parentNode.getAttribute("wording");
      return { path, words, wording, others, terms: [name(node), ...others].map((term) => term.toLowerCase()) };
    });
    const byName = new Map(items.map((item) => [item.path.slice(0, 2).join("\n"), item]));
    const itemAt = (path) => path && byName.get(path.slice(0, 2).join("\n"));
    return { config, items, itemAt, byDialogue: config.includes("mieds-dialogue") };
  }

  // Label Studio builds a node for every item anew with each task, which takes seconds for a large ontology.
  // Here the picker finds items, so the labelling page is given the dialogue form without them.
  const wholeForms = new Map();
  async function withoutItems(reply) {
    const project = await reply.clone().json().catch(() => null);
    const whole = project?.label_config;
    if (!whole?.includes("mieds-dialogue") || !readForm(whole).items) return reply;
    const light = whole.replace(/(<Taxonomy name="item"[^>]*>).*?(<\/Taxonomy>)/s, "$1$2");
    wholeForms.set(light, whole);
    return new Response(JSON.stringify({ ...project, label_config_line: light }), reply);
  }

  function refresh() {
    const store = window.Htx;
    const annotation = store?.annotationStore?.selected;
    const config = wholeForms.get(store?.config) ?? store?.config;
    if (config && form?.config !== config) form = readForm(config);
    const shown = annotation && form?.items && store.task && document.querySelector(".mieds-tools, .pick");
    document.body.classList.toggle("mieds-marking", Boolean(shown && form.byDialogue));
    if (!shown || store.isLoading) return closePicker();
    if (open?.annotation !== annotation) begin(annotation, store.task.dataObj);
    if (form.byDialogue) paintMarks();
    paintPanel(shown);
  }

  function begin(annotation, data) {
    closePicker();
    open = { annotation, data, cursor: -1, checked: new Set(), left: open?.left };
    followRenames();
    if (!form.byDialogue) carryOwnAnswer();
    open.saved = contents();
    askServer();
  }

  const isOpen = () => open && open.annotation === window.Htx?.annotationStore?.selected;
  const control = (name) => open.annotation.names.get(name);
  const summary = (result) => JSON.stringify(result.map(({ value: v }) => [v.start, v.end, v.labels, v.taxonomy, v.choices]));
  const contents = () => summary(open.annotation.serializeAnnotation({ fast: true }));
  const unsaved = () => sending > 0 || (isOpen() && contents() !== open.saved);

  // A tab that was open during a rename may have stored the old name, which is now a synonym.
  function followRenames() {
    const current = (path) => {
      const heirs = form.itemAt(path) ? [] : form.items.filter((item) => item.others.includes(path[1]));
      return heirs.length === 1 ? [...heirs[0].path.slice(0, 2), ...path.slice(2)] : path;
    };
    for (const result of open.annotation.results.filter((result) => result.type === "taxonomy")) {
      if (result.mainValue.some((path) => current(path) !== path)) {
        result.setValue(result.mainValue.map(current));
        result.from_name.needsUpdate();
      }
    }
  }

  // The work that is left, and whether the form has changed since this tab loaded it.
  async function askServer() {
    const project = location.pathname.match(/\/projects\/(\d+)/)?.[1];
    const fields = "label_config,task_number,finished_task_number,skipped_annotations_number";
    const reply = await plainFetch(`/api/projects/${project}/?include=${fields}`).catch(() => null);
    if (!reply?.ok) return;
    const now = await reply.json();
    if (!isOpen()) return;
    open.left = Math.max(now.task_number - now.finished_task_number - now.skipped_annotations_number, 0);
    if (now.label_config !== form.config && readForm(now.label_config).items) {
      if (!unsaved()) return location.reload();
      say("表单已更新。提交这一条之后，页面会自动刷新。");
    }
    refresh();
  }

  function paintPanel(tools) {
    const disputes = document.querySelectorAll(`[data-words="${UNDECIDED}"]`).length;
    const unit = form.byDialogue ? "段对话" : "个窗口";
    const title = (Number.isFinite(open.left) ? `还剩 ${open.left} ${unit}` : "") + (disputes ? `，本段 ${disputes} 处待定` : "");
    place(tools, "prepend", "mieds-left", title, () => [element("b", {}, title)]);
    const keys = form.byDialogue ? KEYS + (open.data.disputes ? `\n点一个回答，或按它的字母${open.data.note ? `\n\n${open.data.note}` : ""}` : "") : "直接输入即可搜索　Ctrl+Enter 提交";
    place(tools, "append", "mieds-keys", keys, () => [keys]);
    if (form.byDialogue) tools.dataset.words = (target() && itemOf(target())?.wording) ?? "";
  }

  function place(parent, where, name, version, children) {
    const old = parent.querySelector(`.${name}`);
    if (old?.dataset.version === version) return;
    old?.remove();
    const panel = element("div", { className: `mieds-panel ${name}` }, ...children());
    panel.dataset.version = version;
    parent[where](panel);
  }

  // ---- Nothing is lost: a closed tab asks first, and a Submit waits for the network ----

  const plainFetch = window.fetch.bind(window);
  let sending = 0;
  let lastAnswer = null;

  window.fetch = async (address, options) => {
    if (/\/api\/dm\/project\/?\?(?!.*include=)/.test(address)) return withoutItems(await plainFetch(address, options));
    const kind = /\/api\/.*(annotations|drafts)(\/\d+)?\/?(\?|$)/.exec(address)?.[1];
    if (!kind || !isOpen() || !/^(POST|PATCH)$/i.test(options?.method) || typeof options.body !== "string") {
      return plainFetch(address, options);
    }
    const sent = open;
    const { result, was_cancelled: skipped } = JSON.parse(options.body);
    const reply = await untilDelivered(address, options); // drafts too: after one fails, Submit waits for ever
    if (reply.ok && result) sent.saved = summary(result);
    if (reply.ok && result && kind === "annotations") lastAnswer = skipped ? null : { result, data: sent.data };
    return reply;
  };

  async function untilDelivered(address, options) {
    sending++;
    try {
      for (let tries = 0; ; tries++) {
        const reply = await plainFetch(address, { ...options, signal: null }).catch(() => null);
        if (reply && ![502, 503, 504].includes(reply.status)) {
          if (tries) say("");
          // An earlier try had arrived after all.
          if (tries && reply.status === 409) setTimeout(() => ((open = null), location.reload()));
          return reply;
        }
        say("连不上服务器，还没有保存。请不要关闭页面，连上后会自动保存。", 0);
        await new Promise((resume) => setTimeout(resume, 2000));
      }
    } finally {
      sending--;
    }
  }

  addEventListener("beforeunload", (event) => {
    if (!unsaved()) return;
    open.annotation.saveDraftImmediately();
    event.preventDefault();
    event.returnValue = true;
  });

  function submit() {
    closePicker();
    document.activeElement?.blur();
    document.querySelector('button[name="submit"]')?.click();
  }

  // ---- The window form ----

  // Shared windows get no suggestion, but nobody need retype their own answer to the window before.
  function carryOwnAnswer() {
    const { annotation, data } = open;
    const place = (task) => /^(.*)-(\d+)$/s.exec(task?.window_id)?.slice(1) ?? [];
    const [[dialogue, index], [before, earlier]] = [place(data), place(lastAnswer?.data)];
    const blank = !annotation.pk && !annotation.draftId && !annotation.results.length;
    if (!blank || !data.mieds?.shared || dialogue !== before || index - earlier !== 1) return;
    const paths = lastAnswer.result.flatMap((entry) => entry.value.taxonomy ?? []);
    if (paths.length) control("labels").onChange(null, paths);
  }

  const searchBox = () => document.querySelector(".htx-taxonomy-dropdown:not(.ant-select-dropdown-hidden) input[name^=taxonomy-search]");

  let justTicked = false;
  function readyForNextItem() {
    justTicked = false;
    searchBox()?.focus();
    searchBox()?.select();
  }

  // A busy page handles keys before timers, so the next key may have to do the timer's work.
  function afterTick() {
    justTicked = true;
    setTimeout(() => justTicked && readyForNextItem());
  }

  function windowKey(event) {
    const typed = event.key === "Process" || (event.key.length === 1 && !/[\d\s]/.test(event.key));
    const elsewhere = event.target.matches("textarea, input:not([type=checkbox]):not(.htx-taxonomy *)");
    if (event.key === "Enter" && !event.isComposing && searchBox()) afterTick();
    else if (typed && justTicked) readyForNextItem();
    if (!typed || elsewhere) return;
    event.stopImmediatePropagation();
    if (!searchBox()) document.querySelector(".htx-taxonomy .ant-select-selector").dispatchEvent(new MouseEvent("mousedown", { bubbles: true }));
    readyForNextItem();
    if (document.activeElement !== searchBox() && event.key.length === 1) (event.preventDefault(), typeLater(event.key));
  }

  // The list takes a moment to open, and what is typed meanwhile must not be lost.
  let waitingText = "";
  function typeLater(text, tries = 50) {
    if (text && (waitingText += text) !== text) return;
    readyForNextItem();
    if (document.activeElement !== searchBox() && tries) return setTimeout(typeLater, 20, "", tries - 1);
    if (tries) document.execCommand("insertText", false, waitingText);
    waitingText = "";
  }

  // ---- The dialogue form: marks ----

  const marks = () => open.annotation.regions.filter((r) => r.globalOffsets).sort((a, b) => start(a) - start(b));
  const start = (mark) => mark.globalOffsets.start;
  const entry = (mark, name) => mark.results.find((result) => result.from_name.name === name);
  const statusOf = (mark) => entry(mark, "status")?.mainValue[0];
  const pathsOf = (mark) => entry(mark, "item")?.mainValue ?? [];
  const itemOf = (mark) => form.itemAt(pathsOf(mark)[0]);
  const sidesOf = (mark) => open.data.disputes?.[/^dispute(\d+)$/.exec(mark.cleanId)?.[1]] ?? [];
  const selected = () => open.annotation.highlightedNode;
  const isArmed = () => control("status").selectedLabels.length > 0;
  const target = () => selected() ?? (open.pointed?.isConnected && !isArmed() ? markAt(open.pointed) : undefined);
  const markAt = (span) => [...open.annotation.areas.values()].find((mark) => mark._spans?.includes(span));
  const isDoubtful = (mark) => mark.cleanId.startsWith("doubt") && !open.checked.has(mark.cleanId);

  function sideOf(mark) {
    const number = SIDE_KEYS.findIndex((key) => statusOf(mark) === `回答${key}`);
    return sidesOf(mark)[number]; // null for a side that marked nothing
  }

  function faultOf(mark) {
    if (sideOf(mark) !== undefined) return null;
    if (statusOf(mark) === UNDECIDED) return "还没有决定";
    if (pathsOf(mark).length !== 1) return "请选项目";
    // An item that the ontology has since dropped stays as it is.
    return statusOf(mark) && (!itemOf(mark) || itemOf(mark).words[statusOf(mark)]) ? null : "请选状态";
  }

  function wordsOf(mark) {
    const side = sideOf(mark);
    if (side !== undefined) return `✓ ${sideWords(side)}`;
    if (statusOf(mark) === UNDECIDED) return UNDECIDED;
    const name = pathsOf(mark)[0]?.[1] ?? "";
    return `${name === mark.text ? "" : name} ${faultOf(mark) ?? itemOf(mark)?.words[statusOf(mark)] ?? statusOf(mark)}`.trim();
  }

  const sideWords = (side) => (side ? `${side[4]} ${form.itemAt(side.slice(3))?.words[side[5]] ?? side[5]}` : "不标");

  // Reading a mark is slow, so each is painted again only when its snapshot is a new one.
  const painted = new WeakMap();
  function paintMarks() {
    const chosen = selected();
    if (chosen) (open.checked.add(chosen.cleanId), (open.cursor = start(chosen)), (open.last = chosen.cleanId));
    const all = [...open.annotation.areas.values()].filter((mark) => mark._spans?.length);
    for (const mark of all) {
      const last = mark._spans.at(-1);
      if (painted.get(last) === mark.toJSON() && mark !== chosen) continue;
      painted.set(last, mark.toJSON());
      const state = statusOf(mark) === UNDECIDED || isDoubtful(mark) ? "open" : faultOf(mark) ? "faulty" : "checked";
      for (const span of mark._spans) span.dataset.state = state;
      last.dataset.words = wordsOf(mark);
      if (sidesOf(mark).length) offerSides(mark);
    }
    // A review opens at its first dispute, so that a side's letter works at once.
    if (open.data.disputes && all.length && !open.entered) ((open.entered = true), setTimeout(() => isOpen() && step(1, faultOf)));
    for (const sides of document.querySelectorAll(".mieds-sides")) {
      if (!all.some((mark) => mark.id.startsWith(`${sides.dataset.mark}#`))) sides.remove();
    }
  }

  // The buttons stand in a shadow tree, where their words do not count towards the text's offsets.
  function offerSides(mark) {
    const line = mark._spans[0].closest('[class*="richtext__line"]');
    if (line.querySelector(`[data-mark="${mark.cleanId}"]`)) return;
    const { cleanId } = mark;
    const button = (side, number) => {
      const onclick = () => setStatus(marks().find((each) => each.cleanId === cleanId), `回答${SIDE_KEYS[number]}`);
      return element("button", { onclick }, `${SIDE_KEYS[number]} ${sideWords(side)}`);
    };
    const host = element("aside", { className: "mieds-sides" });
    host.dataset.mark = cleanId;
    host.attachShadow({ mode: "open" }).append(element("style", {}, SIDE_STYLE), `“${mark.text}”`, ...sidesOf(mark).map(button));
    line.append(host);
  }

  function asOneStep(edit) {
    const { history } = open.annotation;
    history.freeze("mieds");
    edit();
    history.unfreeze("mieds");
  }

  function change(mark, name, value) {
    const tag = control(name);
    asOneStep(() => {
      if (entry(mark, name)) entry(mark, name).setValue(value);
      else mark.addResult({ from_name: tag, to_name: mark.object, type: tag.resultType, value: { [tag.valueType]: value } });
      mark.notifyDrawingFinished();
    });
    mark.updateAppearenceFromState();
  }

  // A key acts on the mark that the pointer has come to, and only once: the next digit may start a new mark.
  function point(span) {
    open.pointed?.removeAttribute("data-pointed");
    open.pointed = span;
    if (!selected() && target()) span.dataset.pointed = "";
  }

  function select(mark) {
    point(null);
    open.annotation.unselectAll();
    if (mark) open.annotation.selectArea(mark);
    refresh();
  }

  function step(direction, wanted = () => true) {
    const all = direction > 0 ? marks() : marks().reverse();
    const here = all.findIndex((mark) => mark.cleanId === open.last);
    const ahead = all.filter((mark, number) => (here < 0 ? direction * (start(mark) - open.cursor) >= 0 : number > here));
    select([...ahead, ...all].find(wanted));
  }

  const needsALook = (mark) => isDoubtful(mark) || faultOf(mark);

  // The mark is let go afterwards, so that the next digit starts a new one and does not change this one.
  function setStatus(mark, status) {
    const side = SIDE_KEYS.findIndex((key) => status === `回答${key}`);
    if (side >= 0 ? sidesOf(mark)[side] === undefined : itemOf(mark) && !itemOf(mark).words[status]) {
      return say(side >= 0 ? "这一处没有这个回答。" : `${itemOf(mark).path[0]}没有这个状态。`);
    }
    const wasDisputed = statusOf(mark) === UNDECIDED;
    open.checked.add(mark.cleanId);
    change(mark, "status", [status]);
    wasDisputed ? step(1, faultOf) : select(null);
  }

  function setItem(mark, item) {
    closePicker();
    // A side's answer names its own item, so another item takes over that side's status.
    if (sideOf(mark) !== undefined) change(mark, "status", [sideOf(mark)?.[5] ?? UNDECIDED]);
    change(mark, "item", [item.path]);
    // Marking more or fewer of the same words redraws a mark. The very same words may take two statuses.
    const { start: from, end: to } = mark.globalOffsets;
    const redrawn = ({ start, end }) => start < to && from < end && (start !== from || end !== to);
    for (const old of marks()) if (redrawn(old.globalOffsets) && itemOf(old) === item) old.deleteRegion();
    select(faultOf(mark) || open.awaitingStatus === mark ? mark : null);
    open.awaitingStatus = null;
  }

  // A drag adds a mark, with the status whose key was pressed. Without one, it stays selected for a digit.
  function afterDrag(event) {
    if (!event.target.closest?.(".mieds-said") || getSelection().isCollapsed || control("text").initializedDrag) return;
    if (selected()) open.annotation.unselectAll();
    const keyed = isArmed();
    if (!keyed) control("status").children[0].setSelected(true);
    const known = new Set(marks());
    setTimeout(() => {
      const mark = marks().find((each) => !known.has(each));
      if (!mark) return keyed || open.annotation.unselectAll();
      if (control("no_labels").holdsState) control("no_labels").children[0].toggleSelected();
      open.awaitingStatus = keyed ? null : mark;
      const text = mark.text.trim().toLowerCase();
      const named = form.items.filter((item) => item.terms.includes(text) && (item.terms[0] === text || /[^ -~]/.test(text)));
      named.length === 1 ? setItem(mark, named[0]) : (select(mark), openPicker(mark));
    });
  }

  function dialogueKey(event) {
    const mark = target();
    const key = event.code.replace(/^(Digit|Numpad|Key)/, "");
    const label = control("status").children.find((each) => each.hotkey === key.toLowerCase());
    if (key === "Tab") step(event.shiftKey ? -1 : 1);
    else if (key === "0" && marks().length) say("还有标记。要先全部删除，才能选“没有可标的内容”。");
    else if (key === "Space") step(1, needsALook);
    else if (mark && event.shiftKey && itemOf(mark) && (/^[1-9]$/.test(key) ? label : key === "Backspace")) forAll(mark, label);
    else if (mark && label) label.value === UNDECIDED || setStatus(mark, label.alias);
    else if (mark && key === "Enter") (select(mark), openPicker(mark));
    else if (mark && (key === "Backspace" || key === "Delete")) remove(mark);
    else if (label && /\d/.test(key)) label.toggleSelected();
    else if (label) step(1, faultOf);
    else return;
    stop(event);
  }

  // A wrong suggestion tends to come back wherever its words do.
  function forAll(mark, label) {
    const alike = marks().filter((each) => itemOf(each) === itemOf(mark));
    if (label && !itemOf(mark).words[label.alias]) return setStatus(mark, label.alias);
    select(null);
    open.annotation.history.freeze("all");
    for (const each of alike) label ? setStatus(each, label.alias) : remove(each);
    open.annotation.history.unfreeze("all");
  }

  function remove(mark) {
    const wasDisputed = statusOf(mark) === UNDECIDED;
    closePicker();
    point(null);
    asOneStep(() => mark.deleteRegion());
    if (wasDisputed) step(1, faultOf);
  }

  function refuseFaults(event) {
    const mark = marks().find(faultOf);
    if (!mark) return;
    stop(event);
    select(mark);
    say(`“${mark.text.slice(0, 20)}”${faultOf(mark)}，或按 Backspace 删除。`);
    if (!pathsOf(mark).length) openPicker(mark);
  }

  // ---- The dialogue form: finding an item ----

  let picker = null;

  function closePicker() {
    const closing = picker;
    picker = null;
    closing?.box.remove();
  }

  // By what is typed; before anything is, by the characters that an item's terms share with the marked words.
  function ranked(query, quote) {
    const fit = (term) => {
      if (query) return term === query ? 4 : term.startsWith(query) ? 3 - term.length / 99 : term.includes(query) ? 1 : 0;
      const shared = [...new Set(term)].filter((character) => quote.includes(character)).length;
      return (shared * shared) / term.length + (quote.includes(term) ? 1 : 0);
    };
    const likeness = (item) => [...item.terms[0]].filter((character) => quote.includes(character)).length / 99;
    return form.items
      .map((item) => [Math.max(...item.terms.map((term, number) => fit(term) * (number > 1 ? 0.9 : 1))), item])
      .filter(([score]) => score > 0)
      .sort((a, b) => b[0] + likeness(b[1]) - a[0] - likeness(a[1]))
      .slice(0, 8)
      .map(([, item]) => item);
  }

  function openPicker(mark) {
    closePicker();
    const input = element("input", { placeholder: "项目名称、同义词或拼音首字母；Enter 选定，Esc 取消" });
    const list = element("section");
    picker = { mark, box: element("aside", { className: "mieds-picker" }, input, list), chosen: 0, found: [] };
    picker.show = () => {
      // An input method shows initials as x'h while they are being typed.
      const query = input.value.trim().toLowerCase().replace(/(?<=[a-z])'(?=[a-z])/g, "");
      picker.found = ranked(query, mark.text.toLowerCase());
      const row = (item, number) => {
        const about = [item.path[0], ...item.others.filter((term) => /[^a-z]/.test(term))].join("　");
        const properties = { className: number === picker.chosen ? "chosen" : "", onclick: () => setItem(mark, item) };
        return element("div", properties, element("b", {}, item.path[1]), element("small", {}, about));
      };
      list.replaceChildren(...(picker.found.length || !query ? picker.found.map(row) : ["没有这个项目"]));
    };
    input.oninput = () => ((picker.chosen = 0), picker.show());
    document.body.append(picker.box);
    picker.show();
    const { left, top, bottom } = mark._spans[0].getBoundingClientRect();
    const side = bottom + 270 < innerHeight ? { top: `${bottom + 6}px` } : { bottom: `${innerHeight - top + 6}px` };
    Object.assign(picker.box.style, side, { left: `${Math.min(left, innerWidth - 400)}px` });
    input.focus();
  }

  function pickerKey(event) {
    event.stopImmediatePropagation();
    const { mark, found } = picker;
    const move = { ArrowDown: 1, ArrowUp: -1, Tab: event.shiftKey ? -1 : 1 }[event.key];
    if (event.isComposing) return;
    if (move) ((picker.chosen = (picker.chosen + move + found.length) % found.length), picker.show());
    else if (event.key === "Enter") found[picker.chosen] && setItem(mark, found[picker.chosen]);
    else if (event.key === "Escape") pathsOf(mark).length ? closePicker() : remove(mark);
    else return;
    event.preventDefault();
  }

  // ---- Events. They are caught on the way down, before Label Studio sees them. ----

  function on(type, handler) {
    const ours = (event) => {
      if (!window.Htx || event.target.closest?.("[role=dialog]")) return;
      refresh();
      if (isOpen() && form.items && !open.annotation.isReadOnly() && !window.Htx.isLoading) handler(event);
    };
    addEventListener(type, ours, true);
  }

  on("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) return (stop(event), submit());
    if (picker) return pickerKey(event);
    if (event.ctrlKey || event.metaKey || event.altKey || !event.key) return;
    if (!form.byDialogue) windowKey(event);
    else if (!event.target.matches("textarea, input:not([type=checkbox])")) dialogueKey(event);
  });

  on("mousedown", (event) => event.target.closest(".mieds-picker") || closePicker());

  let under = null;
  addEventListener("mousemove", (event) => {
    const span = event.buttons ? null : event.target.closest?.(".mieds-said .htx-highlight") ?? null;
    if (span === under || !isOpen() || !form.byDialogue) return;
    point((under = span));
    soon();
  });

  on("mouseup", (event) => form.byDialogue && afterDrag(event));

  on("click", (event) => {
    if (event.target.closest(".htx-taxonomy-dropdown .ant-select-tree")) afterTick();
    if (!form.byDialogue) return;
    if (event.target.closest('button[name^="submit"]')) return refuseFaults(event);
    const buttons = [...document.querySelectorAll(".mieds-tools .lsf-label")];
    const label = control("status").children[buttons.indexOf(event.target.closest(".lsf-label"))];
    if (label && selected()) (stop(event), label.value === UNDECIDED || setStatus(selected(), label.alias));
  });

  let due = false;
  const soon = () => due || ((due = true), requestAnimationFrame(() => ((due = false), refresh())));
  const watched = { subtree: true, childList: true, attributeFilter: ["class", "data-label"] };
  function install() {
    document.head.append(element("style", {}, STYLE));
    new MutationObserver(soon).observe(document.body, watched);
    addEventListener("focus", () => isOpen() && askServer());
    setInterval(() => isOpen() && !document.hidden && askServer(), 30_000);
  }
  document.body ? install() : addEventListener("DOMContentLoaded", install);
})();
