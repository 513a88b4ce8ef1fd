"use strict";
// Reports' text enters the page only as text nodes. Only one page of rows is ever in the document.
const PAGE_SIZE = 100, PER_CARD = 5, SHOWN_GROUPS = 5, KEYS_PER_GROUP = 8;
const ACTIONS = {
  "probably fixed": ["Probably fixed", "Failed on an older build, and passes on the newest. Check and close."],
  "regression": ["Regressions", "Passed on an older build, and fails on the newest."],
  "still failing": ["Still failing", "Fails on the newest build, and no older one was seen to pass."],
};
const STATUSES = [
  "fixed", "reproduced", "changed", "not_reproduced", "inconclusive", "cannot_run", "error", "pending", "no_repro",
];
const OUTCOMES = {
  same_failure: ["✕", "same failure"], passes: ["✓", "passes"], other_failure: ["!", "other failure"],
  inconclusive: ["?", "inconclusive"], cannot_run: ["–", "could not run"],
};

const COMMITS = { broken_by: "Broken by", fixed_by: "Fixed by" };

const byId = (id) => document.getElementById(id);
const { subject, versions, names, rows } = JSON.parse(byId("data").textContent);
const NEWEST = subject === "torch" ? "nightly" : "main";
const lineOf = (version) => (version.includes(".dev") ? NEWEST : version.split(".", 2).join("."));
const lines = [...new Set(versions.map(lineOf))].sort((a, b) => (a === NEWEST) - (b === NEWEST));
const buildName = (row, version) => names[`${row.subject} ${version}`] ?? version ?? "";
const spoken = (status) => status.replace("_", " ");
const shortKey = (row) => row.key.replace(/^[\w.-]+\/[\w.-]+(?=#\d+$)/, "");
const view = { sort: "Verdict", descending: false, page: 0 };

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
const link = (row) => element(row.url ? "a" : "span", row.url ? { href: row.url, rel: "noreferrer" } : {}, shortKey(row));
const commitLink = ({ name, url }) => element(url ? "a" : "span", url ? { href: url, rel: "noreferrer" } : {}, name);
const button = (text, onclick) => element("button", { type: "button", className: "plain", onclick }, text);
const mark = (outcome, title) => element("span", { className: `mark ${outcome}`, title }, OUTCOMES[outcome][0]);

function rangeOf(row) {
  const parts = [
    row.first_bad && `broke by ${buildName(row, row.first_bad)}`,
    row.first_without && `gone by ${buildName(row, row.first_without)}`,
  ];
  return parts.filter(Boolean).join(", ");
}

rows.forEach((row, at) => {
  const action = Object.keys(ACTIONS).indexOf(row.action);
  row.order = at;
  row.urgency = action < 0 ? 3 + STATUSES.indexOf(row.status) : action;
  const commits = Object.keys(COMMITS).flatMap((kind) => (row[kind] ? [row[kind].name, row[kind].sha, row[kind].title] : []));
  row.text = [row.key, row.title, row.detail, rangeOf(row), ...commits].join(" ").toLowerCase();
});
// By the choice that shows them, such as "fixed_by:<hash>".
const commits = new Map();
for (const row of rows) {
  for (const kind of Object.keys(COMMITS).filter((one) => row[one])) {
    const choice = `${kind}:${row[kind].sha}`;
    if (!commits.has(choice)) commits.set(choice, { choice, heading: COMMITS[kind], commit: row[kind], members: [] });
    commits.get(choice).members.push(row);
  }
}
const groups = new Map();
for (const row of rows.filter((one) => one.group).sort((a, b) => a.group - b.group)) {
  if (!groups.has(row.group)) groups.set(row.group, []);
  groups.get(row.group).push(row);
}

// Rows without a value come last, in either direction.
const SORT_KEYS = {
  Report: (row) => row.order,
  Title: (row) => row.title?.toLowerCase(),
  Opened: (row) => row.created,
  Verdict: (row) => row.urgency,
  // "By", since builds that were not run may lie before these.
  "Broke by": (row) => row.first_bad && versions.indexOf(row.first_bad),
  "Gone by": (row) => row.first_without && versions.indexOf(row.first_without),
  Group: (row) => row.group,
};

function chosenRows() {
  const [kind, value] = byId("show").value.split(":"), state = byId("state").value;
  const terms = byId("search").value.toLowerCase().split(/\s+/);
  const isShown = (row) => !kind || (value ? String(row[kind]?.sha ?? row[kind]) === value : row[kind]);
  const direction = view.descending ? -1 : 1;
  return rows
    .filter((row) => isShown(row) && (!state || row.state === state) && terms.every((term) => row.text.includes(term)))
    .map((row) => [SORT_KEYS[view.sort](row), row])
    .sort(([a], [b]) => (a === undefined) - (b === undefined) || direction * ((a > b) - (a < b)))
    .map(([, row]) => row);
}

function versionCell(row, line) {
  const runs = (row.subject === subject ? row.runs ?? [] : []).filter(([version]) => lineOf(version) === line);
  const told = runs.map(([version, outcome]) => `${buildName(row, version)}: ${OUTCOMES[outcome][1]}`).join("\n");
  const changes = runs.filter(([, outcome], at) => outcome !== runs[at - 1]?.[1]);
  return element("td", { className: "version" }, ...changes.map(([, outcome]) => mark(outcome, told)));
}

// Time or memory against version, as bars from zero.
function chart(row) {
  const most = Math.max(...row.measured.map(([, value]) => value)), outcomes = new Map(row.runs);
  const [scale, unit] = row.unit === "s" && most < 1 ? [1000, "ms"] : [1, row.unit ?? ""];
  const columns = row.measured.map(([version, value]) => {
    const bar = element("span", { className: `mark ${outcomes.get(version)}` });
    bar.style.height = `${(80 * value) / most}px`;
    return element("li", {}, `${Number((value * scale).toPrecision(3))} ${unit}`, bar, buildName(row, version));
  });
  return element("ol", { className: "chart", ariaLabel: `${unit === "MB" ? "Memory" : "Time"} by version` }, ...columns);
}

function detailsRow(row) {
  const runs = (row.runs ?? []).map(([version, outcome]) => `${buildName(row, version)} ${OUTCOMES[outcome][1]}`);
  const facts = { Runs: runs, "The patch": row.patch && [spoken(row.patch)], "Verified workarounds": row.workarounds, Notes: row.notes };
  const told = Object.entries(facts)
    .filter(([, values]) => values?.length)
    .map(([name, values]) => element("p", {}, element("b", {}, `${name}: `), values.join("; ")));
  const texts = [row.detail, row.script].filter(Boolean).map((text) => element("pre", {}, text));
  const proved = Object.entries(COMMITS)
    .filter(([kind]) => row[kind])
    .map(([kind, name]) => element("p", {}, element("b", {}, `${name}: `), commitLink(row[kind]), ` ${row[kind].title}`));
  const content = element("div", {}, element("p", {}, row.title ?? row.key), ...proved, row.measured ? chart(row) : "", ...told, ...texts);
  return element("tr", { className: "details" }, element("td", { colSpan: byId("head").children.length }, content));
}

function tableRow(row) {
  let details = null;
  const title = button(row.title ?? row.key, () => {
    details ??= detailsRow(row);
    if (details.isConnected) details.remove();
    else made.after(details);
    title.ariaExpanded = String(details.isConnected);
  });
  const made = element(
    "tr", { className: row.state },
    element("td", { className: "key" }, link(row)),
    element("td", { className: "title" }, title, element("small", {}, row.detail ?? "")),
    element("td", {}, row.created ?? ""),
    element("td", {}, row.action ?? spoken(row.status)),
    element("td", {}, buildName(row, row.first_bad)),
    element("td", {}, buildName(row, row.first_without)),
    element("td", {}, row.group ? button(String(row.group), () => show(`group:${row.group}`)) : ""),
    ...lines.map((line) => versionCell(row, line)),
  );
  return made;
}

function draw(page = 0) {
  const chosen = chosenRows(), first = page * PAGE_SIZE, shown = chosen.slice(first, first + PAGE_SIZE);
  view.page = page;
  byId("rows").replaceChildren(...shown.map(tableRow));
  byId("position").textContent = shown.length ? `${first + 1} to ${first + shown.length} of ${chosen.length}` : "Nothing matches";
  byId("previous").disabled = page === 0;
  byId("next").disabled = first + PAGE_SIZE >= chosen.length;
  for (const heading of byId("head").children) {
    heading.ariaSort = heading.textContent === view.sort ? (view.descending ? "descending" : "ascending") : null;
  }
}

function goTo(page) {
  draw(page);
  byId("grid-heading").scrollIntoView();
}

function show(choice, name = choice.replace(":", " ")) {
  const select = byId("show");
  if (![...select.options].some((option) => option.value === choice)) select.add(new Option(name, choice));
  byId("filters").reset();
  select.value = choice;
  if (choice === "group") Object.assign(view, { sort: "Group", descending: false });
  goTo(0);
}

function card([action, [heading, meaning]]) {
  const own = rows.filter((row) => row.action === action).reverse();
  const entries = own.slice(0, PER_CARD).map((row) =>
    element("li", {}, link(row), element("span", { className: "clipped" }, row.title ?? row.detail ?? ""),
      element("small", {}, action === "probably fixed" ? `by ${buildName(row, row.first_without)}` : rangeOf(row))));
  return element(
    "article", { className: action.replace(" ", "-") },
    element("h2", {}, element("b", {}, String(own.length)), ` ${heading}`),
    element("p", {}, meaning),
    element("ul", {}, ...entries),
    own.length ? button(`Show all ${own.length}`, () => show(`action:${action}`)) : "",
  );
}

function groupEntry([number, members]) {
  const keys = members.slice(0, KEYS_PER_GROUP).flatMap((row) => [link(row), " "]);
  return element("li", {}, button(`${members.length} reports`, () => show(`group:${number}`)),
    element("span", {}, ...keys), element("code", { className: "clipped" }, members[0].detail ?? ""));
}

function commitEntry({ choice, heading, commit, members }) {
  const keys = members.slice(0, KEYS_PER_GROUP).flatMap((row) => [link(row), " "]);
  const count = members.length === 1 ? "1 report" : `${members.length} reports`;
  return element("li", {}, button(count, () => show(choice, `${heading} ${commit.name}`)), element("span", {}, ...keys),
    element("span", { className: "clipped" }, element("b", {}, `${heading} `), commitLink(commit), ` ${commit.title}`));
}

function listCommits(count) {
  const largestFirst = [...commits.values()].sort((a, b) => b.members.length - a.members.length);
  const more = element("li", {}, button(`Show all ${commits.size} commits`, () => listCommits(commits.size)));
  byId("commits").replaceChildren(...largestFirst.slice(0, count).map(commitEntry), commits.size > count ? more : "");
}

function sortBy(name) {
  Object.assign(view, { sort: name, descending: view.sort === name && !view.descending });
  draw();
}

const counts = STATUSES.map((status) => [status, rows.filter((row) => row.status === status).length]).filter(([, n]) => n);
byId("totals").textContent = [`${rows.length} reports`, ...counts.map(([status, n]) => `${n} ${spoken(status)}`)].join(" · ");
byId("actions").append(...Object.entries(ACTIONS).map(card));
byId("duplicates").hidden = !groups.size;
byId("groups").append(...[...groups].slice(0, SHOWN_GROUPS).map(groupEntry));
if (groups.size > SHOWN_GROUPS) byId("duplicates").append(button(`Show all ${groups.size} groups`, () => show("group")));
byId("by-commit").hidden = !commits.size;
listCommits(SHOWN_GROUPS);
byId("show").append(
  new Option("All reports", ""),
  ...Object.entries(ACTIONS).map(([action, [heading]]) => new Option(heading, `action:${action}`)),
  new Option("Likely duplicates", "group"),
  ...counts.map(([status]) => new Option(`Verdict: ${spoken(status)}`, `status:${status}`)),
);
byId("legend").append(...Object.entries(OUTCOMES).map(([outcome, [, name]]) => element("span", {}, mark(outcome, name), ` ${name}`)), "blank: not run");
byId("head").append(
  ...Object.keys(SORT_KEYS).map((name) => element("th", {}, button(name, () => sortBy(name)))),
  ...lines.map((line) => element("th", { className: "version" }, line)),
);
byId("filters").oninput = () => draw();
byId("filters").onsubmit = (event) => event.preventDefault();
byId("previous").onclick = () => goTo(view.page - 1);
byId("next").onclick = () => goTo(view.page + 1);
draw();
