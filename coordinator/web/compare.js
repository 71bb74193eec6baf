// Several jobs side by side: their scores, and their curves in the same charts.

import { overlay } from "./chart.js";
import { METRICS, badge, decimalsFor, empty, get, h, labels, section, table, to } from "./parts.js";

/** Each has a colour and a dash of its own in the style sheet. */
export const MAX_COMPARED = 5;
const SCORES = { bleu: "BLEU", chrf: "chrF", ter: "TER" };

export async function comparePage({ jobs: ids = "" }) {
  const chosen = ids.split(",").filter(Boolean).slice(0, MAX_COMPARED);
  const jobs = await Promise.all(chosen.map((id) => get(`jobs/${encodeURIComponent(id)}`)));
  const reports = jobs.map((job) => job.report);
  const names = distinct(reports.flatMap((report) => report.stages.map((stage) => stage.name)));
  const stages = await Promise.all(names.map((name) => curves(name, jobs)));
  const row = (report, at) => [
    h("a", { class: `series series-${at}`, href: to({ job: report.job }) }, report.job),
    h("div", { class: "labels" }, h("bdi", { class: "name" }, report.name), labels(report)),
    report.owner,
    badge(report.state),
  ];
  return [
    h("div", { class: "heading" }, h("h1", {}, "Comparison")),
    table(["Job", "Name", "Owner", "State"], reports.map(row)),
    scores(reports),
    stages,
  ];
}

const distinct = (values) => [...new Set(values)];

function scores(reports) {
  const tests = distinct(reports.flatMap((report) => Object.keys(report.scores)));
  const rows = tests.flatMap((test) =>
    Object.entries(SCORES).map(([key, title], at) => {
      const values = reports.map((report) => report.scores[test]?.[key]);
      const decimals = decimalsFor(values.filter((value) => value !== undefined));
      const name = at === 0 && h("span", { class: "name" }, test);
      return [name, title, ...values.map((value) => value?.toFixed(decimals) ?? "–")];
    }),
  );
  const titles = ["Test set", "Score", ...reports.map((report) => `#${report.job}`)];
  const command = h("code", {}, `mmtctl compare ${reports.map((report) => report.job).join(" ")}`);
  const warning = (test) =>
    h(
      "p",
      { class: "callout queued" },
      `${test} is not the same in all these jobs. `,
      command,
      " scores the turns that they share.",
    );
  return section(
    "Scores",
    null,
    tests.filter((test) => differs(test, reports)).map(warning),
    rows.length ? table(titles, rows) : empty("No job has scores yet."),
  );
}

function differs(test, reports) {
  // The opposite direction's test is named as in test.de-en.
  const [corpus] = test.split(".");
  const contents = ({ files, data }) => [
    files?.[corpus]?.map((file) => file.sha256),
    data?.[`held-out:${corpus}`]?.turns,
  ];
  const scored = reports.filter((report) => test in report.scores);
  return distinct(scored.map((report) => JSON.stringify(contents(report)))).length > 1;
}

async function curves(name, jobs) {
  const tasks = jobs.map((job) => job.tasks.find((task) => task.stage === name && !task.group));
  const all = await Promise.all(tasks.map((task) => task?.curve && get(`curves/${task.curve}`)));
  const loss = (curve) => curve.points.map(({ first, last, values }) => [first, last, values[0]]);
  const validation = (metric) => (curve) =>
    curve.metric === metric ? curve.validations.map(({ step, value }) => [step, step, value]) : [];
  const kinds = [
    ["Weighted loss", loss],
    ...Object.entries(METRICS).map(([metric, title]) => [
      `Validation: ${title}`,
      validation(metric),
    ]),
  ];
  const charts = kinds.map(([title, read]) =>
    overlay(
      title,
      all.map((it) => (it ? read(it) : [])),
    ),
  );
  return section(
    name,
    null,
    charts.some(Boolean) ? h("div", { class: "charts" }, charts) : empty("No steps to show."),
  );
}
