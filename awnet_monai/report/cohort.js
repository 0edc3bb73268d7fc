// The cases and the decisions on them. Users' text only ever becomes text nodes.
const { study, measures, headlines, cases } = JSON.parse(document.getElementById("cohort").textContent);
const STATUSES = ["failed", "pending", "doubtful", "ok", "skipped"];
const byId = (id) => document.getElementById(id);
const titleOf = (name) => name.replaceAll("_", " ");
const addressOf = (path) => path.split("/").map(encodeURIComponent).join("/");
const format = (value) => (value === null ? "" : String(Math.abs(value) >= 1000 ? Math.round(value) : +value.toPrecision(4)));

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// The browser keeps each decision under a key of its own, so that two tabs cannot undo each other's.
const keyOf = (row) => `awnet ${study} ${row.case}`;

function recall() {
  const stored = { ...localStorage };
  for (const row of cases) {
    const review = JSON.parse(stored[keyOf(row)] ?? "null");
    if (review && review.time > (row.review?.time ?? 0)) row.review = review;
    else if (review && !row.isNew) localStorage.removeItem(keyOf(row)); // the folder has it by now
    row.isNew ||= review === row.review;
  }
}

// A decision is about the masks that were shown, and lapses with them.
const decisionOf = (row) => (row.review && row.review.masks === row.masks ? row.review.decision : "");

function record(row, change) {
  row.review = { decision: decisionOf(row), note: row.review?.note ?? "", ...change, masks: row.masks, time: Date.now() / 1000 };
  row.isNew = true;
  try {
    localStorage.setItem(keyOf(row), JSON.stringify(row.review));
  } catch {
    byId("unkept").hidden = false;
  }
}

function saveDecisions() {
  recall();
  const decisions = Object.fromEntries(cases.filter((row) => row.review).map((row) => [row.case, row.review]));
  const href = URL.createObjectURL(new Blob([JSON.stringify({ study, decisions }, null, 1)], { type: "application/json" }));
  element("a", { href, download: `review-${study}.json` }).click();
  byId("saved").hidden = false;
}
