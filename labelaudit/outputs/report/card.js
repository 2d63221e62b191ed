// A card on screen: its images, what is known of them, and a button for each answer.
const KINDS = {
  check: "Check sample", conflict: "Conflict", suspect: "Suspect", doubtful: "Doubtful",
  leak: "Leak", outlier: "Outlier", quality: "Quality",
  disputed: "Disagreement", similar: "Similar", sample: "Sample",
};
const MOST_LARGE = 4; // More copies than this are shown small, until one is clicked.

// Up to ten classes have a key each. A class that is called 3 has the key 3.
function classKeys() {
  if (data.classes.length > 10) return [];
  const ownKeys = data.classes.every((name) => /^\d$/.test(name));
  return data.classes.map((name, place) => [ownKeys ? name : String((place + 1) % 10), name]);
}

function inWords({ decision, newLabel }) {
  return decision === "relabel" ? newLabel : decision;
}

class CardView {
  // `decide` takes one answer for each member. A missing one clears the earlier answer.
  constructor(card, source, decide) {
    Object.assign(this, { card, source, decide, choices: [], examples: [] });
    this.said = card.members.map(() => element("span", { className: "said" }));
    const follow = (share) => this.examples.forEach((viewer) => viewer.moveTo(0, share));
    const captions = card.members.map((member, place) => [...this.caption(member), this.said[place]]);
    this.viewers = !data.hasImages ? [] : card.members.map((member, place) =>
      new Viewer(source, member.sample, { small: card.members.length > MOST_LARGE, caption: captions[place], onSlice: follow }));
    const members = data.hasImages ? this.viewers.map((viewer) => viewer.node)
      : captions.map((caption) => element("p", {}, ...caption));
    this.nodes = [
      this.heading(),
      element("div", { className: "stage" }, element("div", { className: "members" }, ...members), this.comparison()),
      element("div", { className: "bar actions" }, ...this.buttons()),
    ];
    this.ready = Promise.all(this.viewers.map((viewer) => viewer.ready));
  }

  get all() {
    return [...this.viewers, ...this.examples];
  }

  // What the keys for zoom and slices act on.
  get active() {
    const enlarged = this.all.filter((viewer) => viewer.node.classList.contains("enlarged"));
    return enlarged.length ? enlarged : this.viewers;
  }

  heading() {
    const { kind, detail, pWrong, members, readings = [] } = this.card;
    const text = {
      check: "Which class is this? Its label and the model's opinion are hidden.",
      conflict: `${members.length} copies of one image, with different labels. Your answer applies to all.`,
      leak: `Held out, but ${detail}. Drop it here, or leave it: labelaudit export removes the training side.`,
      disputed: `${readings.map((each) => `${each.reader || "Unnamed"}: ${inWords(each)}`).join(" · ")}. Your answer is final.`,
    }[kind] ?? detail[0].toUpperCase() + detail.slice(1);
    const odds = pWrong === undefined ? "" : ` (${pWrong > 0.99 ? "over 99" : Math.round(100 * pWrong)}% likely to be wrong)`;
    return element("h3", {}, element("span", { className: `kind ${kind}` }, KINDS[kind]), text + odds);
  }

  caption({ id, label, split }) {
    // Without images there is only the id to go by.
    if (this.card.kind === "check") return data.hasImages ? [] : [id];
    return ["Labelled ", element("b", {}, label), element("span", { className: "muted id" }, ` ${[id, split].filter(Boolean).join(" · ")}`)];
  }

  comparison() {
    const { examples, partners, suggested, members } = this.card;
    if (partners) return this.partners();
    const side = (className, words, label, samples) => {
      const viewers = samples.map((sample) => new Viewer(this.source, sample, { small: true }));
      this.examples.push(...viewers);
      const title = element("p", {}, words, element("b", {}, label), element("span", { className: "muted" }, " similar trusted images"));
      return element("div", { className }, title, ...viewers.map((viewer) => viewer.node));
    };
    return examples && element("div", { className: "comparison" },
      side("given", "Labelled ", members[0].label, examples[0]),
      suggested && side("suggested", "Looks like ", suggested, examples[1]));
  }

  partners() {
    const nodes = this.card.partners.map((member) => {
      if (!data.hasImages) return element("p", {}, ...this.caption(member));
      this.examples.push(new Viewer(this.source, member.sample, { small: true, caption: this.caption(member) }));
      return this.examples.at(-1).node;
    });
    return element("div", { className: "comparison" }, element("div", { className: "given" }, element("p", {}, "In training"), ...nodes));
  }

  buttons() {
    const { kind, suggested, members } = this.card;
    const each = (decision) => members.map(() => ({ decision, newLabel: "" }));
    const button = (key, text, answers) => {
      const node = element("button", { onclick: () => this.decide(answers) }, element("kbd", {}, key), text);
      this.choices.push({ key: key.toLowerCase(), node, answers });
      return node;
    };
    return [
      kind !== "check" && button("K", members.length > 1 ? "Keep all as they are" : "Keep", each("keep")),
      suggested && button("R", `Relabel as ${suggested}`, this.asClass(suggested)),
      button("D", members.length > 1 ? "Drop all" : "Drop", each("drop")),
      button("S", "Unsure", each("unsure")),
      element("span", { className: "muted" }, members.length > 1 ? "All are" : "It is"),
      ...classKeys().map(([key, name]) => button(key, name, this.asClass(name))),
      !classKeys().length && this.classField(),
      button("X", "Clear", []),
    ];
  }

  asClass(name) {
    const isGiven = (member) => this.card.kind !== "check" && member.label === name;
    return this.card.members.map((member) =>
      (isGiven(member) ? { decision: "keep", newLabel: "" } : { decision: "relabel", newLabel: name }));
  }

  // Typing changes nothing until Enter, and only a whole name or a unique beginning counts.
  classField() {
    const field = element("input", { id: "class", placeholder: "C: type a class, then Enter", ariaLabel: "Class" });
    field.setAttribute("list", "classes");
    field.onkeydown = (event) => {
      if (event.key !== "Enter") return;
      const alike = data.classes.filter((name) => name.toLowerCase().startsWith(field.value.toLowerCase()));
      const name = data.classes.includes(field.value) ? field.value : alike.length === 1 && alike[0];
      if (name) this.decide(this.asClass(name));
      else say(`"${field.value}" does not name one class.`, "error");
    };
    return field;
  }

  showAnswers() {
    const given = this.card.members.map((member) => this.source.answerOf(this.card, member));
    given.forEach((answer, place) => { this.said[place].textContent = answer ? ` You said: ${inWords(answer)}` : ""; });
    for (const { node, answers } of this.choices) {
      const same = (answer, place) => answer.decision === given[place]?.decision && answer.newLabel === given[place].newLabel;
      if (answers.length) node.ariaPressed = answers.every(same);
      else node.disabled = !given.some(Boolean);
    }
  }
}
