// What the page's scripts share: its data, its numbers in the units that R
// prints, and the stretch of time that is chosen.
"use strict";

const report = JSON.parse(document.getElementById("data").textContent);
const byId = id => document.getElementById(id);

function formatAmount(count, unit) {
  const sizes = {
    ns: [["ms", 1e6], ["s", 1e9]],
    bytes: [["B", 1], ["kB", 1e3], ["MB", 1e6], ["GB", 1e9], ["TB", 1e12]]
  }[unit];
  if (!sizes) return Math.round(count).toLocaleString("en-US");
  const rounded = Number(count.toPrecision(3));
  const [name, size] = sizes.filter(one => one[1] <= rounded).pop() || sizes[0];
  const digits = {maximumSignificantDigits: 3};
  return (rounded / size).toLocaleString("en-US", digits) + " " + name;
}

const formatSeconds = seconds => formatAmount(seconds * 1e9, "ns");

function formatPercent(share) {
  return share > 0 && share < 0.0005 ? "<0.1%" : (100 * share).toFixed(1) + "%";
}

// From R's columns to an object for each row.
function rowsOf(columns) {
  const names = Object.keys(columns);
  return columns[names[0]].map((_, at) => {
    const row = {};
    for (const name of names) row[name] = columns[name][at];
    return row;
  });
}

// A new last child. Text goes in as text, never as HTML.
function append(parent, name, attributes = {}, text = "") {
  const space = name === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI;
  const child = parent.appendChild(document.createElementNS(space, name));
  for (const [key, value] of Object.entries(attributes)) {
    if (value !== null) child.setAttribute(key, value);
  }
  child.textContent = text;
  return child;
}

function appendPlace(parent, place, anchor) {
  append(parent, anchor ? "a" : "span", {href: anchor ? "#" + anchor : null}, place);
}

// Calls the action that is named after the key pressed in an element.
function onKeys(element, actions) {
  element.addEventListener("keydown", event => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (!Object.keys(actions).includes(event.key)) return;
    event.preventDefault();
    actions[event.key]();
  });
}

// The samples, added up by bin of time and by the boxes and rows they are in.
const groups = rowsOf(report.groups);
let chosenGroups = groups;
const sumOf = (rows, of) => rows.reduce((sum, row) => sum + of(row), 0);

// Gives the rows of the tables the counts of the chosen samples alone.
function fillTables(isWhole) {
  const total = sumOf(chosenGroups, group => group.count);
  for (const table of document.querySelectorAll("table[data-part]")) {
    const counts = [];
    for (const group of chosenGroups) {
      const row = group[table.dataset.part];
      counts[row] = (counts[row] || 0) + group.count;
    }
    const body = table.tBodies[0];
    const rows = table.rows0 = table.rows0 || [...body.querySelectorAll("[data-row]")];
    const countOf = row => counts[row.dataset.row] || 0;
    for (const row of rows) {
      const texts = [formatAmount(countOf(row), report.unit),
                     formatPercent(countOf(row) / total)];
      row.querySelectorAll(".chosen-time").forEach((cell, at) => {
        cell.whole = cell.whole ?? cell.textContent;
        cell.textContent = isWhole ? cell.whole : countOf(row) ? texts[at] : "";
      });
    }
    if (!table.dataset.shown) continue;
    const ranked = isWhole ? rows : [...rows].sort((a, b) => countOf(b) - countOf(a));
    ranked.forEach((row, at) => {
      row.wasHidden = row.wasHidden ?? row.hidden;
      row.hidden = isWhole ? row.wasHidden : at >= table.dataset.shown || !countOf(row);
      body.appendChild(row);
    });
  }
}

function chooseBins(first, last) {
  const isWhole = first === 0 && last === report.bins - 1;
  chosenGroups = groups.filter(group => group.bin >= first && group.bin <= last);
  document.body.classList.toggle("filtered", !isWhole);
  fillTables(isWhole);
  document.dispatchEvent(new Event("chosen"));
}

// The browser goes to a line by itself, so that Back returns, but its file may be
// folded away.
function unfold(hash) {
  const row = hash.startsWith("#line-") && byId(hash.slice(1));
  if (!row) return;
  row.closest("details").open = true;
  row.tabIndex = -1;
}

function showLine(anchor) {
  unfold("#" + anchor);
  location.hash = anchor;
  byId(anchor).focus();
}

document.addEventListener("click", event => {
  const link = event.target.closest("a[href^='#line-']");
  if (link) unfold(link.hash);
});
unfold(location.hash);
