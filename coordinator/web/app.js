// Keeping the page that the address names up to date.

import { jobsPage, workersPage } from "./cluster.js";
import { comparePage } from "./compare.js";
import { jobPage } from "./job.js";
import { SILENT, SignedOut, forgetResults, h, place, toHere } from "./parts.js";
import { beginSignOut, finishSignOut, isSigningOut, signIn } from "./session.js";

const REFRESH_MS = 2000;
// A frozen coordinator closes no connection, so nothing but its silence shows it.
const NOTABLE_SILENCE_MS = 3000;
const STILL_SIGNED_IN =
  "You are not signed out yet, as the coordinator does not answer. Trying again.";
const VIEWS = new Map([
  ["workers", workersPage],
  ["compare", comparePage],
]);

const [main, nav, form, token, notice] = ["main", "nav", "#sign-in", "#token", "#notice"].map(
  (selector) => document.querySelector(selector),
);
let timer;
let latest = 0;
let shown = {};
/** The id of an element to scroll to, once the page has changed. */
let toReveal;

async function refresh() {
  clearTimeout(timer);
  const own = ++latest;
  const here = place();
  const page = here.job ? jobPage : (VIEWS.get(here.view) ?? jobsPage);
  const silence = setTimeout(() => own === latest && warn(SILENT), NOTABLE_SILENCE_MS);
  const content = await finishSignOut()
    .then(() => page(here))
    .catch((error) => error);
  clearTimeout(silence);
  if (own !== latest) return;

  const isOut = content instanceof SignedOut;
  [form.hidden, nav.hidden, notice.textContent] = [!isOut, isOut || isSigningOut(), ""];
  if (isOut || nameOf(here) !== nameOf(shown)) main.replaceChildren();
  if (isOut) {
    forgetResults();
    return token.focus();
  }
  document.title = `${nameOf(here)} · mmt`;
  for (const link of nav.querySelectorAll("a")) {
    link.ariaCurrent = link.id === (here.view ?? "jobs");
  }
  if (content instanceof Error) warn(content.message);
  else show(content, here);
  if (!document.hidden) timer = setTimeout(refresh, REFRESH_MS);
}

const nameOf = (here) => here.job ?? here.view ?? "jobs";

/** What is still on the page is then out of date, and looks it. */
function warn(problem) {
  notice.textContent = isSigningOut() ? STILL_SIGNED_IN : problem;
  main.classList.add("stale");
}

function show(content, here) {
  patch(main, h("main", {}, content));
  if (nameOf(here) !== nameOf(shown) || here.page !== shown.page) scrollTo(0, 0);
  const filter = main.querySelector("#filter");
  if (filter && here.filter !== shown.filter) filter.value = here.filter ?? "";
  if (toReveal) document.getElementById(toReveal)?.scrollIntoView();
  [shown, toReveal] = [here, undefined];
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
  const problem = await signIn(token.value);
  form.reset();
  if (problem) notice.textContent = problem;
  else refresh();
};
document.querySelector("#sign-out").onclick = () => {
  beginSignOut();
  forgetResults();
  main.replaceChildren();
  refresh();
};
main.onsubmit = (event) => {
  event.preventDefault();
  location.hash = toHere({ filter: main.querySelector("#filter").value, page: 1 });
};
main.onclick = ({ target }) => {
  toReveal = target.closest("[data-reveals]")?.dataset.reveals;
  // The link may be the one that is followed already, which changes no address.
  if (toReveal) setTimeout(refresh);
};
addEventListener("hashchange", refresh);
document.addEventListener("visibilitychange", refresh);
refresh();
