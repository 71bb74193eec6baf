// The lists of jobs and of workers.

import {
  badge, bar, chip, count, counted, duration, empty, fraction, get, h, pager, table, to, toHere,
} from "./parts.js";

export async function jobsPage({ state = "", page = 1 }) {
  const { now_unix_ms, counts, pages, jobs } = await get("jobs", { state, page: page - 1 });
  const all = Object.values(counts).reduce((sum, some) => sum + some);
  const filters = [["", all], ...Object.entries(counts)].map(([word, number]) =>
    chip(to({ state: word }), word === state, word || "all", h("b", {}, count(number))),
  );
  const row = (job) => [
    h("a", { href: to({ job: job.job }) }, job.job),
    h("bdi", { class: "name" }, job.name),
    badge(job.state),
    job.task
      ? beside(job.steps > 0 && bar(job.step, job.steps), `${job.task} ${fraction(job)}`)
      : h("span", { class: "quiet reason" }, job.reason),
    job.priority || null,
    `${duration((now_unix_ms - job.submitted_unix_ms) / 1000)} ago`,
  ];
  return [
    h("div", { class: "heading" }, h("h1", {}, "Jobs"), h("div", { class: "chips" }, filters)),
    jobs.length
      ? table(["Job", "Name", "State", "Progress", "#Priority", "#Submitted"], jobs.map(row))
      : empty("No jobs here. Start one with ", h("code", {}, "mmtctl submit JOB.yaml"), "."),
    pages > 1 && pager(Number(page), pages, (page) => toHere({ page })),
  ];
}

export async function workersPage() {
  const workers = await get("workers");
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
