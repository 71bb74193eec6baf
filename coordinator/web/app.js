// Signing in, and keeping the page that the address names up to date.

import { jobsPage, workersPage } from "./cluster.js";
import { jobPage } from "./job.js";
import { SignedOut, h, place } from "./parts.js";

const REFRESH_MS = 2000;

const [main, nav, form, token, notice] = ["main", "nav", "#sign-in", "#token", "#notice"].map(
  (selector) => document.querySelector(selector),
);
let timer;
let latest = 0;
let shown;

async function refresh() {
  clearTimeout(timer);
  const own = ++latest;
  const here = place();
  const name = here.job ?? here.view ?? "jobs";
  const page = here.job ? jobPage : here.view === "workers" ? workersPage : jobsPage;
  const content = await page(here).catch((error) => error);
  if (own !== latest) return;

  const isOut = content instanceof SignedOut;
  [form.hidden, nav.hidden] = [!isOut, isOut];
  if (name !== shown || isOut) main.replaceChildren();
  if (isOut) return token.focus();
  shown = name;
  document.title = `${name} · mmt`;
  for (const link of nav.querySelectorAll("a")) {
    link.ariaCurrent = link.id === (here.view ?? "jobs");
  }
  const hasFailed = content instanceof Error;
  notice.textContent = hasFailed ? content.message : "";
  if (!hasFailed) patch(main, h("main", {}, content));
  if (!document.hidden) timer = setTimeout(refresh, REFRESH_MS);
}

/** Changes only what differs, so that focus, selection and scrolling outlast a refresh. */
function patch(old, fresh) {
  if (old.nodeName !== fresh.nodeName) return old.replaceWith(fresh);
  if (old instanceof Text) return old.data === fresh.data || (old.data = fresh.data);
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const [olds, news] = [[...old.childNodes], [...fresh.childNodes]];
  news.forEach((child, at) => (olds[at] ? patch(olds[at], child) : old.append(child)));
  olds.slice(news.length).forEach((child) => child.remove());
}

form.onsubmit = async (event) => {
  event.preventDefault();
  const headers = { Authorization: `Bearer ${token.value.trim()}` };
  const response = await fetch("session", { method: "POST", headers }).catch(() => null);
  form.reset();
  if (response?.ok) return refresh();
  notice.textContent = response ? "That is not the user token." : "Cannot send that token.";
};
document.querySelector("#sign-out").onclick = () =>
  fetch("session", { method: "DELETE" }).finally(refresh);
addEventListener("hashchange", refresh);
document.addEventListener("visibilitychange", refresh);
refresh();
