// What all the scripts share. Users' text only ever becomes text nodes.
const data = JSON.parse(document.getElementById("data").textContent);
const $ = (selector, within = document) => within.querySelector(selector);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

// Of a multi-label dataset, a card's member names its finding as `column`. Without one it is the whole row.
const classesOf = (column) => (column ? data.findings[column] : data.classes);
const shown = (label, column) => (column ? `${column} ${label === classesOf(column)[1] ? "present" : "absent"}` : label);

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

function say(text, className = "") {
  Object.assign($("#message"), { textContent: text, className });
}
