// The turns of a test set, with the least confident or the worst translations first.

import { chip, empty, getResult, h, pager, section, table, toHere } from "./parts.js";

const ORDERS = { confidence: "Least confident", chrf: "Lowest chrF" };

export async function turns(job, tests, here) {
  const test = tests.find((test) => test.label === here.test) ?? tests[0];
  const { stage, corpus, label } = test;
  const sort = here.sort === "chrf" && "chrf" in test ? "chrf" : "confidence";
  const page = Number(here.turns ?? 1);
  const found = await getResult(job, "turns", { stage, corpus, sort, page: page - 1 });
  const title = `Turns to check in ${label}`;
  if (found instanceof Error) return section(title, null, empty(found.message));

  const orders = Object.entries(ORDERS).map(([order, text]) =>
    chip(toHere({ sort: order, turns: 1 }), order === sort, text),
  );
  const pages = pager(page, found.pages, (turns) => toHere({ turns }));
  const titles = ["Turn", "Source", "Model", "Reference", "#chrF", "#Confidence"];
  return section(
    title,
    h("div", { class: "chips" }, "chrf" in test && orders, pages),
    h("div", { class: "turns" }, table(titles, found.turns.map(row))),
  );
}

function row({ dialogue, turn, source, output, reference, chrf, confidence }) {
  const texts = [source, output, reference].map((text) => text !== "" && h("bdi", {}, text));
  const place = h("span", { class: "quiet" }, h("bdi", {}, dialogue), `, turn ${turn}`);
  return [place, ...texts, chrf?.toFixed(1), confidence.toFixed(2)];
}
