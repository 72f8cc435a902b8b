// The flame graph. Only the boxes in view are drawn, so the size of the profile
// does not slow the page.
"use strict";

// The boxes of one of R's trees, callers first, under a root that holds all.
// They are as wide as the chosen samples make them.
function growTree(name) {
  const data = report.trees[name];
  const frames = rowsOf(data.frames);
  for (const frame of frames) {
    frame.label = [frame.brief, frame.place].filter(Boolean).join("  ");
    frame.searched = [frame.name, frame.label, frame.object, frame.package]
      .join("  ").toLowerCase();
  }
  const root = {frame: {name: "all", label: "all", searched: ""}, left: 0, depth: 0};
  const all = rowsOf(data.boxes);
  for (const box of [root, ...all]) box.width = box.self = box.after = 0;
  for (const group of chosenGroups) {
    const box = all[group[name]] || root;
    box.width += group.count;
    box.self += group[name + "_end"] ? group.count : 0;
    box.after += group.bin * group.count;
  }
  for (const box of [...all].reverse()) {
    box.parent = all[box.parent] || root;
    box.parent.width += box.width;
    box.parent.after += box.after;
  }
  const boxes = all.filter(box => box.width > 0);
  const levels = [[root]];
  for (const box of boxes) {
    box.frame = frames[box.frame];
    box.source = box.frame.anchor ? box.frame : box.parent.source;
    box.depth = box.parent.depth + 1;
    if (!(box.parent.largest && box.parent.largest.width >= box.width)) {
      box.parent.largest = box;
    }
    (levels[box.depth] = levels[box.depth] || []).push(box);
  }
  for (const box of levels.slice(1).flatMap(level => level.sort((a, b) => a.left - b.left))) {
    box.left = box.parent.left + (box.parent.taken || 0);
    box.parent.taken = (box.parent.taken || 0) + box.width;
  }
  return {root, boxes, levels, whole: data.whole, remark: data.remark};
}

// From -1 for what has gone, to 1 for what is new.
const changeOf = box => 2 * box.after / box.width - 1;

function changeText(box) {
  const change = 2 * box.after - box.width;
  return (change < 0 ? "-" : "+") + formatAmount(Math.abs(change), report.unit);
}

function boxColour(box) {
  const frame = box.frame;
  if (report.compared) {
    const change = changeOf(box);
    return `hsl(${change < 0 ? 210 : 5} 80% ${94 - 24 * Math.abs(change)}%)`;
  }
  let hash = 0;
  for (const letter of frame.name) hash += letter.codePointAt(0);
  if (["", "all", "<GC>"].includes(frame.name)) return "#d9d9d9";
  return frame.native ? `hsl(${195 + hash * 37 % 25} 60% ${78 + hash % 8}%)` :
    `hsl(${15 + hash * 37 % 30} 85% ${74 + hash % 10}%)`;
}

