// A card on screen: its images, what is known of them, and a button for each answer.
const KINDS = {
  check: "Check sample", conflict: "Conflict", suspect: "Suspect", doubtful: "Doubtful",
  leak: "Leak", outlier: "Outlier", quality: "Quality",
  disputed: "Disagreement", similar: "Similar", sample: "Sample",
};
const MOST_LARGE = 4; // More copies than this are shown small, until one is clicked.

// Up to ten classes have a key each. A class that is called 3 has the key 3.
function classKeys(column) {
  const classes = classesOf(column);
  if (column) return classes.map((name, place) => [String(place), name]);
  if (classes.length > 10) return [];
  const ownKeys = classes.every((name) => /^\d$/.test(name));
  return classes.map((name, place) => [ownKeys ? name : String((place + 1) % 10), name]);
}

function inWords({ decision, newLabel }, column) {
  return decision === "relabel" ? shown(newLabel, column) : decision;
}

function likelihood(pWrong) {
  return pWrong == null ? "" : ` (${pWrong > 0.99 ? "over 99" : Math.round(100 * pWrong)}% likely to be wrong)`;
}

class CardView {
  // `decide` takes one answer for each member. A missing one clears the earlier answer.
  constructor(card, source, decide) {
    Object.assign(this, { card, source, decide, choices: [], examples: [], column: card.members[0].column });
    const pictured = card.ofFindings ? card.members.slice(0, 1) : card.members;
    this.said = card.members.map(() => element("span", { className: "said" }));
    const follow = (share) => this.examples.forEach((viewer) => viewer.moveTo(0, share));
    const captions = pictured.map((member, place) => [...this.caption(member), !card.ofFindings && this.said[place]].filter(Boolean));
    this.viewers = !data.hasImages ? [] : pictured.map((member, place) =>
      new Viewer(source, member.sample, { small: pictured.length > MOST_LARGE, caption: captions[place], onSlice: follow }));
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
      check: `${this.column ? `Is ${this.column} present?` : "Which class is this?"} Its label and the model's opinion are hidden.`,
      conflict: `${members.length} copies of one image, with different labels. Your answer applies to all.`,
      leak: `Held out, but ${detail}. Drop it here, or leave it: labelaudit export removes the training side.`,
      disputed: `${readings.map((each) => `${each.reader || "Unnamed"}: ${inWords(each, this.column)}`).join(" · ")}. Your answer is final.`,
    }[kind] ?? detail[0].toUpperCase() + detail.slice(1);
    return element("h3", {}, element("span", { className: `kind ${kind}` }, KINDS[kind]), text + likelihood(pWrong));
  }

  caption({ id, label, split, column }) {
    // Without images there is only the id to go by.
    if (this.card.kind === "check") return data.hasImages ? [] : [id];
    return ["Labelled ", element("b", {}, shown(label, column)), element("span", { className: "muted id" }, ` ${[id, split].filter(Boolean).join(" · ")}`)];
  }

  comparison() {
    const { examples, partners, suggested, members } = this.card;
    if (partners) return this.partners();
    const side = (className, words, label, samples) => {
      const viewers = samples.map((sample) => new Viewer(this.source, sample, { small: true }));
      this.examples.push(...viewers);
      const title = element("p", {}, words, element("b", {}, shown(label, this.column)), element("span", { className: "muted" }, " similar trusted images"));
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
    const [each, button, keys] = [this.each.bind(this), this.button.bind(this), classKeys(this.column)];
    return [
      kind !== "check" && button("K", members.length > 1 ? "Keep all as they are" : "Keep", each("keep")),
      suggested && button("R", `Relabel as ${shown(suggested, this.column)}`, this.asClass(suggested)),
      button("D", members.length > 1 ? "Drop all" : "Drop", each("drop")),
      button("S", "Unsure", each("unsure")),
      classesOf(this.column).length > 0 && element("span", { className: "muted" }, members.length > 1 ? "All are" : "It is"),
      ...keys.map(([key, name]) => button(key, shown(name, this.column), this.asClass(name))),
      classesOf(this.column).length > keys.length && this.classField(),
      button("X", "Clear", []),
    ];
  }

  each(decision) {
    return this.card.members.map(() => ({ decision, newLabel: "" }));
  }

  button(key, text, answers) {
    const node = element("button", { onclick: () => this.decide(answers) }, element("kbd", {}, key), text);
    this.choices.push({ key: key.toLowerCase(), node, answers });
    return node;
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
    given.forEach((answer, place) => { this.said[place].textContent = answer ? ` You said: ${inWords(answer, this.card.members[place].column)}` : ""; });
    for (const { node, answers } of this.choices.filter((choice) => choice.answers)) {
      const same = (answer, place) => answer.decision === given[place]?.decision && answer.newLabel === given[place].newLabel;
      if (answers.length) node.ariaPressed = answers.every(same);
      else node.disabled = !given.some(Boolean);
    }
  }
}
