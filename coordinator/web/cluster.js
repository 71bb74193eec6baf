// The lists of jobs and of workers.

import { MAX_COMPARED } from "./compare.js";
import {
  badge,
  bar,
  chip,
  count,
  counted,
  duration,
  empty,
  fraction,
  get,
  h,
  labels,
  pager,
  table,
  to,
  toHere,
} from "./parts.js";

export async function jobsPage({ state = "", filter = "", page = 1, picked = "" }) {
  const { now_unix_ms, counts, pages, jobs } = await get("jobs", { state, filter, page: page - 1 });
  const all = Object.values(counts).reduce((sum, some) => sum + some);
  const states = [["", all], ...Object.entries(counts)].map(([word, number]) =>
    chip(
      toHere({ state: word, page: 1 }),
      word === state,
      word || "all",
      h("b", {}, count(number)),
    ),
  );
  const chosen = picked.split(",").filter(Boolean);
  const row = (job) => [
    h("a", { href: to({ job: job.job }) }, job.job),
    h("div", { class: "labels" }, h("bdi", { class: "name" }, job.name), labels(job)),
    h("bdi", {}, job.owner),
    job.languages.join(", "),
    [badge(job.state), h("div", {}, progress(job))],
    job.bleu?.toFixed(2),
    job.priority || null,
    `${duration((now_unix_ms - job.submitted_unix_ms) / 1000)} ago`,
    picker(job.job, chosen),
  ];
  const titles = [
    "Job",
    "Name",
    "Owner",
    "Languages",
    "State",
    "#BLEU",
    "#Priority",
    "#Submitted",
    "Compare",
  ];
  const hint = "Filter, as in owner:NAME tag:live desk";
  const search = h("input", {
    id: "filter",
    type: "search",
    value: filter,
    placeholder: hint,
    "aria-label": hint,
  });
  const comparison = to({ view: "compare", jobs: chosen.join(",") });
  return [
    h("div", { class: "heading" }, h("h1", {}, "Jobs"), h("div", { class: "chips" }, states)),
    h(
      "form",
      { class: "heading" },
      search,
      chosen.length > 1 &&
        h("a", { id: "compare", href: comparison }, `Compare ${chosen.length} jobs`),
    ),
    jobs.length ? table(titles, jobs.map(row)) : noJobs(all),
    pages > 1 && pager(Number(page), pages, (page) => toHere({ page })),
  ];
}

const progress = (job) =>
  job.task
    ? beside(job.steps > 0 && bar(job.step, job.steps), `${job.task} ${fraction(job)}`)
    : h("span", { class: "quiet reason" }, job.reason);

function picker(id, chosen) {
  const isChosen = chosen.includes(id);
  const next = isChosen ? chosen.filter((other) => other !== id) : [...chosen, id];
  const href = next.length <= MAX_COMPARED && toHere({ picked: next.join(",") });
  return h(
    "a",
    { class: "chip pick", href, "aria-current": isChosen },
    isChosen ? "Picked" : "Pick",
  );
}

const noJobs = (all) =>
  all
    ? empty(`None of the ${counted(all, "job")} matches. `, h("a", { href: "#" }, "Show all."))
    : empty("No jobs yet. Start one with ", h("code", {}, "mmtctl submit JOB.yaml"), ".");

export async function workersPage() {
  const [workers, lost] = await Promise.all([get("workers"), get("workers/lost")]);
  const devices = workers.flatMap((worker) => worker.devices);
  const busy = devices.filter((device) => device.task).length;
  const rows = workers.flatMap((worker) =>
    worker.devices.map((device, at) => [
      at === 0 && h("span", { class: "name" }, worker.name),
      at === 0 && [badge(worker.state), h("div", { class: "quiet reason" }, worker.reason)],
      ...deviceCells(device),
    ]),
  );
  const summary = `${count(busy)} of ${counted(devices.length, "device")} in use`;
  return [
    h("div", { class: "heading" }, h("h1", {}, "Workers"), h("span", { class: "quiet" }, summary)),
    lost.map(({ name, seconds_ago }) =>
      h("p", { class: "callout failed" }, `Worker ${name} was lost ${duration(seconds_ago)} ago.`),
    ),
    workers.length
      ? table(["Worker", "State", "Device", "Model", "Task", "Busy", "Memory"], rows)
      : empty("No worker is attached. Start one with ", h("code", {}, "mmt-worker"), "."),
  ];
}

function deviceCells(device) {
  const { utilization_percent: percent, memory_used_bytes: used, memory_total_bytes: all } = device;
  const [job, task] = device.task.split("/");
  const gib = (bytes) => (bytes / 2 ** 30).toFixed(1);
  return [
    device.name,
    device.model,
    h("a", task ? { href: to({ job }) } : { class: "quiet" }, device.task || "free"),
    percent !== null && beside(bar(percent, 100), `${percent}%`),
    used !== null && all !== null && beside(bar(used, all), `${gib(used)} of ${gib(all)} GiB`),
  ];
}

const beside = (...parts) => h("div", { class: "beside" }, parts);
