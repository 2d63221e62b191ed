// The app's source of cards and pictures. An answer counts only once the server has it on disk.
const ARRAYS = { uint8: Uint8Array, int16: Int16Array, uint16: Uint16Array, float32: Float32Array };
const POLL_MS = 5000; // For other readers' answers.
const KEPT_PREVIEWS = 60;

const slotOf = ({ sample, final, column = "" }) => `${sample} ${final} ${column}`;

class ServerSource {
  constructor(onChange) {
    Object.assign(this, { onChange, similar: [], previews: new Map(), saves: 0, counted: data.version, canSave: true });
    this.accept(data, true);
    setInterval(() => this.refresh(), POLL_MS);
  }

  async request(path, body) {
    const headers = { "X-Token": new URLSearchParams(location.search).get("token"), "Content-Type": "application/json" };
    const response = await fetch(path, { headers, method: body ? "POST" : "GET", body: JSON.stringify(body) })
      .catch(() => { throw new Error("the app has stopped. Start labelaudit review again, and open its new URL."); });
    if (!response.ok) throw new Error(await response.text());
    return response;
  }

  accept(state, withAnswers) {
    Object.assign(this, { listed: state.cards, beyond: state.beyond });
    if (!withAnswers) return;
    this.version = state.version;
    this.said = new Map(state.answers.map((answer) => [slotOf(answer), answer]));
  }

  get cards() {
    return [...this.listed, ...this.similar];
  }

  get answers() {
    return [...this.said.values()];
  }

  answerOf(card, member) {
    return this.said.get(slotOf({ ...member, final: card.kind === "disputed" }));
  }

  async save(card, answers) {
    const final = card.kind === "disputed";
    const changes = card.members.map(({ sample, column = "" }, place) => {
      const { decision = "", newLabel = "" } = answers[place] ?? {};
      return { sample, column, final, decision, newLabel };
    });
    await this.request("answers", changes);
    this.saves++;
    for (const change of changes) {
      this.said.delete(slotOf(change));
      if (change.decision) this.said.set(slotOf(change), { ...change, check: card.kind === "check" });
    }
    setTimeout(() => this.refresh(), 100); // The next card's pictures go first.
  }

  // One request at a time. A reply that an answer overtook still gives a better order.
  async refresh() {
    if (this.refreshing) return;
    this.refreshing = true;
    try {
      for (let saves = null; saves !== this.saves;) {
        saves = this.saves;
        const state = await (await this.request(`state?known=${this.version}`)).json();
        if (!state) continue;
        this.accept(state, saves === this.saves);
        this.onChange();
      }
      this.refreshHeadline();
    } catch (error) {
      if (!$("#message.error")) say(`The queue is not up to date: ${error.message}`, "error");
    }
    this.refreshing = false;
  }

  // It counts every reader's answers, so it may take longer than the queue.
  async refreshHeadline() {
    if (this.counting || this.counted === this.version) return;
    const version = this.version;
    this.counting = true;
    this.headline = await this.request("headline").then((response) => response.json()).catch(() => this.headline);
    Object.assign(this, { counting: false, counted: version });
    this.onChange();
    this.refreshHeadline();
  }

  async findSimilar() {
    this.similar = await (await this.request("similar")).json();
  }

  preview(sample) {
    if (!this.previews.has(sample)) {
      const coming = this.request(`preview/${sample}`).then((response) => response.json()).then(scanOfPicture);
      coming.catch(() => this.previews.delete(sample));
      this.previews.set(sample, coming);
      if (this.previews.size > KEPT_PREVIEWS) this.previews.delete(this.previews.keys().next().value);
    }
    return this.previews.get(sample);
  }

  async original(sample) {
    const response = await this.request(`original/${sample}`);
    const scan = JSON.parse(response.headers.get("X-Scan"));
    return { ...scan, values: new ARRAYS[scan.type](await response.arrayBuffer()) };
  }
}
