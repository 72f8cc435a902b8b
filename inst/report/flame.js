// The flame graph. R has laid out the boxes; only those in view are drawn, so
// the size of the profile does not slow the page.
"use strict";

// The boxes of one of R's trees, callers first, under a root that holds all.
function growTree(data) {
  const frames = rowsOf(data.frames);
  for (const frame of frames) {
    frame.label = [frame.brief, frame.place].filter(Boolean).join("  ");
    frame.searched =
      [frame.name, frame.label, frame.object].join("  ").toLowerCase();
  }
  const root = {frame: {name: "all", label: "all", searched: ""}, left: 0,
                width: report.total, self: 0, depth: 0};
  const boxes = rowsOf(data.boxes);
  const levels = [[root]];
  for (const box of boxes) {
    box.frame = frames[box.frame];
    box.parent = boxes[box.parent] || root;
    box.depth = box.parent.depth + 1;
    if (!(box.parent.largest && box.parent.largest.width >= box.width)) {
      box.parent.largest = box;
    }
    (levels[box.depth] = levels[box.depth] || []).push(box);
  }
  for (const level of levels) level.sort((a, b) => a.left - b.left);
  return {root, boxes, levels, whole: data.whole, remark: data.remark};
}

function boxColour(frame) {
  let hash = 0;
  for (const letter of frame.name) hash += letter.codePointAt(0);
  if (["", "all", "<GC>"].includes(frame.name)) return "#d9d9d9";
  return frame.native ? d3.hcl(230 + hash * 37 % 40, 22, 80 + hash % 8) :
    d3.hcl(40 + hash * 37 % 50, 42, 78 + hash % 12);
}

function flameGraph(view) {
  const rowHeight = 20;
  const leastPixels = 2;
  const layer = d3.select("#flame-boxes");
  const search = document.getElementById("flame-search");
  const byLine = document.getElementById("flame-lines");
  const trees = {};
  let tree, zoomed, current, matches, nextMatch;

  // Counts may be fractions, so a box is placed by its middle.
  const holds = (outer, inner) =>
    Math.abs(inner.left + inner.width / 2 - outer.left - outer.width / 2) <
      outer.width / 2;
  const inZoom = box =>
    box.depth < zoomed.depth ? holds(box, zoomed) : holds(zoomed, box);

  function draw() {
    const x = d3.scale.linear().clamp(true)
      .domain([zoomed.left, zoomed.left + zoomed.width]).range([0, 100]);
    const least = leastPixels * zoomed.width / Math.max(view.clientWidth, 1);
    const wide = box => inZoom(box) && (box.width >= least || box === current);
    let depth = tree.levels.length;
    while (depth > 1 && !tree.levels[depth - 1].some(wide)) depth--;
    layer.style("height", depth * rowHeight + "px");

    const first = Math.floor(view.scrollTop / rowHeight);
    const last = first + Math.ceil(view.clientHeight / rowHeight);
    const shown = tree.levels.slice(first, last + 1).flat().filter(wide);
    const boxes = layer.selectAll("div").data(shown);
    boxes.enter().append("div")
      .on("click", zoom).on("mouseenter", describe);
    boxes.exit().remove();
    const width = box => x(box.left + box.width) - x(box.left);
    const pixels = view.clientWidth / 100;
    boxes.attr("class", "box")
      .classed({
        native: box => box.frame.native,
        current: box => box === current,
        match: box => box.matches,
        dimmed: box => search.value.trim() && !box.matches
      })
      .style({
        left: box => x(box.left) + "%",
        width: box => width(box) + "%",
        top: box => box.depth * rowHeight + "px",
        "background-color": box =>
          box.frame.colour = box.frame.colour || boxColour(box.frame)
      })
      .text(box => width(box) * pixels > 24 ? box.frame.label : "");
  }

  function describe(box) {
    const status = d3.select("#flame-status").text("");
    const frame = box.frame;
    status.append("code").text(frame.name);
    if (frame.place) {
      status.append("span").text(frame.name ? " at " : "");
      status.append(frame.anchor ? "a" : "span").text(frame.place)
        .attr("href", frame.anchor ? "#" + frame.anchor : null);
    }
    status.append("span").text(
      (frame.native ? ", native" : "") +
      (frame.object ? ", in " + frame.object : "") +
      ": " + formatShare(box.width) +
      (box.self > 0 ? "; self " + formatShare(box.self) : "")
    );
  }

  function moveTo(box) {
    if (!box) return;
    current = box;
    if (!inZoom(box)) zoomed = tree.root;
    draw();
    const top = box.depth * rowHeight;
    const lowest = top + rowHeight - view.clientHeight;
    const scroll = Math.min(top, Math.max(view.scrollTop, lowest));
    if (scroll !== view.scrollTop) {
      view.scrollTop = scroll;
      draw();
    }
    describe(box);
  }

  function zoom(box) {
    zoomed = box;
    moveTo(box);
  }

  function zoomOut() {
    zoomed = tree.root;
    moveTo(current);
  }

  function neighbour(step) {
    const level = tree.levels[current.depth];
    return level[level.indexOf(current) + step];
  }

  // A match inside another is marked, but counted once.
  function find() {
    const wanted = search.value.trim().toLowerCase();
    for (const box of tree.boxes) {
      box.matches = wanted !== "" && box.frame.searched.includes(wanted);
      box.inMatch = box.parent.matches || box.parent.inMatch;
    }
    matches = tree.boxes.filter(box => box.matches && !box.inMatch)
      .sort((a, b) => b.width - a.width);
    nextMatch = 0;
    const found = "Matches have " + (tree.whole ? "" : "at least ") +
      formatShare(d3.sum(matches, box => box.width));
    d3.select("#flame-matches")
      .text(wanted === "" ? "" : matches.length ? found : "No box matches");
    draw();
  }

  function goToMatch() {
    const box = matches[nextMatch++ % matches.length];
    if (box) zoomed = box.width < report.total / 50 ? box.parent : tree.root;
    moveTo(box);
  }

  function plant() {
    const name = byLine.checked ? "lines" : "functions";
    tree = trees[name] = trees[name] || growTree(report.trees[name]);
    zoomed = current = tree.root;
    d3.select("#flame-remark").text(
      tree.remark + (tree.whole ? "" : " The narrowest boxes are left out."));
    find();
    moveTo(current);
  }

  onKeys(d3.select(view), {
    ArrowUp: () => moveTo(current.parent),
    ArrowDown: () => moveTo(current.largest),
    ArrowLeft: () => moveTo(neighbour(-1)),
    ArrowRight: () => moveTo(neighbour(1)),
    Enter: () => zoom(current),
    Escape: zoomOut,
    "/": () => search.select(),
    s: () => current.frame.anchor && showLine(current.frame.anchor)
  });
  onKeys(d3.select(search), {Enter: goToMatch});
  search.addEventListener("input", find);
  byLine.addEventListener("change", plant);
  view.addEventListener("scroll", draw);
  view.addEventListener("mouseleave", () => describe(current));
  window.addEventListener("resize", draw);
  d3.select("#flame-reset").on("click", zoomOut);
  plant();
}

d3.selectAll("#flame").each(function() { flameGraph(this); });
