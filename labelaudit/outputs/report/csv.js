// decisions.csv as text, and back. A row is an object with a property for each column.

// An apostrophe keeps a spreadsheet from running a cell as a formula.
const isFormula = (text) => /^(\s*[=+\-@]|[\t\r])/.test(text) && !/^[+-]?\d+(\.\d+)?$/.test(text);
const unescaped = (text) => (text.startsWith("'") && isFormula(text.slice(1)) ? text.slice(1) : text);

function rowOf(columns, cells) {
  return Object.fromEntries(columns.map((column, place) => [column, unescaped(cells[place] ?? "")]));
}

function writeCsv(columns, rows) {
  const cell = (text = "") => {
    const safe = isFormula(text) ? `'${text}` : text;
    return /[",;|\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
  };
  const lines = [columns, ...rows.map((row) => columns.map((column) => row[column]))];
  const text = lines.map((cells) => cells.map(cell).join(",") + "\r\n").join("");
  // Without a byte-order mark, Excel garbles anything but ASCII.
  return /[^\0-\x7f]/.test(text) ? "\ufeff" + text : text;
}

function readCsv(text) {
  const delimiter = text.match(/[,;\t]/)?.[0] ?? ",";
  const cell = new RegExp(`(?:"((?:[^"]|"")*)"|([^${delimiter}\r\n]*))(${delimiter}|\r\n?|\n|$)`, "g");
  const lines = [[]];
  for (const [, quoted, plain, end] of text.matchAll(cell)) {
    lines.at(-1).push(quoted?.replaceAll('""', '"') ?? plain.trim());
    if (end !== delimiter) lines.push([]);
  }
  const columns = lines.shift().map((name) => name.toLowerCase());
  return lines.filter((cells) => cells.some(Boolean)).map((cells) => rowOf(columns, cells));
}
