// Only one page of cases is in the document at a time, and users' text only ever becomes text nodes.
const { measures, cases } = JSON.parse(document.getElementById("cohort").textContent);
const STATUSES = ["failed", "pending", "doubtful", "ok", "skipped"];
const PAGE = 50;
const BINS = 20;
const byId = (id) => document.getElementById(id);
const format = (value) => (value === null ? "" : String(Math.abs(value) >= 1000 ? Math.round(value) : +value.toPrecision(4)));
const names = new Intl.Collator(undefined, { numeric: true });
const columns = [
  { title: "picture" },
  { title: "input", key: (row) => `${row.input} ${row.series}` },
  { title: "status", key: (row) => STATUSES.indexOf(row.status) },
  ...measures.map((name, at) => ({ title: name.replaceAll("_", " "), key: (row) => row.values[at] })),
];
const view = { column: 2, direction: 1, page: 0 };

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function picture(row) {
  const load = (className) => element("img", { className, alt: row.input, src: row[className].split("/").map(encodeURIComponent).join("/") });
  const image = load("preview");
  const frame = element("div", { className: "frame" }, image, row.errors ? load("errors") : "");
  image.onload = () => {
    const ratio = (image.naturalWidth * 2) / image.naturalHeight;
    frame.style.aspectRatio = ratio;
    frame.classList.toggle("wide", ratio > 2);
  };
  return frame;
}

function tableRow(row) {
  const enlarge = () => {
    byId("large").replaceChildren(picture(row));
    byId("large").showModal();
  };
  return element(
    "tr",
    {},
    row.preview ? element("td", { onclick: enlarge }, picture(row)) : element("td", {}),
    element("td", {}, row.input, element("div", {}, row.series)),
    element("td", {}, element("b", { className: row.status }, row.status), row.edited === "true" ? ", edited" : "", element("div", {}, row.message)),
    ...row.values.map((value) => element("td", {}, format(value))),
  );
}

function compare(a, b) {
  const [first, second] = [a, b].map(columns[view.column].key);
  if (first === null || second === null) return (first === null) - (second === null);
  return view.direction * (typeof first === "string" ? names.compare(first, second) : first - second);
}

function show(change) {
  Object.assign(view, change);
  const wanted = byId("search").value.toLowerCase();
  const matches = (row) => `${row.input} ${row.series} ${row.status} ${row.message}`.toLowerCase().includes(wanted);
  const rows = cases.filter(matches).sort(compare);
  const start = view.page * PAGE;
  const shown = rows.slice(start, start + PAGE);
  byId("cases").replaceChildren(...shown.map(tableRow));
  byId("place").value = `${shown.length ? start + 1 : 0}–${start + shown.length} of ${rows.length}`;
  byId("previous").disabled = start === 0;
  byId("next").disabled = start + PAGE >= rows.length;
  [...byId("headings").children].forEach((heading, at) => {
    heading.ariaSort = at !== view.column ? null : view.direction > 0 ? "ascending" : "descending";
  });
}

function distribution(name, at) {
  const values = cases.map((row) => row.values[at]).filter((value) => value !== null).sort((a, b) => a - b);
  if (!values.length) return "";
  const [low, high] = [values[0], values.at(-1)];
  const counts = Array(BINS).fill(0);
  for (const value of values) counts[high > low ? Math.min(BINS - 1, Math.floor((BINS * (value - low)) / (high - low))) : BINS / 2]++;
  const bar = (count) => element("div", { title: `${count} cases`, style: `height: ${Math.ceil((100 * count) / Math.max(...counts))}%` });
  return element(
    "figure",
    {},
    element("figcaption", {}, name.replaceAll("_", " ")),
    element("div", { className: "bars" }, ...counts.map(bar)),
    element("div", { className: "range" }, element("span", {}, format(low)), element("span", {}, format(high))),
  );
}

function heading(column, at) {
  const onclick = () => show({ column: at, direction: view.column === at ? -view.direction : 1, page: 0 });
  return element("th", {}, column.key ? element("button", { onclick }, column.title) : column.title);
}

function turnPage(by) {
  show({ page: view.page + by });
  scrollTo(0, Math.min(scrollY, byId("distributions").offsetTop + byId("distributions").offsetHeight));
}

byId("tally").append(STATUSES.map((status) => `${cases.filter((row) => row.status === status).length} ${status}`).filter((text) => text !== "0 pending").join(", "));
byId("distributions").append(...measures.map(distribution));
byId("headings").append(...columns.map(heading));
byId("layer").onchange = (event) => (document.body.dataset.layer = event.target.value);
byId("search").oninput = () => show({ page: 0 });
byId("previous").onclick = () => turnPage(-1);
byId("next").onclick = () => turnPage(1);
byId("large").onclick = () => byId("large").close();
document.onkeydown = (event) => {
  if (event.key.toLowerCase() !== "m" || event.target === byId("search")) return;
  const choices = [...byId("layer").elements];
  const next = choices[(choices.findIndex((choice) => choice.checked) + 1) % choices.length];
  next.checked = true;
  document.body.dataset.layer = next.value;
};
show({});
