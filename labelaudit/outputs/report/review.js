// The page: joins a source, its queues and the card in view to the buttons and the keys.
const source = data.pictures ? new OfflineSource(render) : new ServerSource(render);
const queues = new Queues(source);
const undoable = [];
const article = $("article");
let view = null;
let saving = false;

function render() {
  queues.fill();
  if (queues.current !== view?.card || !view) showCard(queues.current);
  view?.showAnswers();
  for (const [name, title] of Object.entries(QUEUES)) {
    const count = queues.all(name).length;
    Object.assign($(`#queue-${name}`), {
      textContent: `${title} ${count}`, ariaPressed: name === queues.name, hidden: !count && ![queues.name, "review"].includes(name),
    });
  }
  for (const [id, text] of Object.entries(source.headline ?? {})) $(`#${id}`).textContent = text;
  $("#progress").textContent = queues.progress();
  $("#undo").disabled = !undoable.length;
  if (!source.canSave) say("This browser cannot save your answers: export them before you leave.", "error");
}

function showCard(card) {
  view?.all.forEach((viewer) => viewer.close());
  const opened = view = card && new (card.ofFindings ? FindingsView : CardView)(card, source, decide);
  article.replaceChildren(...(view?.nodes ?? [endOfQueue()]));
  article.ariaBusy = Boolean(view);
  view?.ready.then(() => {
    if (view !== opened) return;
    article.ariaBusy = false;
    const next = data.hasImages && source.original && queues.unseen();
    if (next) [...next.members.map((member) => member.sample), ...(next.examples?.flat() ?? [])].forEach((sample) => source.preview(sample));
  });
}

function endOfQueue() {
  const [all, matching] = [queues.all(queues.name).length, queues.matching().length];
  const text = all && !matching ? "No card matches the filter."
    : matching ? "That was the last card. Open this queue again to see those that you passed." : "Nothing is left in this queue.";
  return element("div", { className: "end" }, element("h3", {}, text),
    element("p", {}, data.pictures ? "Export your answers, then run " : "Apply your answers with ", element("code", {}, data.command)));
}

// Shows nothing as done until the source has saved it.
async function save(card, answers, then) {
  saving = article.ariaBusy = true;
  try {
    await source.save(card, answers);
    say("");
    then();
  } catch (error) {
    say(`Not saved: ${error.message}`, "error");
  }
  saving = article.ariaBusy = false;
  render();
}

function decide(answers) {
  if (saving || article.ariaBusy === "true") return;
  const [card, name] = [queues.current, queues.name];
  const before = card.members.map((member) => source.answerOf(card, member));
  save(card, answers, () => {
    undoable.push({ card, name, before });
    if (answers.length) queues.move(1);
    if (!queues.current && name === "check" && !queues.all(name).length) queues.open("review");
  });
}

// The card comes back into view, so nothing changes unseen.
function undo() {
  if (saving || !undoable.length) return;
  const { card, name, before } = undoable.at(-1);
  save(card, before, () => {
    undoable.pop();
    queues.recall(name, card);
  });
}

// Nothing moves while an answer is on its way, or the wrong card would be passed.
function navigate(action) {
  if (saving) return;
  action();
  render();
}

function nextQueue() {
  const names = Object.keys(QUEUES).filter((name) => !$(`#queue-${name}`).hidden);
  queues.open(names[(names.indexOf(queues.name) + 1) % names.length]);
}

function inView(node) {
  const box = node.getBoundingClientRect();
  return Math.min(box.bottom, innerHeight) - Math.max(box.top, 0) >= Math.min(box.height, innerHeight) / 2;
}

