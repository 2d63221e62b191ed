// The reviewer's decisions: kept in the browser, and exported as decisions.csv.
class Decisions {
  constructor(data) {
    this.data = data;
    this.history = [];
    this.saved = true;
    this.load();
  }

  // A changed image or label makes a new key, so an old decision is not shown for it.
  static key(card) {
    return JSON.stringify([card.id, card.label, card.hash]);
  }

  load() {
    try {
      const stored = JSON.parse(localStorage.getItem(this.data.storageKey));
      if (this.saved) this.made = new Map(stored?.format === 1 ? stored.decisions : []);
    } catch {
      this.made ??= new Map();
    }
  }

  get(card) {
    return this.made.get(Decisions.key(card));
  }

  set(card, decision) {
    this.history.push([card, this.get(card)]);
    this.store(card, decision);
  }

  undo() {
    const [card, decision] = this.history.pop() ?? [];
    if (card) this.store(card, decision);
    return card;
  }

  store(card, decision) {
    this.load(); // Another tab may have added some.
    this.made.delete(Decisions.key(card));
    if (decision) this.made.set(Decisions.key(card), decision);
    try {
      localStorage.setItem(this.data.storageKey, JSON.stringify({ format: 1, decisions: [...this.made] }));
    } catch {
      this.saved = false;
    }
  }

  // This page's decisions, after those that the scan was given and that they do not replace.
  csv() {
    const { labelColumn, formatVersion } = this.data;
    const fresh = this.data.cards.filter((card) => this.get(card)).map((card) =>
      [card.id, this.get(card).decision, this.get(card).newLabel, labelColumn, card.label, card.hash, "", "", "", formatVersion]);
    const ids = new Set(fresh.flatMap(([id]) => [id, `'${id}`]));
    const ownColumn = (column) => ["", labelColumn, `'${labelColumn}`].includes(column);
    const rows = [...this.data.earlier.filter((row) => !(ids.has(row[0]) && ownColumn(row[3]))), ...fresh];
    const cell = (text) => {
      const formula = /^(\s*[=+\-@]|[\t\r])/.test(text) && !/^[+-]?\d+(\.\d+)?$/.test(text);
      const safe = formula ? `'${text}` : text;
      return /[",;|\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
    };
    const text = [this.data.columns, ...rows].map((row) => row.map(cell).join(",") + "\r\n").join("");
    // Without a byte-order mark, Excel garbles anything but ASCII.
    return /[^\0-\x7f]/.test(text) ? "\ufeff" + text : text;
  }
}
