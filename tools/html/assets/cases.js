// Sorts, filters, pages and saves the table of cases. Only one page of rows is ever laid out.

function csvCell(value) {
  if (typeof value === "number") return String(value);
  // A spreadsheet runs a cell that starts like a formula, even a quoted one.
  const text = /^\s*[=+\-@]/.test(value) ? `'${value}` : value;
  return /[",;\s]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function readRow(element) {
  const cells = [...element.cells];
  return {
    element,
    values: cells.map((cell) => ("v" in cell.dataset ? Number(cell.dataset.v) : cell.textContent)),
    words: cells.map((cell) => cell.textContent).join(" ").toLowerCase(),
  };
}

// Empty cells come last either way.
function byColumn(column, direction) {
  const collator = new Intl.Collator("en", { numeric: true });
  return ({ values: { [column]: a } }, { values: { [column]: b } }) =>
    a === "" || b === ""
      ? (a === "") - (b === "")
      : direction * (typeof a === "number" ? a - b : collator.compare(a, b));
}

function toggleDetails(row) {
  if (row.nextElementSibling?.className === "more") {
    row.nextElementSibling.remove();
  } else if (row.dataset.more) {
    // Narrow columns cut long text short, so it is repeated here.
    const cut = [...row.cells].filter((cell) => cell.scrollWidth > cell.clientWidth);
    const lines = [...cut.map((cell) => cell.textContent), row.dataset.more].join("\n");
    row.after(make("tr", { className: "more" }, make("td", { colSpan: row.cells.length }, lines)));
  }
}

function enliven(table) {
  const body = table.tBodies[0];
  const heads = [...table.tHead.rows[0].cells];
  const names = heads.map((head) => head.dataset.number ?? head.textContent);
  const pageRows = Number(table.dataset.page);
  const all = [...body.rows].map(readRow);
  const filter = make("input", { type: "search", placeholder: "Filter, as in: mlp bf16 onednn" });
  const position = make("span");
  let chosen = all;
  let first = 0;

  const back = make("button", { ariaLabel: "Previous", onclick: () => show(first - pageRows) }, "‹");
  const on = make("button", { ariaLabel: "Next", onclick: () => show(first + pageRows) }, "›");
  function show(from) {
    first = from;
    const page = chosen.slice(first, first + pageRows).map((row) => row.element);
    page.forEach((row) => (row.hidden = false));
    body.replaceChildren(...page);
    back.disabled = first === 0;
    on.disabled = first + pageRows >= chosen.length;
    position.textContent = page.length
      ? `${first + 1}–${first + page.length} of ${chosen.length}`
      : "no such case";
  }
  function choose() {
    const words = filter.value.toLowerCase().split(/\s+/);
    chosen = all.filter((row) => words.every((word) => row.words.includes(word)));
    show(0);
  }
  function sort(head, column) {
    const ascending = head.getAttribute("aria-sort") !== "ascending";
    heads.forEach((other) => other.removeAttribute("aria-sort"));
    head.setAttribute("aria-sort", ascending ? "ascending" : "descending");
    all.sort(byColumn(column, ascending ? 1 : -1));
    choose();
  }
  function saveChosen() {
    const lines = [names, ...chosen.map((row) => row.values)].map((row) => row.map(csvCell).join());
    save("cases.csv", "text/csv", `${lines.join("\n")}\n`);
  }

  heads.forEach((head, column) => {
    head.replaceChildren(make("button", {}, head.textContent));
    head.onclick = () => sort(head, column);
  });
  filter.oninput = choose;
  body.onclick = (event) => toggleDetails(event.target.closest("tr"));
  const saver = make("button", { className: "save", onclick: saveChosen }, "Save CSV");
  table.parentNode.before(make("div", { className: "tools" }, filter, back, on, position, saver));
  show(0);
}

document.querySelectorAll("#cases table").forEach(enliven);
