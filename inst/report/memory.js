// Memory over time: a chart for each series, with a cursor that reads it out.
"use strict";

function memoryChart(figure, series) {
  const [width, height] = [560, 220];
  const margin = {left: 64, right: 24, top: 12, bottom: 26};
  const points = rowsOf(series.points);
  const peak = points.reduce((a, b) => b.bytes > a.bytes ? b : a);
  const x = d3.scale.linear().domain([0, d3.max(points, point => point.time)])
    .range([margin.left, width - margin.right]);
  const y = d3.scale.linear().domain([0, Math.max(peak.bytes, 1)]).nice(4)
    .range([height - margin.bottom, margin.top]);
  const formatTime = seconds => formatAmount(seconds * 1e9, "ns");
  const formatBytes = bytes => formatAmount(bytes, "bytes");

  const caption = figure.append("figcaption");
  caption.append("b").text(series.title + ": ");
  const reading = caption.append("span").attr("role", "status");
  const svg = figure.append("svg").attr({
    viewBox: `0 0 ${width} ${height}`, tabindex: 0, role: "application",
    "aria-label": series.title + " over time. The arrow keys move along it."
  });
  const place = shape => shape.x(p => x(p.time))(points);
  svg.append("path").attr("class", "area")
    .attr("d", place(d3.svg.area().y0(y(0)).y1(p => y(p.bytes))));
  svg.append("path").attr("class", "curve")
    .attr("d", place(d3.svg.line().y(p => y(p.bytes))));
  svg.append("g").attr({class: "axis", transform: `translate(0,${y(0)})`})
    .call(d3.svg.axis().scale(x).ticks(5).tickFormat(formatTime));
  svg.append("g").attr({class: "axis", transform: `translate(${x(0)},0)`})
    .call(d3.svg.axis().scale(y).orient("left").ticks(4).tickFormat(formatBytes));
  const cursor = svg.append("circle").attr({class: "cursor", r: 4});

  let at;
  function moveTo(index) {
    at = Math.max(0, Math.min(points.length - 1, index));
    const point = points[at];
    cursor.attr({cx: x(point.time), cy: y(point.bytes)});
    reading.text(formatBytes(point.bytes) + " at " + formatTime(point.time));
  }
  const step = Math.ceil(points.length / 100);
  const after = d3.bisector(point => point.time).left;
  svg.on("mousemove", function() {
    moveTo(after(points, x.invert(d3.mouse(this)[0])));
  });
  onKeys(svg, {
    ArrowLeft: () => moveTo(at - step),
    ArrowRight: () => moveTo(at + step),
    Home: () => moveTo(0),
    End: () => moveTo(points.length)
  });
  moveTo(points.indexOf(peak));
}

d3.select("#memory-charts").selectAll("figure").data(report.memory)
  .enter().append("figure")
  .each(function(series) { memoryChart(d3.select(this), series); });
