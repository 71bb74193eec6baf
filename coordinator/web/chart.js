// A stage's curves, as small charts over the same steps.
//
// A line is a list of [first step, last step, the mean over those steps].

import { METRICS, count, h, svg } from "./parts.js";

const SIZE = { width: 260, height: 128 };
const PLOT = { left: 40, right: 254, top: 8, bottom: 108 };
const MAX_DOTS = 40;
const TITLES = new Map([
  ["loss", "Weighted loss"],
  ["lambda", "λ"],
  ["learning_rate", "Learning rate"],
  ["tokens_per_second", "Tokens a second"],
]);

/** With `all`, also the accuracies, the learning rate and the speed. */
export function charts({ names, points, metric, validations, restarts }, steps, all) {
  const axis = { steps: Math.max(steps, points.at(-1)?.last ?? 0, 1), restarts };
  const series = (name) => {
    const [family, loss] = name.split("/");
    const title = TITLES.get(name) ?? `${family === "losses" ? "Loss" : "Accuracy"}: ${loss}`;
    const at = names.indexOf(name);
    const line = points.map(({ first, last, values }) => [first, last, values[at]]);
    return chart({ title, kind: family, line }, axis);
  };
  const named = (...families) =>
    families.flatMap((family) => names.filter((name) => name.split("/")[0] === family)).map(series);
  const scores = validations.length > 0 && {
    title: `Validation: ${METRICS[metric]}`,
    kind: "validation",
    line: validations.map(({ step, value }) => [step, step, value]),
    best: validations.findLastIndex((score) => score.best),
  };
  return h(
    "div",
    { class: "charts" },
    named("loss"),
    scores && chart(scores, axis),
    named("lambda", "losses"),
    all && named("accuracies", "learning_rate", "tokens_per_second"),
  );
}

function chart({ title, kind, line, best }, { steps, restarts }) {
  const { x, y, draw } = plot(title, line, steps);
  const restart = ({ step }) =>
    svg("line", { class: "restart", x1: x(step), x2: x(step), y1: PLOT.top, y2: PLOT.bottom });
  const hasDot = (at) => at === best || (line.length <= MAX_DOTS && (best >= 0 || line.length < 3));
  const readings = JSON.stringify(line.map((point) => [x(middle(point)), point]));
  return h(
    "figure",
    { class: `card chart ${kind}`, "data-readings": readings },
    h("figcaption", {}, h("span", {}, title), h("output", {}, latest(line.at(-1)))),
    draw(
      restarts.map(restart),
      polyline(line, x, y),
      line.map((point, at) => hasDot(at) && dot(point, x, y, at === best)),
    ),
  );
}

/** One chart with a line for each job, or nothing if all are empty. */
export function overlay(title, lines) {
  const points = lines.flat();
  if (!points.length) return false;
  const { x, y, draw } = plot(title, points, Math.max(...points.map(([, last]) => last), 1));
  const series = (line, at) =>
    svg(
      "g",
      { class: `series-${at}` },
      polyline(line, x, y),
      line.length < 3 && line.map((it) => dot(it, x, y)),
    );
  const isSmoothed = points.some(([first, last]) => first < last);
  const caption = h(
    "figcaption",
    {},
    h("span", {}, title),
    isSmoothed && h("small", {}, "means of several steps"),
  );
  return h("figure", { class: "card chart" }, caption, draw(lines.map(series)));
}

/** The scales for these points, and a function that draws marks over their grid. */
function plot(title, points, steps) {
  const values = points.map(([, , value]) => value);
  const levels = ticks(Math.min(...values), Math.max(...values));
  const x = scale(0, steps, PLOT.left, PLOT.right);
  const y = scale(levels[0], levels.at(-1), PLOT.bottom, PLOT.top);
  const level = (value) => [
    svg("line", { class: "grid", x1: PLOT.left, x2: PLOT.right, y1: y(value), y2: y(value) }),
    svg("text", { x: PLOT.left - 6, y: y(value) + 3.5, "text-anchor": "end" }, short(value)),
  ];
  const label = (step, anchor) =>
    svg("text", { x: x(step), y: SIZE.height - 4, "text-anchor": anchor }, count(step));
  const frame = { viewBox: `0 0 ${SIZE.width} ${SIZE.height}`, role: "img", "aria-label": title };
  const draw = (...marks) =>
    svg("svg", frame, levels.map(level), label(0, "start"), label(steps, "end"), marks);
  return { x, y, draw };
}

const middle = ([first, last]) => (first + last) / 2;
const polyline = (line, x, y) =>
  svg("polyline", { points: line.map((point) => `${x(middle(point))},${y(point[2])}`).join(" ") });
const dot = (point, x, y, isBest = false) =>
  svg("circle", {
    class: isBest && "best",
    cx: x(middle(point)),
    cy: y(point[2]),
    r: isBest ? 4 : 2.2,
  });

const latest = ([first, last, value]) =>
  first < last ? `${short(value)}, mean of ${count(last - first + 1)} steps` : short(value);
const reading = ([first, last, value]) =>
  `${short(value)}${first < last ? `, mean of ${count(first)}–` : " at "}${count(last)}`;

const scale = (low, high, from, to) => (value) =>
  Number((from + ((value - low) / (high - low)) * (to - from)).toFixed(1));

/** A few round values, from below `low` to above `high`. */
function ticks(low, high) {
  const rough = (high - low || Math.abs(high) || 1) / 3;
  const power = 10 ** Math.floor(Math.log10(rough));
  const gap = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.floor(low / gap);
  const length = Math.max(Math.ceil(high / gap) - first + 1, 2);
  return Array.from({ length }, (_, at) => (first + at) * gap);
}

function short(value) {
  const size = Math.abs(value);
  if (size >= 1e12 || (size < 0.001 && size > 0)) return value.toExponential(1);
  return value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 4 });
}

// A chart's caption gives the value under the pointer, and otherwise the last.
for (const type of ["pointermove", "pointerout"]) {
  addEventListener(type, ({ target, clientX }) => {
    const figure = target.closest?.(".chart[data-readings]");
    if (!figure) return;
    const { left, width } = figure.querySelector("svg").getBoundingClientRect();
    const pointer = ((clientX - left) / width) * SIZE.width;
    const readings = JSON.parse(figure.dataset.readings);
    const [, point] = readings.findLast(([x]) => x <= pointer) ?? readings[0];
    figure.querySelector("output").textContent =
      type === "pointerout" ? latest(readings.at(-1)[1]) : reading(point);
  });
}
