// The page's data, and its numbers in the units that R prints.
"use strict";

const report = JSON.parse(document.getElementById("data").textContent);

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

function formatShare(count) {
  const share = count / report.total;
  const percent = share > 0 && share < 0.0005 ? "<0.1%" : d3.format(".1%")(share);
  return formatAmount(count, report.unit) + " (" + percent + ")";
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

// Calls the action that is named after the key pressed in a selection.
function onKeys(selection, actions) {
  selection.on("keydown", () => {
    const event = d3.event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (!Object.keys(actions).includes(event.key)) return;
    event.preventDefault();
    actions[event.key]();
  });
}

// Shows a line of the source, whose file may be folded away.
function showLine(anchor) {
  const row = document.getElementById(anchor);
  row.closest("details").open = true;
  d3.selectAll("tr.chosen").classed("chosen", false);
  row.classList.add("chosen");
  row.tabIndex = -1;
  row.focus({preventScroll: true});
  row.scrollIntoView({block: "center"});
}

document.addEventListener("click", event => {
  const link = event.target.closest("a[href^='#line-']");
  if (!link) return;
  event.preventDefault();
  showLine(link.hash.slice(1));
});
