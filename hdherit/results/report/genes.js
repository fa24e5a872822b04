// The gene table. Only one page of rows is ever in the document, and every value goes in as text.
"use strict";

const PAGE_SIZE = 25;
const MAIN_COLUMNS = [
  "gene_id", "chrom", "r2_realized", "ci_realized_low", "ci_realized_high", "lead_snps",
  "r2_mle", "p_value", "q_value", "n_snps", "status",
];
const SMALLEST_FIRST = ["p_value", "q_value"];

const element = (id) => document.getElementById(id);
const { fdr, columns } = JSON.parse(element("gene-data").textContent);
const byName = new Map(columns.map((column) => [column.name, column]));
const allRows = byName.get("gene_id").values.map((_, row) => row);
const qValues = byName.get("q_value")?.values ?? [];
const textColumns = columns.filter((column) => column.kind === "text");
const searchable = allRows.map((row) => textColumns.map(({ values }) => values[row] ?? "").join("\t").toLowerCase());
const collator = new Intl.Collator("en", { numeric: true });

const view = { sortBy: byName.get("r2_realized"), descending: true, sorted: [], matching: [], page: 0 };

function sortRows() {
  const { values, kind } = view.sortBy;
  const compare = kind === "text" ? collator.compare : (a, b) => a - b;
  const sign = view.descending ? -1 : 1;
  const present = allRows.filter((row) => values[row] !== null);
  present.sort((a, b) => sign * compare(values[a], values[b]));
  view.sorted = present.concat(allRows.filter((row) => values[row] === null));
  filterRows();
}

function filterRows() {
  const words = element("search").value.toLowerCase().split(/\s+/);
  const onlySignificant = element("only-significant").checked;
  view.matching = view.sorted.filter(
    (row) => (!onlySignificant || (qValues[row] ?? 1) <= fdr) && words.every((word) => searchable[row].includes(word)),
  );
  showPage(0);
}

function shownColumns() {
  return element("all-columns").checked ? columns : MAIN_COLUMNS.flatMap((name) => byName.get(name) ?? []);
}

function formatted(column, value) {
  if (value === null) return column.kind === "text" ? "" : "NA";
  if (column.kind !== "number") return String(value);
  return SMALLEST_FIRST.includes(column.name) && value < 0.001 ? value.toExponential(1) : value.toFixed(3);
}

function showPage(page) {
  view.page = page;
  const total = view.matching.length;
  const first = page * PAGE_SIZE;
  const rows = view.matching.slice(first, first + PAGE_SIZE);
  const body = element("gene-table").tBodies[0];
  body.replaceChildren();
  for (const row of rows) {
    const line = body.insertRow();
    for (const column of shownColumns()) {
      const cell = line.insertCell();
      cell.className = column.kind;
      cell.textContent = formatted(column, column.values[row]);
      cell.title = column.values[row] ?? "";
    }
  }
  const [from, to, of] = [first + 1, first + rows.length, total].map((count) => count.toLocaleString("en"));
  element("count").textContent = total ? `${from}–${to} of ${of}` : "No genes";
  element("previous").disabled = page === 0;
  element("next").disabled = first + PAGE_SIZE >= total;
}

function markSorted() {
  for (const cell of element("gene-table").tHead.rows[0].cells) {
    const direction = view.descending ? "descending" : "ascending";
    if (cell.dataset.column === view.sortBy.name) cell.setAttribute("aria-sort", direction);
    else cell.removeAttribute("aria-sort");
  }
}

function chooseSort(column) {
  const largestFirst = column.kind !== "text" && !SMALLEST_FIRST.includes(column.name);
  view.descending = column === view.sortBy ? !view.descending : largestFirst;
  view.sortBy = column;
  markSorted();
  sortRows();
}

function showHeader() {
  const head = element("gene-table").tHead;
  head.replaceChildren();
  const line = head.insertRow();
  for (const column of shownColumns()) {
    const cell = line.appendChild(document.createElement("th"));
    cell.className = column.kind;
    cell.dataset.column = column.name;
    const button = cell.appendChild(document.createElement("button"));
    button.textContent = column.name;
    button.title = column.meaning;
    button.addEventListener("click", () => chooseSort(column));
  }
  markSorted();
}

element("search").addEventListener("input", filterRows);
element("only-significant").addEventListener("change", filterRows);
element("only-significant").disabled = qValues.every((value) => value === null);
element("all-columns").addEventListener("change", () => {
  showHeader();
  showPage(view.page);
});
element("previous").addEventListener("click", () => showPage(view.page - 1));
element("next").addEventListener("click", () => showPage(view.page + 1));
showHeader();
sortRows();