function onKey(event) {
  const key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("select, input:not([type=range])")) {
    if (key === "escape" || key === "enter") event.target.blur();
    return;
  }
  const click = (selector) => () => $(selector)?.click();
  const viewers = (action) => () => view?.active.forEach(action);
  const choice = view?.choices.find((each) => each.key === key);
  const action = choice ? () => choice.node.click() : {
    arrowdown: click("#skip"),
    arrowup: click("#back"),
    arrowright: viewers((viewer) => viewer.step(1)),
    arrowleft: viewers((viewer) => viewer.step(-1)),
    "+": viewers((viewer) => viewer.zoomBy(1.5)),
    "-": viewers((viewer) => viewer.zoomBy(1 / 1.5)),
    escape: viewers((viewer) => viewer.reset()),
    z: () => view?.active[0]?.enlarge(),
    c: () => $("#class")?.focus(),
    q: () => navigate(nextQueue),
    u: undo,
    e: click("#export"),
    m: click("#similar"),
  }[key];
  if (!action) return;
  const stage = $(".members") ?? article;
  // Below the card, the arrows scroll the figures.
  if (!inView(stage) && key.startsWith("arrow")) return;
  event.preventDefault();
  // Nobody decides on an image that they cannot see, or by leaning on a key.
  if (!inView(stage) && key !== "e") stage.scrollIntoView({ block: "center" });
  else if (!event.repeat || !(choice || "uem".includes(key))) action();
}

function connectFiles() {
  const afresh = () => {
    undoable.length = 0;
    queues.open(queues.firstWithCards());
    render();
  };
  $("#reader").value = source.reader;
  $("#reader").onchange = ({ target }) => {
    const name = target.value.trim();
    const unnamed = source.reader || !name ? 0 : source.answers.length;
    source.setReader(name, unnamed && confirm(`Are the ${counted(unnamed, "answer")} so far ${name}'s?`));
    afresh();
  };
  $("#export").onclick = () => {
    const href = URL.createObjectURL(new Blob([source.exportCsv()], { type: "text/csv" }));
    element("a", { href, download: "decisions.csv" }).click();
    say(`Exported ${counted(source.answers.length, "answer")}. Next: ${data.command}`);
  };
  $("#import").onclick = () => $("#import-file").click();
  $("#import-file").onchange = async ({ target }) => {
    try {
      say(source.importCsv(await target.files[0].text()));
      afresh();
    } catch (error) {
      say(`Nothing was imported: ${error.message}`, "error");
    }
    target.value = "";
  };
  $("#reset").onclick = () => {
    if (!confirm(`Delete your ${counted(source.answers.length, "answer")} from this browser?`)) return;
    source.store([]);
    afresh();
  };
}

async function showSimilar() {
  try {
    await source.findSimilar();
    navigate(() => queues.open("similar"));
  } catch (error) {
    say(error.message, "error");
  }
}

function showWarnings() {
  const side = ([caption, samples]) => samples.length > 0 && element("div", {},
    element("p", {}, caption), ...samples.map((sample) => new Viewer(source, sample, { small: true }).node));
  $("#warnings").append(...data.warnings.flatMap(({ message, sides }) =>
    [element("h3", {}, message), element("div", { className: "clusters" }, ...sides.map(side))]));
}

for (const name of Object.keys(QUEUES)) {
  $("#queues").append(element("button", { id: `queue-${name}`, onclick: () => navigate(() => queues.open(name)) }));
}
const splits = new Set(source.cards.flatMap((card) => card.members.map((member) => member.split)).filter(Boolean));
for (const [field, values] of [["label", [...data.classes, ...Object.keys(data.findings)]], ["split", [...splits].sort()]]) {
  const menu = $(`#${field}-filter`);
  menu.append(...values.map((value) => new Option(value, value)));
  menu.hidden = values.length < 2;
  menu.onchange = () => {
    queues.filter[field] = menu.value;
    navigate(() => queues.open(queues.name));
  };
}
$("#back").onclick = () => navigate(() => queues.move(-1));
$("#skip").onclick = () => navigate(() => queues.move(1));
$("#undo").onclick = undo;
$("#similar")?.addEventListener("click", showSimilar);
if (data.warnings.length) showWarnings();
if (data.pictures) connectFiles();
document.addEventListener("keydown", onKey);
render();
