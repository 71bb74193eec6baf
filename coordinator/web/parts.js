// What every page is made of. A string always becomes text, and never markup.

/** A child may be a node, a string, a list of children, or false or null for nothing. */
export const h = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (isPresent(value)) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(isPresent));
  return element;
}

const isPresent = (value) => value !== false && value != null;

export class SignedOut extends Error {}

export const SILENT = "The coordinator does not answer. Trying again.";
const PATIENCE_MS = 60_000;
const MAX_KEPT_RESULTS = 20;

/** An answer that says the same however often it is asked for. */
class Refusal extends Error {}

export async function get(path, query = {}) {
  const silent = () => Promise.reject(new Error(SILENT));
  const options = { signal: AbortSignal.timeout(PATIENCE_MS) };
  const response = await fetch(`api/${path}?${new URLSearchParams(query)}`, options).catch(silent);
  if (response.status === 401) throw new SignedOut();
  const text = await response.text().catch(silent);
  if (response.ok) return JSON.parse(text);
  throw response.status < 500 ? new Refusal(text) : new Error(text);
}

const results = new Map();
export const forgetResults = () => results.clear();

/** Gives a part of a job's translations, or an error. They never change, so it asks only once. */
export async function getResult({ report, submitted_unix_ms }, part, query) {
  // Every cluster has a job-1.
  const key = JSON.stringify([report.job, submitted_unix_ms, part, query]);
  const found =
    results.get(key) ?? (await get(`jobs/${report.job}/${part}`, query).catch((it) => it));
  if (results.size >= MAX_KEPT_RESULTS) results.clear();
  if (found instanceof Refusal || !(found instanceof Error)) results.set(key, found);
  return found;
}

// All that the user has chosen is in the address, so that any view can be linked to.
export const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
export const to = (choices) => `#${new URLSearchParams(choices)}`;
export const toHere = (changes) => to({ ...place(), ...changes });

export const count = (value) => Math.round(value).toLocaleString("en");
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const fraction = ({ step, steps }) => (steps ? `${count(step)} / ${count(steps)}` : "");
export const METRICS = { bleu: "BLEU", perplexity: "Perplexity" };

/** The fewest decimals, from two on, at which values that differ look different. */
export function decimalsFor(values) {
  const distinct = (decimals) => new Set(values.map((value) => value.toFixed(decimals))).size;
  return [2, 3, 4, 5].find((decimals) => distinct(decimals) === new Set(values).size) ?? 6;
}

/** Its two largest units. */
export function duration(seconds) {
  const whole = Math.max(0, Math.floor(seconds));
  const parts = [
    [86400, Infinity, "d"],
    [3600, 24, "h"],
    [60, 60, "m"],
    [1, 60, "s"],
  ]
    .filter(([size]) => whole >= size || size === 1)
    .map(([size, most, unit]) => `${Math.floor(whole / size) % most}${unit}`);
  return parts.slice(0, 2).join(" ");
}

export const badge = (state) => h("span", { class: `badge ${state}` }, state);
export const empty = (...text) => h("p", { class: "card empty" }, text);
export const bar = (value, max) => h("progress", { value, max });

export const section = (title, tools, ...content) =>
  h("section", {}, h("div", { class: "heading" }, h("h2", {}, title), tools), content);

/** A title that starts with "#" heads numbers. A column that no row fills is left out. */
export function table(titles, rows) {
  const columns = [...titles.keys()].filter((at) => rows.some((row) => isPresent(row[at])));
  const names = titles.map((title) => title.replace(/^#/, ""));
  // On a phone, each cell stands on its own line after its title.
  const kind = (at) => ({ class: titles[at].startsWith("#") && "number", "data-title": names[at] });
  const line = (tag, cells) =>
    h(
      "tr",
      {},
      columns.map((at) => h(tag, kind(at), cells[at])),
    );
  const head = h("thead", {}, line("th", names));
  const body = h(
    "tbody",
    {},
    rows.map((row) => line("td", row)),
  );
  return h("div", { class: "card wide" }, h("table", {}, head, body));
}

/** Links to the places before and after `at`, of those from 1 to `last`. */
export function pager(at, last, link) {
  const step = (target, text) =>
    h("a", { class: "chip", href: target >= 1 && target <= last && link(target) }, text);
  const label = h("span", { class: "quiet" }, `${count(at)} of ${count(last)}`);
  return h("div", { class: "chips" }, step(at - 1, "Previous"), label, step(at + 1, "Next"));
}

export const chip = (href, isCurrent, ...text) =>
  h("a", { class: "chip", href, "aria-current": isCurrent }, text);

/** A job's tags, `--set` values and note. */
export const labels = ({ tags = [], set = [], note }) =>
  [
    tags.map((tag) => h("a", { class: "tag", href: to({ filter: `tag:${tag}` }) }, tag)),
    set.map((value) => h("code", { class: "set" }, value)),
    note && h("bdi", { class: "quiet note" }, note),
  ]
    .flat()
    .filter(Boolean);
