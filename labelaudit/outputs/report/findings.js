// A card with one image and all its disputed findings, each of which is kept or corrected.
class FindingsView extends CardView {
  heading() {
    const { kind, members } = this.card;
    const text = members.length > 1 ? `${members.length} findings are disputed. Mark those to correct, then press Enter.`
      : "One finding is disputed.";
    return element("h3", {}, element("span", { className: `kind ${kind}` }, KINDS[kind]), text);
  }

  caption({ id, split }) {
    return [element("span", { className: "muted id" }, [id, split].filter(Boolean).join(" · "))];
  }

  buttons() {
    const { members } = this.card;
    const corrected = members.map(({ column, label }) =>
      ({ decision: "relabel", newLabel: classesOf(column).find((name) => name !== label) }));
    const toggles = members.map((member, place) => this.toggle(member, corrected[place], place));
    const marked = () => toggles.map((node, place) => (node.ariaPressed === "true" ? corrected : this.each("keep"))[place]);
    const save = element("button", { onclick: () => this.decide(marked()) }, element("kbd", {}, "Enter"), "Save");
    this.choices.push({ key: "enter", node: save });
    const all = members.length > 1 ? " all" : "";
    return [
      element("div", { className: "findings-list" }, ...toggles.map((node, place) => element("p", {}, node, this.said[place]))),
      save,
      this.button("K", `Keep${all}`, this.each("keep")),
      this.button("R", `Correct${all}`, corrected),
      this.button("D", "Drop the image", this.each("drop")),
      this.button("S", "Unsure", this.each("unsure")),
      this.button("X", "Clear", []),
    ];
  }

  toggle(member, { newLabel }, place) {
    const { label, column, pWrong } = member;
    const key = place < 9 ? String(place + 1) : "";
    const text = `Labelled ${shown(label, column)}${likelihood(pWrong)}: correct to ${shown(newLabel, column)}`;
    const ariaPressed = this.source.answerOf(this.card, member)?.decision === "relabel";
    const node = element("button", { ariaPressed }, key && element("kbd", {}, key), text);
    node.onclick = () => { node.ariaPressed = node.ariaPressed !== "true"; };
    this.choices.push({ key, node });
    return node;
  }
}
