// A job's tasks as a graph, from left to right. A group of tasks is one box.

import { count, fraction, svg, toHere } from "./parts.js";

const BOX = { width: 168, height: 62 };
const GAP = { x: 40, y: 14 };
const MAX_NAME_CHARS = 17;

export function graph({ tasks, report }, chosen) {
  const boxes = gather(tasks);
  const heights = [];
  for (const box of boxes) {
    // What a parent waits for needs no line of its own.
    const indirect = new Set([...box.parents].flatMap((parent) => [...parent.ancestors]));
    box.ancestors = new Set([...box.parents, ...indirect]);
    box.parents = [...box.parents].filter((parent) => !indirect.has(parent));
    box.column = Math.max(-1, ...box.parents.map((parent) => parent.column)) + 1;
    heights[box.column] = (heights[box.column] ?? 0) + 1;
    box.x = box.column * (BOX.width + GAP.x) + 1;
    box.y = (heights[box.column] - 1) * (BOX.height + GAP.y) + 1;
  }
  const width = heights.length * (BOX.width + GAP.x) - GAP.x + 2;
  const height = Math.max(...heights) * (BOX.height + GAP.y) - GAP.y + 2;
  return svg(
    "svg",
    { class: "graph", width, height },
    boxes.map((box) => box.parents.map((parent) => line(parent, box))),
    boxes.map((box) => draw(box, report.state, chosen)),
  );
}

/** Parents come before their children. */
function gather(tasks) {
  const boxes = new Map();
  // A stage may have the name of a group.
  const keyOf = (task) => (task.group ? `group ${task.group}` : `task ${task.name}`);
  for (const task of tasks) {
    const [key, name] = [keyOf(task), task.group || task.name];
    if (!boxes.has(key)) boxes.set(key, { name, at: boxes.size, tasks: [], parents: new Set() });
    const box = boxes.get(key);
    box.tasks.push(task);
    const parents = task.parents.map((index) => boxes.get(keyOf(tasks[index])));
    parents.filter((parent) => parent.at < box.at).forEach((parent) => box.parents.add(parent));
  }
  return [...boxes.values()];
}

function line(parent, child) {
  const [x1, y1] = [parent.x + BOX.width, parent.y + BOX.height / 2];
  const [x2, y2] = [child.x, child.y + BOX.height / 2];
  const bend = x2 - GAP.x / 2;
  const d = `M${x1},${y1}H${x2 - GAP.x}C${bend},${y1} ${bend},${y2} ${x2},${y2}`;
  return svg("path", { class: "edge", d });
}

function draw({ name, tasks, x, y }, jobState, chosen) {
  const { state, share, detail } = tasks[0].group ? ofGroup(tasks, jobState) : ofTask(tasks[0]);
  const stages = tasks.filter((task) => task.stage);
  const stage = stages.find((task) => task.state === "running") ?? stages[0];
  const letters = [...name];
  const isLong = letters.length > MAX_NAME_CHARS;
  const title = isLong ? `${letters.slice(0, MAX_NAME_CHARS - 1).join("")}…` : name;
  const track = { x: 14, y: 48, height: 3, rx: 1.5 };
  return svg(
    "a",
    {
      class: `box ${state}`,
      href: stage && toHere({ stage: stage.name }),
      "aria-current": tasks.includes(chosen),
      transform: `translate(${x},${y})`,
    },
    svg("title", {}, `${name}: ${tasks.find((task) => task.reason)?.reason ?? state}`),
    svg("rect", { class: "frame", ...BOX, rx: 10 }),
    svg("text", { class: "name", x: 14, y: 22 }, title),
    svg("text", { class: "detail", x: 14, y: 39 }, detail),
    svg("rect", { class: "track", ...track, width: BOX.width - 28 }),
    svg("rect", { class: "done", ...track, width: (BOX.width - 28) * share }),
  );
}

function ofTask(task) {
  const { state, step, steps, planned_steps, reused } = task;
  if (state === "succeeded") {
    const word = reused ? "reused" : "done";
    const taken = planned_steps ? `${count(steps)} of ${count(planned_steps)}` : count(steps);
    return { state, share: 1, detail: task.stage ? `${word}, ${taken} steps` : word };
  }
  const detail = state === "running" && steps ? fraction(task) : state;
  return { state, share: steps ? step / steps : 0, detail };
}

/** A round goes on without the points that fail. */
function ofGroup(tasks, jobState) {
  const [done, failed, running, cancelled] = ["succeeded", "failed", "running", "cancelled"].map(
    (state) => tasks.filter((task) => task.state === state).length,
  );
  const [state] = [
    ["failed", failed && jobState === "failed"],
    ["cancelled", cancelled],
    ["succeeded", done + failed === tasks.length],
    ["running", done + running],
    ["queued", true],
  ].find(([, holds]) => holds);
  const detail = `${done} of ${tasks.length} tasks${failed ? `, ${failed} failed` : ""}`;
  return { state, share: done / tasks.length, detail };
}
