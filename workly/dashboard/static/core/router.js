// The URL holds all that a view shows: which page, its filters and its place in a list.
import { redraw } from "./frame.js";
import { BASE, withQuery } from "./urls.js";

export const route = { path: "", query: {} };
let kept = new Map();
let draw;

/** State that lasts until the user leaves the page, such as a form's values. */
export function remember(name, make) {
  if (!kept.has(name)) kept.set(name, make());
  return kept.get(name);
}

export function forgetPage() {
  kept = new Map();
}

export function navigate(target) {
  const from = route.path;
  if (BASE + target !== location.pathname + location.search + location.hash) {
    history.pushState(null, "", BASE + target);
  }
  readLocation();
  draw();
  if (route.path !== from) {
    scrollTo(0, 0);
    document.querySelector("main")?.focus({ preventScroll: true });
  }
  document.getElementById(location.hash.slice(1))?.scrollIntoView();
}

/** This page with other parameters. Unless a cursor is among them, the list starts over. */
export function here(changes) {
  return withQuery(route.path, { ...route.query, cursor: null, ...changes });
}

/** Changes parameters without adding to the history, as suits text that is being typed. */
export function replaceQuery(changes) {
  history.replaceState(null, "", BASE + here(changes));
  readLocation();
  redraw();
}

/** A parameter's value if it is one of the choices, which guards against a mistyped URL. */
export function choice(name, choices, fallback = "") {
  return choices.includes(route.query[name]) ? route.query[name] : fallback;
}

export function startRouter(drawNow) {
  draw = drawNow;
  if (!`${location.pathname}/`.startsWith(`${BASE}/`)) {
    // The server was reached directly, not through its proxy. It answers under the base path too.
    history.replaceState(null, "", BASE + location.pathname + location.search);
  }
  readLocation();
  addEventListener("popstate", () => {
    readLocation();
    draw(); // At once, so that the browser has a page on which to restore the scroll position.
  });
  addEventListener("click", followLink);
}

function readLocation() {
  const path = location.pathname.slice(BASE.length).replace(/\/+$/, "") || "/";
  if (path !== route.path) forgetPage();
  Object.assign(route, { path, query: Object.fromEntries(new URLSearchParams(location.search)) });
}

function followLink(event) {
  const link = event.target.closest("a[href]");
  if (!link || event.button || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  navigate(link.getAttribute("href").slice(BASE.length));
}
