// Which card is in view, and which comes next. The cards that were seen form a fixed trail, and
// the next is taken from the source's newest order, so reordering never moves the one in view.
const QUEUES = {
  check: "Check sample",
  review: "Queue",
  leak: "Leaks",
  outlier: "Outliers",
  quality: "Quality",
  second: "Read by others",
  disputed: "Disagreements",
  similar: "Like the dropped",
  answered: "Answered",
};
const RECENT = 20;

const keyOf = (card) => `${card.kind === "disputed"} ${card.members.map((member) => [member.sample, member.column])}`;

class Queues {
  constructor(source) {
    Object.assign(this, { source, filter: { label: "", split: "" } });
    this.open(this.firstWithCards());
  }

  get current() {
    return this.trail[this.place];
  }

  isAnswered(card) {
    return card.members.every((member) => this.source.answerOf(card, member));
  }

  // A card that would show a drawn image with its label waits for the blind answer.
  all(name) {
    const { cards } = this.source;
    if (name === "answered") {
      const answered = cards.filter((card) => card.kind !== "similar" && this.isAnswered(card));
      return [...Map.groupBy(answered, keyOf).values()].map(([first]) => first);
    }
    const open = cards.filter((card) => !this.isAnswered(card));
    const unread = new Set(open.filter((card) => card.kind === "check").map((card) => card.members[0].sample));
    const belongs = (card) => (name === "second" ? card.second : name === (card.kind in QUEUES ? card.kind : "review"));
    return open.filter((card) => belongs(card) && !card.waits?.some((sample) => unread.has(sample)));
  }

  // The check sample is read whole and in order, and a filter would give its labels away.
  matching(name = this.name) {
    const { label, split } = this.filter;
    const fits = (member) => (!label || (member.column ?? member.label) === label) && (!split || member.split === split);
    return this.all(name).filter((card) => name === "check" || card.members.some(fits));
  }

  firstWithCards() {
    return ["check", "review", "disputed", "leak", "outlier", "quality"].find((name) => this.all(name).length) ?? "review";
  }

  open(name, card) {
    Object.assign(this, { name, trail: card ? [card] : [], place: 0 });
    this.fill();
  }

  unseen() {
    const seen = new Set(this.trail.map(keyOf));
    return this.matching().find((card) => !seen.has(keyOf(card)));
  }

  fill() {
    const card = !this.current && this.unseen();
    if (card) this.trail.push(card);
  }

  move(step) {
    this.place = clamp(this.place + step, 0, this.trail.length);
    this.fill();
  }

  // Brings back a card, even one that is filtered out.
  recall(name, card) {
    const place = name === this.name ? this.trail.indexOf(card) : -1;
    if (place < 0) this.open(name, card);
    else this.place = place;
  }

  progress() {
    const [all, matching] = [this.all(this.name).length, this.matching().length];
    const { answers, beyond, cards } = this.source;
    const parts = [matching < all ? `${matching} of ${counted(all, "card")} match the filter` : counted(all, "card")];
    if (this.name !== "answered") parts[0] += matching < all ? "" : " to go";
    if (this.name === "check") {
      const offered = cards.filter((card) => card.kind === "check").length;
      if (offered < data.drawn) parts.push(`only ${offered} of the ${data.drawn} drawn fit in this file`);
      return parts.join(" · ");
    }
    if (this.name === "review" && beyond.samples) parts.push(`${beyond.samples.toLocaleString("en")} more in later rounds`);
    const recent = answers.filter((answer) => !answer.check && !answer.final).slice(-RECENT);
    const errors = recent.filter((answer) => ["relabel", "drop"].includes(answer.decision)).length;
    if (recent.length) parts.push(`${errors} of your last ${recent.length} were errors`);
    if (beyond.expected !== null) {
      const left = cards.reduce((sum, card) => sum + (this.isAnswered(card) ? 0 : card.expected ?? 0), beyond.expected);
      parts.push(`about ${counted(Math.round(left), "error")} likely left`);
    }
    return parts.join(" · ");
  }
}
