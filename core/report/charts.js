"use strict";
// Users' values enter the page only as text nodes, through `make`.

const PALETTE = ["#3f78b5", "#e08a2e", "#3f9b6b", "#9467bd", "#c9566b", "#2a9db0", "#a08130", "#6574cd", "#7d9a2e", "#b5609f", "#8c6a55", "#52807a"];
const LEFT = 38, RIGHT = 6, TOP = 18, BOTTOM = 22;
const SVG_TAGS = new Set(["svg", "rect", "path", "line", "text", "title"]);

function make(tag, attributes = {}, ...children) {
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// Past the palette's end, the same hues are used darker.
const colour = (index) => `color-mix(in srgb, ${PALETTE[index % PALETTE.length]} ${index < PALETTE.length ? 100 : 60}%, black)`;
const pointOf = (stream, id) => stream.firstIds.findLastIndex((first) => first <= id);

// An empty chart with its axes. `x` takes a point's index, and `y` a value from 0 to `top`.
function frame(stream, width, height, top, format, label) {
  const count = stream.when.length, span = (width - LEFT - RIGHT) / count;
  const x = (index) => LEFT + index * span;
  const y = (value) => height - BOTTOM - (Math.max(value, 0) / top) * (height - TOP - BOTTOM);
  const svg = make("svg", { width, height, role: "img", "aria-label": label });
  for (const value of [0, top / 2, top]) {
    svg.append(
      make("line", { class: "grid", x1: LEFT, x2: width - RIGHT, y1: y(value), y2: y(value) }),
      make("text", { x: LEFT - 5, y: y(value) + 4, "text-anchor": "end" }, format(value)),
    );
  }
  const room = 7 * Math.max(...stream.when.map((when) => when.length)) + 16;
  for (let index = 0; x(index) + room - 16 <= width; index += Math.ceil(room / span)) {
    svg.append(
      make("line", { class: "grid", x1: x(index), x2: x(index), y1: y(0), y2: y(0) + 18 }),
      make("text", { x: x(index) + 3, y: height - 6 }, stream.when[index] ?? ""),
    );
  }
  return { svg, x, y, span };
}

function scoreChart(stream, width) {
  const highest = Math.max(1, ...stream.score);
  const unit = 10 ** Math.floor(Math.log10(highest / 2));
  const top = Math.ceil(highest / unit / 2) * 2 * unit;
  const chart = frame(stream, width, 190, top, (value) => `${+value.toPrecision(3)}×`, "Each window's score, as a multiple of the alarm level");
  const { svg, x, y, span } = chart;
  const bars = stream.score.map((score, index) => ({ score, index, status: stream.mark[index] }));
  // Alarms are drawn last and never too thin to see.
  for (const { score, index, status } of bars.filter((bar) => bar.score !== null).sort((a, b) => (a.status !== "stable") - (b.status !== "stable"))) {
    const thick = Math.max(span * 0.8, status === "stable" ? 0.5 : 3), tall = Math.max(y(0) - y(score), status === "stable" ? 1 : 4);
    svg.append(make("rect", { class: status, x: x(index + 0.5) - thick / 2, width: thick, y: y(0) - tall, height: tall }));
  }
  svg.append(make("path", { class: "threshold", d: `M${x(0)},${y(1)}H${x(stream.score.length)}` }));
  if (stream.alarms.length) {
    const index = pointOf(stream, stream.alarms[0].id), late = x(index) > width / 3;
    const where = { x: x(index + (late ? 0.9 : 0.1)), y: y(stream.score[index]) - 5, "text-anchor": late ? "end" : "start" };
    svg.append(make("text", { class: "callout", ...where }, stream.alarms[0].when));
  } else if (stream.score.every((score) => score === null)) {
    svg.append(make("text", { x: width / 2, y: 70, "text-anchor": "middle" }, "No window could be judged yet."));
  }
  return chart;
}

function shareChart(stream, width) {
  const chart = frame(stream, width, 210, 1000, (value) => `${value / 10}%`, "Each group's share of each window");
  const { svg, x, y } = chart;
  const labels = [];
  let below = stream.when.map(() => 0);
  const others = stream.rows.map((rows, index) => (rows ? Math.max(0, 1000 - stream.permille.reduce((sum, own) => sum + own[index], 0)) : 0));
  const bands = stream.groupCount > stream.groups.length ? [...stream.permille, others] : stream.permille;
  bands.forEach((shares, band) => {
    const above = below.map((value, index) => value + shares[index]), group = stream.groups[band];
    const upper = above.map((value, index) => `V${y(value)}H${x(index + 1)}`).join("");
    const lower = below.map((value, index) => `V${y(value)}H${x(index)}`).reverse().join("");
    const fill = group ? colour(band) : "var(--calm)";
    const title = make("title", {}, group ? `Group ${group.id}: ${group.name}` : "Smaller groups");
    svg.append(make("path", { class: "band", fill, d: `M${x(0)},${y(below[0])}${upper}${lower}Z` }, title));
    // A group's number stands where it is born or returns, if there is room.
    shares.forEach((share, index) => {
      const stays = shares.slice(index, index + Math.ceil(18 / chart.span)).filter((each) => each > 80).length * chart.span >= 18;
      if (group && share > 80 && !shares[index - 1] && stays) {
        labels.push(make("text", { class: "arrival", x: x(index) + 3, y: y(below[index] + share / 2) + 4 }, String(group.id)));
      }
    });
    below = above;
  });
  for (const alarm of stream.alarms) {
    const mark = { class: alarm.status, d: `M${x(pointOf(stream, alarm.id) + 0.5)},${TOP - 2}l-5,-9h10z` };
    svg.append(make("path", mark, make("title", {}, [alarm.when, ...alarm.events].join("\n"))));
  }
  svg.append(...labels);
  return chart;
}
