// The cohort as a whole: its order, its filters, one page of its table, and each measure's distribution.
const PAGE = 50;
const BINS = 20;
const names = new Intl.Collator(undefined, { numeric: true });
const confidence = measures.indexOf("confidence");
const codesOf = (row) => (row.reasons ? row.reasons.split(" ") : []);
// Worst first: by status, then by the number of doubts, and then by confidence.
const badness = (row) => 100 * STATUSES.indexOf(row.status) - codesOf(row).length + (row.values[confidence] ?? 0);
const columns = [
  { title: "picture" },
  { title: "input", key: (row) => `${row.input} ${row.series}` },
  { title: "status", key: badness },
  { title: "decision", key: decisionOf },
  ...measures.slice(0, headlines).map((name, at) => ({ title: titleOf(name), key: (row) => row.values[at] })),
];
const order = { column: 2, direction: 1, page: 0, rows: [], current: null };

function select() {
  const [status, reason, decision, text] = ["by-status", "by-reason", "by-decision", "search"].map((id) => byId(id).value.toLowerCase());
  const matches = (row) =>
    (!status || row.status === status) &&
    (!reason || codesOf(row).includes(reason)) &&
    (!decision || (decisionOf(row).toLowerCase() || "undecided") === decision) &&
    `${row.input} ${row.series} ${row.message}`.toLowerCase().includes(text);
  const compare = ([first], [second]) => {
    if (first === null || second === null) return (first === null) - (second === null);
    return order.direction * (typeof first === "string" ? names.compare(first, second) : first - second);
  };
  order.rows = cases.filter(matches).map((row) => [columns[order.column].key(row), row]).sort(compare).map(([, row]) => row);
  [...byId("headings").children].forEach((heading, at) => {
    heading.ariaSort = at !== order.column ? null : order.direction > 0 ? "ascending" : "descending";
  });
}

function tableRow(row) {
  const thumbnail = () => element("img", { className: "thumbnail", alt: "", loading: "lazy", src: addressOf(row.preview) });
  row.line = element(
    "tr",
    { onclick: () => reveal(row) },
    element("td", {}, row.preview ? thumbnail() : ""),
    element("td", {}, row.input, element("div", {}, row.series)),
    element("td", {}, ...verdictOf(row)),
    element("td", {}, decisionOf(row)),
    ...row.values.slice(0, headlines).map((value) => element("td", {}, format(value))),
  );
  return row.line;
}

function verdictOf(row) {
  return [element("span", { className: row.status }, row.status), row.edited === "true" ? ", edited" : "", element("div", {}, row.message)];
}

function showPage(page) {
  const [start, count] = [page * PAGE, order.rows.length];
  order.page = page;
  byId("cases").replaceChildren(...order.rows.slice(start, start + PAGE).map(tableRow));
  byId("place").value = `${Math.min(start + 1, count)}–${Math.min(start + PAGE, count)} of ${count}`;
  byId("previous").disabled = start === 0;
  byId("next").disabled = start + PAGE >= count;
}

// A bar opens its case that is furthest from the middle, and each further click the next.
function distribution(name, at) {
  const rows = cases.filter((row) => row.values[at] !== null).sort((a, b) => a.values[at] - b.values[at]);
  if (!rows.length) return "";
  const [low, middle, high] = [0, rows.length >> 1, -1].map((place) => rows.at(place).values[at]);
  const bins = Array.from({ length: BINS }, () => []);
  for (const row of rows) bins[high > low ? Math.min(BINS - 1, Math.floor((BINS * (row.values[at] - low)) / (high - low))) : BINS / 2].push(row);
  const most = Math.max(...bins.map((bin) => bin.length));
  const bar = (bin) => {
    if (bin[0]?.values[at] >= middle) bin.reverse();
    const onclick = () => reveal(bin[(bin.indexOf(order.current) + 1) % bin.length]);
    const height = bin.length && Math.max(6, (100 * bin.length) / most);
    return element("button", { title: `${bin.length} cases`, disabled: !bin.length, onclick, style: `--height: ${height}%` });
  };
  return element(
    "figure",
    {},
    element("figcaption", {}, titleOf(name)),
    element("div", { className: "bars" }, ...bins.map(bar)),
    element("div", { className: "range" }, element("span", {}, format(low)), element("span", {}, format(high))),
  );
}

function heading(column, at) {
  const onclick = () => {
    Object.assign(order, { column: at, direction: order.column === at ? -order.direction : 1 });
    start();
  };
  return element("th", {}, column.key ? element("button", { onclick }, column.title) : column.title);
}

const options = (values) => [...new Set(values)].sort().map((value) => element("option", {}, value));
byId("by-status").append(...options(cases.map((row) => row.status)));
byId("by-reason").append(...options(cases.flatMap(codesOf)));
byId("distributions").append(...measures.slice(0, headlines).map(distribution));
byId("more").hidden = measures.length === headlines;
byId("more").ontoggle = ({ target }) => target.lastChild.replaceChildren(...measures.map((name, at) => (at < headlines || !target.open ? "" : distribution(name, at))));
byId("headings").append(...columns.map(heading));
byId("previous").onclick = () => showPage(order.page - 1);
byId("next").onclick = () => showPage(order.page + 1);
