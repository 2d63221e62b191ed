// The page. Users' text only ever goes into textContent.
const data = JSON.parse(document.getElementById("data").textContent);
const decisions = new Decisions(data);
const $ = (selector, within = document) => within.querySelector(selector);
const PAGE = 20;
const cardOf = new WeakMap();
let listed = [];
let current = null;

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function picture(row) {
  const frame = element("div", { className: "picture" });
  const image = data.pictures[row];
  if (image) {
    const view = element("div", { role: "img", ariaLabel: "Image of the sample" });
    Object.assign(view.style, {
      backgroundImage: `url(${image.url})`,
      backgroundSize: `100% ${100 * image.slices.length}%`,
      backgroundPositionY: `${100 * middle(image) / Math.max(image.slices.length - 1, 1)}%`,
      width: `${100 * Math.min(image.aspect, 1)}%`,
      aspectRatio: image.aspect,
    });
    view.dataset.slices = image.slices.length;
    frame.append(view);
  }
  return frame;
}

function middle(image) {
  return Math.floor(image.slices.length / 2);
}

// The examples follow the suspect to the same depth.
function showSlice(node, slice) {
  const image = data.pictures[cardOf.get(node).row];
  if (!image || image.slices.length < 2) return;
  const slider = Object.assign($("input", node), { hidden: false, max: image.slices.length - 1 });
  slider.value = slice;
  $("figcaption", node).textContent = `Slice ${image.slices[slider.value]} of ${image.depth}`;
  for (const view of node.querySelectorAll(".picture div")) {
    const last = view.dataset.slices - 1;
    view.style.backgroundPositionY = `${100 * Math.round(last * slider.value / slider.max) / Math.max(last, 1)}%`;
  }
}

function cardNode(card) {
  const node = $("#card").content.firstElementChild.cloneNode(true);
  const image = data.pictures[card.row];
  cardOf.set(node, card);
  node.classList.toggle("unseen", !image);
  $(".subject", node).prepend(picture(card.row));
  $("h3", node).textContent = `${card.rank}. ${card.id}`;
  const odds = card.p_wrong > 0.99 ? "over 99" : Math.round(100 * card.p_wrong);
  $(".odds", node).textContent = [card.split, data.conclusive && card.p_wrong !== null && `${odds}% likely to be wrong`].filter(Boolean).join(" · ");
  for (const [side, label] of [["given", card.label], ["suggested", card.suggested_label]]) {
    $(`.${side} b`, node).textContent = label;
    $(`.${side} .examples`, node).append(...card[`${side}Examples`].map(picture));
  }
  const choice = $("select", node);
  choice.append(...data.classes.filter((name) => name !== card.label).map((name) => new Option(name, name)));
  if (card.suggested_label !== card.label) choice.value = card.suggested_label;
  choice.onchange = () => decisions.get(card)?.decision === "relabel" && decide(node, "relabel");
  for (const button of node.querySelectorAll("button")) button.onclick = () => decide(node, button.dataset.decision);
  $("input", node).oninput = (event) => showSlice(node, event.target.value);
  $(".picture", node).onclick = () => node.classList.toggle("enlarged");
  node.addEventListener("focusin", () => mark(node));
  if (image) showSlice(node, middle(image));
  refresh(node);
  return node;
}

function refresh(node) {
  const { decision = "", newLabel } = decisions.get(cardOf.get(node)) ?? {};
  node.dataset.decision = decision;
  if (newLabel) $("select", node).value = newLabel;
  for (const button of node.querySelectorAll("button")) button.ariaPressed = button.dataset.decision === decision;
}

function showProgress() {
  const done = data.cards.filter((card) => decisions.get(card)).length;
  const warning = decisions.saved ? "" : ". This browser cannot save: export before you leave";
  $("#progress").textContent = `${done} of ${data.cards.length} reviewed${warning}`;
  $("#undo").disabled = !decisions.history.length;
}

// Cards are built as they are needed, so that a long report opens at once.
function nodeAt(index) {
  const cards = $("#cards");
  if (index >= cards.children.length) cards.append(...listed.slice(cards.children.length, index + PAGE).map(cardNode));
  return cards.children[index];
}

function mark(node) {
  current?.classList.remove("current");
  current = node;
  current?.classList.add("current");
}

function goTo(node) {
  if (!node) return;
  mark(node);
  node.focus({ preventScroll: true });
  node.scrollIntoView({ block: "nearest" });
}

function move(step) {
  goTo(nodeAt(listed.indexOf(cardOf.get(current)) + step));
}

function decide(node, decision) {
  decisions.set(cardOf.get(node), { decision, newLabel: decision === "relabel" ? $("select", node).value : "" });
  refresh(node);
  showProgress();
}

function undo() {
  const card = decisions.undo();
  if (listed.includes(card)) {
    goTo(nodeAt(listed.indexOf(card)));
    refresh(current);
  }
  showProgress();
}

function list() {
  const [label, split] = [$("#label-filter").value, $("#split-filter").value];
  listed = data.cards.filter((card) => (!label || card.label === label) && (!split || card.split === split));
  $("#cards").replaceChildren();
  mark(nodeAt(Math.max(listed.findIndex((card) => !decisions.get(card)), 0)));
}

function inView(node) {
  const box = node.getBoundingClientRect();
  return box.bottom > 100 && box.top < innerHeight - 100;
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select") || !current) return;
  const decision = { k: "keep", r: "relabel", d: "drop" }[event.key.toLowerCase()];
  const slice = (step) => showSlice(current, Number($("input", current).value) + step);
  const action = {
    arrowdown: () => move(1),
    arrowup: () => move(-1),
    arrowright: () => slice(1),
    arrowleft: () => slice(-1),
    u: undo,
    z: () => current.classList.toggle("enlarged"),
  }[event.key.toLowerCase()];
  if (!decision && !action) return;
  event.preventDefault();
  // Nobody decides on an image that they cannot see, or by leaning on a key.
  if (!inView(current) && action !== undo) goTo(current);
  else if (action) action();
  else if (!event.repeat) {
    decide(current, decision);
    move(1);
  }
}

for (const [id, field] of [["#label-filter", "label"], ["#split-filter", "split"]]) {
  const values = [...new Set(data.cards.map((card) => card[field]))].filter(Boolean).sort();
  $(id).append(...values.map((value) => new Option(value, value)));
  $(id).hidden = values.length < 2;
  $(id).onchange = (event) => { list(); event.target.blur(); };
}
for (const id of ["leaks", "conflicts"]) {
  const figure = (card) => element("figure", {}, picture(card.row), element("figcaption", { className: "muted" },
    element("b", {}, id === "leaks" ? card.split : card.label), " ", card.id));
  $(`#${id}`)?.append(...data[id].map((cards) => element("div", {}, ...cards.map(figure))));
}
$("#undo").onclick = undo;
$("#export").onclick = () => {
  const href = URL.createObjectURL(new Blob([decisions.csv()], { type: "text/csv" }));
  element("a", { href, download: "decisions.csv" }).click();
};
document.addEventListener("keydown", onKey);
new IntersectionObserver(([end]) => end.isIntersecting && nodeAt($("#cards").children.length), { rootMargin: "800px" }).observe($("#more"));
list();
showProgress();