function flameGraph(view) {
  const rowHeight = 20;
  const leastPixels = 2;
  const layer = byId("flame-boxes");
  const search = byId("flame-search");
  const byLine = byId("flame-lines");
  let tree, zoomed, current, matches, nextMatch, described, resting, pointerY;

  const formatShare = count => formatAmount(count, report.unit) + " (" +
    formatPercent(count / tree.root.width) + ")";

  // Counts may be fractions, so a box is placed by its middle.
  const holds = (outer, inner) =>
    Math.abs(inner.left + inner.width / 2 - outer.left - outer.width / 2) <
      outer.width / 2;
  const inZoom = box =>
    box.depth < zoomed.depth ? holds(box, zoomed) : holds(zoomed, box);

  function draw() {
    const x = left =>
      Math.max(0, Math.min(100, 100 * (left - zoomed.left) / zoomed.width));
    const least = leastPixels * zoomed.width / Math.max(view.clientWidth, 1);
    const wide = box => inZoom(box) && (box.width >= least || box === current);
    let depth = tree.levels.length;
    while (depth > 1 && !tree.levels[depth - 1].some(wide)) depth--;
    layer.style.height = depth * rowHeight + "px";

    const first = Math.floor(view.scrollTop / rowHeight);
    const last = first + Math.ceil(view.clientHeight / rowHeight);
    const shown = tree.levels.slice(first, last + 1).flat().filter(wide);
    layer.replaceChildren();
    for (const box of shown) {
      const width = x(box.left + box.width) - x(box.left);
      const text = (report.compared ? changeText(box) + " " : "") + box.frame.label;
      const element = append(layer, "div", {class: "box"},
                             width * view.clientWidth > 2400 ? text : "");
      const classes = {native: box.frame.native, current: box === current, match: box.matches,
                       dimmed: search.value.trim() && !box.matches};
      element.classList.add(...Object.keys(classes).filter(name => classes[name]));
      Object.assign(element.style, {
        left: x(box.left) + "%", width: width + "%", top: box.depth * rowHeight + "px",
        backgroundColor: boxColour(box)
      });
      element.box = box;
    }
  }

  // A box without a line leads to that of its caller.
  function describe(box) {
    const status = byId("flame-status");
    const frame = box.frame;
    described = box;
    status.replaceChildren();
    append(status, "code", {}, frame.name);
    if (frame.place) {
      status.append(frame.name ? " at " : "");
      appendPlace(status, frame.place, frame.anchor);
    }
    if (box.source && box.source !== frame) {
      status.append(", under ");
      appendPlace(status, box.source.place, box.source.anchor);
    }
    const home = frame.object || frame.package;
    status.append((frame.native ? ", native" : "") + (home ? ", in " + home : "") + ": " + (
      report.compared ?
        [box.width - box.after, box.after].map(n => formatAmount(n, report.unit)).join(" to ") :
        formatShare(box.width) + (box.self > 0 ? "; self " + formatShare(box.self) : "")
    ));
  }

  // The link lies below the graph, so boxes on the way down count only once the
  // pointer rests on them.
  function point(event) {
    const isOnItsWay = pointerY !== undefined && event.clientY >= pointerY &&
      (event.clientY > pointerY || resting !== undefined);
    const box = event.target.box;
    if (box) pointerY = event.clientY;
    clearTimeout(resting);
    resting = undefined;
    if (!box || box === described) return;
    if (!isOnItsWay) return describe(box);
    resting = setTimeout(() => {
      resting = undefined;
      describe(box);
    }, 400);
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
      formatShare(sumOf(matches, box => box.width));
    byId("flame-matches").textContent =
      wanted === "" ? "" : matches.length ? found : "No box matches";
    draw();
  }

  function goToMatch() {
    const box = matches[nextMatch++ % matches.length];
    if (box) zoomed = box.width < tree.root.width / 50 ? box.parent : tree.root;
    moveTo(box);
  }

  function plant() {
    tree = growTree(byLine.checked ? "lines" : "functions");
    zoomed = current = tree.root;
    byId("flame-remark").textContent =
      tree.remark + (tree.whole ? "" : " The narrowest boxes are left out.");
    find();
    moveTo(current);
  }

  onKeys(view, {
    ArrowUp: () => moveTo(current.parent),
    ArrowDown: () => moveTo(current.largest),
    ArrowLeft: () => moveTo(neighbour(-1)),
    ArrowRight: () => moveTo(neighbour(1)),
    Enter: () => zoom(current),
    Escape: zoomOut,
    "/": () => search.select(),
    s: () => current.source && showLine(current.source.anchor)
  });
  onKeys(search, {Enter: goToMatch});
  search.addEventListener("input", find);
  byLine.addEventListener("change", plant);
  view.addEventListener("scroll", draw);
  view.addEventListener("mousemove", point);
  view.addEventListener("mouseleave", () => {
    clearTimeout(resting);
    resting = pointerY = undefined;
  });
  view.addEventListener("click", event => event.target.box && zoom(event.target.box));
  window.addEventListener("resize", draw);
  document.addEventListener("chosen", plant);
  byId("flame-reset").addEventListener("click", zoomOut);
  byLine.parentNode.hidden = report.compared;
  plant();
}

if (byId("flame")) flameGraph(byId("flame"));
