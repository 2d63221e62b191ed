// The report's source of cards and pictures. Answers stay in the browser until they are exported.
// Each is stored as [JSON of [id, label, hash], { decision, newLabel, check, column }], oldest first.
class OfflineSource {
  constructor(onChange) {
    Object.assign(this, { onChange, cards: data.cards, beyond: data.beyond, stored: [], canSave: true });
    // All files share one storage, so what belongs to this copy of the report goes by its path.
    this.copyKey = `${data.storageKey}@${location.pathname}`;
    this.reader = this.read(`${this.copyKey}#reader`) ?? "";
    this.load();
    addEventListener("storage", () => { this.load(); onChange(); });
  }

  get key() {
    return this.reader ? `${data.storageKey}:${this.reader.toLowerCase()}` : this.copyKey;
  }

  read(key) {
    try {
      return JSON.parse(localStorage.getItem(key));
    } catch {
      return null;
    }
  }

  write(key, value) {
    try {
      localStorage.setItem(key, JSON.stringify(value));
    } catch {
      this.canSave = false;
    }
  }

  load() {
    if (!this.canSave) return;
    // Version 0.1 kept all progress under the dataset's key.
    const saved = this.read(this.key) ?? (this.reader ? null : this.read(data.storageKey));
    this.use((saved?.decisions ?? []).map(([key, answer]) => {
      const [id, label, hash] = JSON.parse(key);
      return { id, label, hash, ...answer };
    }));
  }

  use(answers) {
    this.stored = answers;
    this.byId = Map.groupBy(answers, (answer) => answer.id);
  }

  store(answers) {
    this.use(answers);
    const decisions = answers.map(({ id, label, hash, ...answer }) => [JSON.stringify([id, label, hash]), answer]);
    this.write(this.key, { format: 1, decisions });
  }

  // An answer lapses when the image or its label changes. A blind one knows no label.
  static isAbout(answer, { id, label, hash, column }) {
    const fits = (one, other) => !one || !other || one === other;
    const image = (text) => text.replace("+copies", "");
    return answer.id === id && answer.column === column && fits(image(answer.hash), image(hash))
      && (fits(answer.label, label) || answer.newLabel === label);
  }

  answerOf(card, member) {
    return this.byId.get(member.id)?.findLast((answer) => OfflineSource.isAbout(answer, member));
  }

  get answers() {
    return this.stored;
  }

  async save(card, answers) {
    this.load(); // Another tab may have added some.
    this.replace(card.members.map((member, place) => {
      const check = member.check ?? this.answerOf(card, member)?.check;
      const { decision, newLabel } = answers[place] ?? {};
      return { id: member.id, label: member.label, hash: member.hash, column: member.column, decision, newLabel, check };
    }));
  }

  replace(fresh) {
    const byId = Map.groupBy(fresh, (answer) => answer.id);
    const kept = this.stored.filter((old) => !byId.get(old.id)?.some((answer) => OfflineSource.isAbout(old, answer)));
    this.store([...kept, ...fresh.filter((answer) => answer.decision)]);
  }

  async preview(sample) {
    if (!data.pictures[sample]) throw new Error("its file could not be read.");
    return scanOfPicture(data.pictures[sample]);
  }

  // `adopt` gives the answers made without a name to this reader.
  setReader(name, adopt) {
    const unnamed = adopt ? this.stored : [];
    if (adopt) this.store([]);
    this.reader = name;
    this.write(`${this.copyKey}#reader`, name);
    this.use([]);
    this.load();
    if (adopt) this.replace(unnamed);
  }

  isOwn(row) {
    return (row.reader ?? "").toLowerCase() === this.reader.toLowerCase() && !row.final
      && (!row.label_column || row.label_column === data.labelColumn || this.findingOf(row));
  }

  findingOf(row) {
    return Object.hasOwn(data.findings, row.label_column) ? row.label_column : undefined;
  }

  // This reader's answers, after the rows that the scan was given and that they do not replace.
  exportCsv() {
    this.load();
    const earlier = data.earlier.map((cells) => rowOf(data.columns, cells));
    const isReplaced = (row) => row.decision && this.isOwn(row)
      && this.byId.get(row.id)?.some((answer) => answer.column === this.findingOf(row));
    const kept = earlier.filter((row) => !isReplaced(row));
    const tickets = new Map(earlier.filter(isReplaced).map((row) => [`${row.id} ${this.findingOf(row)}`, row.check]));
    return writeCsv(data.columns, [...kept, ...this.stored.map((answer) => ({
      id: answer.id, decision: answer.decision, new_label: answer.newLabel, label_column: answer.column ?? data.labelColumn,
      reviewed_label: answer.label, content_hash: answer.hash, reader: this.reader,
      check: answer.check || tickets.get(`${answer.id} ${answer.column}`), format_version: data.formatVersion,
    }))]);
  }

  // Takes all of this reader's rows or, on a bad one, none. Returns what to tell the reader.
  importCsv(text) {
    const rows = readCsv(text).filter((row) => row.id && (row.decision || row.new_label));
    if (!rows.length) throw new Error("it has no row with an id and a decision.");
    const answers = rows.filter((row) => this.isOwn(row)).map((row) => {
      const decision = row.decision?.toLowerCase() || "relabel";
      if (!["keep", "relabel", "drop", "unsure"].includes(decision)) throw new Error(`"${decision}" is no decision.`);
      const column = this.findingOf(row);
      if (decision === "relabel" && !classesOf(column).includes(row.new_label)) throw new Error(`"${row.new_label}" is no class.`);
      const newLabel = decision === "relabel" ? row.new_label : "";
      return { id: row.id, label: row.reviewed_label ?? "", hash: row.content_hash ?? "", column, decision, newLabel, check: row.check };
    });
    this.load();
    this.replace(answers);
    const others = rows.length - answers.length;
    return `Imported ${counted(answers.length, "answer")}.` + (others
      ? ` Left out ${others} that are final, or of another reader or label column: enter a reader's name to import theirs.` : "");
  }
}
