// One job: its graph, a stage's curves, its sweep and its scores.

import { charts } from "./chart.js";
import { dialogue } from "./dialogue.js";
import { graph } from "./graph.js";
import {
  METRICS,
  badge,
  chip,
  count,
  counted,
  decimalsFor,
  duration,
  empty,
  fraction,
  get,
  h,
  labels,
  section,
  table,
  toHere,
} from "./parts.js";
import { turns } from "./turns.js";

export async function jobPage(here) {
  const job = await get(`jobs/${encodeURIComponent(here.job)}`);
  const stage = chooseStage(job.tasks, here.stage);
  const tests = testSets(job.report);
  const [curve, example, doubtful] = await Promise.all([
    stage?.curve && get(`curves/${stage.curve}`),
    tests.length > 0 && dialogue(job, tests, here),
    tests.length > 0 && turns(job, tests, here),
  ]);
  return [
    headline(job),
    h("div", { class: "wide" }, graph(job, stage)),
    stage && h("div", { id: "stage" }, training(stage, job.report, curve, here.curves === "all")),
    job.report.sweep?.map((round, at) => ranking(round, at + 1)),
    scores([...testsBefore(job.report), ...tests.filter((test) => "bleu" in test)]),
    example,
    doubtful,
  ];
}

function chooseStage(tasks, name) {
  const stages = tasks.filter((task) => task.stage);
  const own = stages.filter((task) => !task.group);
  return (
    stages.find((task) => task.name === name) ??
    stages.find((task) => task.state === "running") ??
    own.findLast((task) => task.step > 0 || task.state === "failed") ??
    stages[0]
  );
}

/** The job's own first, and then those of each stage. */
function testSets(report) {
  return [{ ...report, name: "" }, ...report.stages].flatMap(({ name: stage, scores, unscored }) =>
    Object.entries({ ...scores, ...unscored }).map(([corpus, figures]) => {
      const label = stage ? `${corpus} after ${stage}` : corpus;
      return { ...figures, stage, corpus, label };
    }),
  );
}

function testsBefore({ scores_before = {} }) {
  const label = (corpus) => `${corpus} before fine-tuning`;
  return Object.entries(scores_before).map(([corpus, it]) => ({ ...it, label: label(corpus) }));
}

function headline({ report, tasks, submitted_unix_ms, now_unix_ms }) {
  // The time until a job ends also counts its waits, and any pause before it was resumed.
  const seconds = tasks.reduce((sum, task) => sum + (task.reused ? 0 : task.seconds), 0);
  const facts = [
    report.job,
    `submitted by ${report.owner} ${duration((now_unix_ms - submitted_unix_ms) / 1000)} ago`,
    seconds > 0 && `its finished tasks computed for ${duration(Math.ceil(seconds))}`,
  ].filter(Boolean);
  return [
    h(
      "div",
      { class: "heading" },
      h("h1", {}, h("bdi", {}, report.name), badge(report.state)),
      h("span", { class: "quiet" }, facts.join(" · ")),
    ),
    h("div", { class: "labels" }, labels(report)),
    report.reason && h("p", { class: `callout reason ${report.state}` }, report.reason),
  ];
}

function training(stage, report, curve, all) {
  const point = report.sweep
    ?.flatMap((round) => round.ranking)
    .findLast((it) => it.task === stage.name);
  const early = `stopped early, at ${count(stage.step)} of ${count(stage.planned_steps)}`;
  const isRunning = stage.state === "running";
  const facts = [
    ["Settings", point && h("code", {}, point.label)],
    ["Step", stage.planned_steps ? early : fraction(stage)],
    [
      "Time left",
      stage.seconds_left !== null && h("span", { class: "live" }, duration(stage.seconds_left)),
    ],
    ["Restarts", stage.restarts],
    ["Last step's loss", stage.loss?.toFixed(3)],
    ["Tokens a second", stage.tokens_per_second && count(stage.tokens_per_second)],
    ["Validation", stage.validation],
    ["Devices", stage.devices.join(", ")],
    ["Transport", stage.transport],
    ["Slow rank", stage.straggler],
    [stage.state === "failed" ? "Failed" : "Waiting", !isRunning && stage.reason],
  ].filter(([, value]) => value);
  const fact = ([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value));
  const restart = ({ step, reason }) =>
    h("li", {}, `Restarted from step ${count(step)}: ${reason}`);
  const views = [
    ["main", "Losses"],
    ["all", "All curves"],
  ].map(([curves, text]) => chip(toHere({ curves }), all === (curves === "all"), text));
  return section(
    stage.name,
    h("div", { class: "chips" }, views),
    h("dl", {}, facts.map(fact)),
    curve?.points?.length ? charts(curve, stage.steps, all) : empty("No steps to show."),
    h("ul", { class: "restarts" }, curve?.restarts?.map(restart)),
  );
}

function ranking({ stage, metric, decided, ranking }, number) {
  const values = ranking.map((point) => point.value).filter((value) => value !== null);
  const decimals = decimalsFor(values);
  const row = ({ point, label, task, state, value }, at) => {
    // A report of mmt 0.1 does not name the task.
    const link = {
      href: toHere({ stage: task || `${stage}#${number}.${point}` }),
      "data-reveals": "stage",
    };
    return [
      value !== null && at + 1,
      h("a", link, `#${number}.${point}`),
      h("code", {}, label),
      value?.toFixed(decimals),
      badge(decided && at === 0 ? "winner" : state),
    ];
  };
  const ties = new Set(values).size < values.length ? "; of equal scores, the lower loss wins" : "";
  return section(
    `Round ${number}, up to ${stage}`,
    h(
      "span",
      { class: "quiet" },
      `${values.length} of ${counted(ranking.length, "point")} scored${ties}`,
    ),
    table(["Rank", "Point", "Settings", `#${METRICS[metric]}`, "State"], ranking.map(row)),
  );
}

function scores(tests) {
  const figures = ({ bleu, chrf, ter }) => [bleu, chrf, ter].map((score) => score?.toFixed(2));
  const rows = (test) => {
    const { label, context, unseen } = test;
    const whole = [h("span", { class: "name" }, label), context ?? "none", ...figures(test)];
    if (!unseen) return [whole];
    const turns = `${count(unseen.turns)} of ${counted(unseen.out_of, "turn")} unseen in training`;
    return [whole, [h("span", { class: "quiet" }, turns), null, ...figures(unseen)]];
  };
  const titles = ["Test set", "Context", "#BLEU", "#chrF", "#TER"];
  return tests.length > 0 && section("Scores", null, table(titles, tests.flatMap(rows)));
}
