// Stepping through the cases, and deciding on each.
async function openCase(row) {
  const at = order.rows.indexOf(row);
  order.current?.line?.removeAttribute("aria-current");
  order.current = row;
  if (at >= 0 && Math.floor(at / PAGE) !== order.page) showPage(Math.floor(at / PAGE));
  row?.line?.setAttribute("aria-current", "true");
  byId("position").value = `${at + 1} of ${order.rows.length}`;
  byId("name").replaceChildren(row ? `${row.input} ${row.series}`.trim() : "No case matches");
  byId("verdict").replaceChildren(...(row ? verdictOf(row) : []));
  const pair = (name, text) => (text ? [element("dt", {}, titleOf(name)), element("dd", {}, text)] : []);
  byId("values").replaceChildren(...pair("eye", row?.eye), ...(row?.values ?? []).flatMap((value, at) => pair(measures[at], format(value))));
  byId("note").value = row?.review?.note ?? "";
  showDecision();
  // Until its own picture has come, none is shown, and no key decides.
  present(null);
  delete stage.dataset.case;
  const view = await load(row);
  if (order.current !== row) return;
  present(view);
  if (row) stage.dataset.case = row.case;
  load(order.rows[at + 1]).then(() => load(order.rows[at + 2]));
}

function showDecision() {
  const row = order.current;
  const decision = row ? decisionOf(row) : "";
  const lapsed = row?.review?.decision && !decision ? `${row.review.decision} has lapsed: the mask changed` : "";
  Object.assign(byId("decision"), { value: decision || lapsed, className: ["accept", "reject"].includes(decision) ? decision : "" });
  row?.line?.children[3].replaceChildren(decision);
  const counts = STATUSES.map((status) => [cases.filter((row) => row.status === status).length, status]);
  counts.push([cases.filter(decisionOf).length, "decided"]);
  byId("tally").replaceChildren(counts.filter(([count]) => count).map((pair) => pair.join(" ")).join(", "));
}

function step(by) {
  const row = order.rows[order.rows.indexOf(order.current) + by];
  if (row) openCase(row);
}

function decide(decision) {
  if (!order.current || stage.dataset.case === undefined) return;
  record(order.current, { decision });
  showDecision();
  if (decision) step(1);
}

function start() {
  select();
  showPage(0);
  openCase(order.rows[0]);
}

function reveal(row) {
  if (!order.rows.includes(row)) {
    for (const filter of filters) filter.value = "";
    select();
    showPage(0);
  }
  scrollTo(0, 0);
  openCase(row);
}

const layerNames = () => Object.keys(shown.view?.colours ?? {});
const KEYS = {
  arrowright: () => step(1),
  arrowleft: () => step(-1),
  arrowdown: () => showSlice(shown.slice + 1),
  arrowup: () => showSlice(shown.slice - 1),
  a: () => decide("accept"),
  r: () => decide("reject"),
  u: () => decide(""),
  n: () => byId("note").focus(),
  m: () => switchLayers(layerNames()),
  z: () => zoomTo(shown.zoom === 1 ? 0 : 1),
  "+": () => zoomTo(shown.zoom * 1.5),
  "=": () => zoomTo(shown.zoom * 1.5),
  "-": () => zoomTo(shown.zoom / 1.5),
  ...Object.fromEntries([..."123456789"].map((key) => [key, () => switchLayers(layerNames().slice(key - 1, key))])),
};

document.onkeydown = (event) => {
  const key = event.key.toLowerCase();
  if (event.target.matches("textarea, [type=search], select")) {
    if (key !== "escape" && key !== "enter") return;
    if (!event.target.matches("select")) event.preventDefault();
    event.target.blur();
  } else if (Object.hasOwn(KEYS, key) && !event.ctrlKey && !event.metaKey && !event.altKey) {
    if (/arrow(up|down)/.test(key) && !(shown.view?.frames.length > 1)) return;
    event.preventDefault();
    if (!(event.repeat && "ar".includes(key))) KEYS[key]();
  }
};

const filters = ["by-status", "by-reason", "by-decision", "search"].map(byId);
for (const filter of filters) {
  filter.oninput = () => {
    if (filter.matches("select")) filter.blur();
    start();
  };
}
byId("note").oninput = ({ target }) => order.current && record(order.current, { note: target.value });
byId("accept").onclick = KEYS.a;
byId("reject").onclick = KEYS.r;
byId("back").onclick = KEYS.arrowleft;
byId("on").onclick = KEYS.arrowright;
byId("save").onclick = saveDecisions;
recall();
start();
