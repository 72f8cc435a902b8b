// A track for each process, and charts of memory beneath them, on one axis of
// time. Dragging over the tracks, or two sliders, choose a stretch of it.
"use strict";

const percent = share => 100 * share + "%";

function drawTracks(view) {
  for (const track of report.tracks) {
    append(view, "div", {class: "track-name"}, track.name);
    const lane = append(view, "div", {class: "track"});
    for (const run of rowsOf(track.runs)) {
      Object.assign(append(lane, "span", {class: "fill " + run.cause, title: run.cause}).style, {
        left: percent(run.first / report.bins),
        width: percent((run.last - run.first + 1) / report.bins)
      });
    }
  }
  const shade = append(view, "div", {id: "stretch"});
  const [from, to] = [byId("time-from"), byId("time-to")];
  from.max = to.max = report.bins;
  to.value = report.bins;
  function choose(first, end) {
    from.value = first = Math.max(0, Math.min(first, report.bins - 1));
    to.value = end = Math.min(report.bins, Math.max(end, first + 1));
    const isWhole = end - first === report.bins;
    shade.hidden = isWhole;
    Object.assign(shade.style, {left: percent(first / report.bins),
                                width: percent((end - first) / report.bins)});
    const time = bin => formatSeconds(report.seconds * bin / report.bins);
    byId("time-status").textContent = isWhole ? "" :
      `The tables and the flame graph show ${time(first)} to ${time(end)}.`;
    chooseBins(first, end - 1);
  }
  const binAt = event => {
    const box = view.getBoundingClientRect();
    return Math.floor(report.bins * (event.clientX - box.left) / box.width);
  };
  let start = null;
  view.addEventListener("pointerdown", event => {
    start = binAt(event);
    view.setPointerCapture(event.pointerId);
  });
  view.addEventListener("pointermove", event => {
    const now = binAt(event);
    if (start !== null) choose(Math.min(start, now), Math.max(start, now) + 1);
  });
  view.addEventListener("lostpointercapture", () => start = null);
  for (const slider of [from, to]) {
    slider.addEventListener("input", () => choose(+from.value, +to.value));
  }
  byId("time-reset").addEventListener("click", () => choose(0, report.bins));
  shade.hidden = true;
}

// `layers` are stacked under the curve of `points`.
function drawMemory(figure, series) {
  const points = rowsOf(series.points);
  const peak = points.reduce((a, b) => b.bytes > a.bytes ? b : a);
  const below = (series.layers || []).map(layer => rowsOf(layer.points));
  const top = 1.05 * Math.max(1, peak.bytes, ...below.flat().map(one => one.bytes));
  const x = point => 100 * point.time / report.seconds;
  const y = point => 100 - 100 * point.bytes / top;
  const line = some => some.map(point => x(point) + "," + y(point)).join(" ");
  const area = some => `${x(some[0])},100 ${line(some)} ${x(some.at(-1))},100`;
  const formatPoint = point =>
    formatAmount(point.bytes, "bytes") + " at " + formatSeconds(point.time);

  const caption = append(figure, "figcaption");
  append(caption, "b", {}, series.title + ": ");
  const reading = append(caption, "span", {role: "status"});
  const svg = append(figure, "svg", {
    viewBox: "0 0 100 100", preserveAspectRatio: "none", tabindex: 0,
    role: "application",
    "aria-label": series.title + " over time. The arrow keys move along it."
  });
  append(svg, "polygon", {class: "area", points: area(points)});
  for (let at = below.length - 1; at >= 0; at--) {
    append(svg, "polygon", {points: area(below[at]), fill: series.layers[at].colour});
  }
  append(svg, "polyline", {class: "curve", points: line(points)});
  const cursor = append(svg, "line", {class: "curve cursor", y1: 0, y2: 100});
  const key = append(figure, "p", {class: "key"});
  if (series.peak) {
    append(svg, "line", {class: "curve peak", x1: x(peak), x2: x(peak), y1: 0, y2: 100});
    const label = append(key, "span", {class: "peak-label"}, "Peak: " + formatPoint(peak));
    if (series.peak.place) {
      label.append(", in ");
      append(label, "code", {}, series.peak.text);
      label.append(" at ");
      appendPlace(label, series.peak.place, series.peak.anchor);
    }
  }
  for (const layer of series.layers || []) {
    const entry = append(key, "span");
    append(entry, "span", {class: "swatch fill"}).style.background = layer.colour;
    appendPlace(entry, layer.place, layer.anchor);
  }

  let at;
  function moveTo(index) {
    at = Math.max(0, Math.min(points.length - 1, index));
    for (const end of ["x1", "x2"]) cursor.setAttribute(end, x(points[at]));
    reading.textContent = formatPoint(points[at]);
  }
  svg.addEventListener("pointermove", event => {
    const box = svg.getBoundingClientRect();
    const wanted = 100 * (event.clientX - box.left) / box.width;
    moveTo(points.filter(point => x(point) < wanted).length);
  });
  const step = Math.ceil(points.length / 100);
  onKeys(svg, {
    ArrowLeft: () => moveTo(at - step),
    ArrowRight: () => moveTo(at + step),
    Home: () => moveTo(0),
    End: () => moveTo(points.length)
  });
  moveTo(points.indexOf(peak));
}

if (byId("tracks")) drawTracks(byId("tracks"));
for (const series of report.memory) drawMemory(append(byId("memory-charts"), "figure"), series);
