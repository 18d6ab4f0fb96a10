// The data on screen. A view says what it shows by calling `watch` as it draws; whatever the last frame
// watched is kept fresh, at a pace that spares the server, and nothing else is fetched.
import { fetchText, parseReply } from "./api.js";
import { redraw } from "./frame.js";
import { forgetPage, remember } from "./router.js";
import { withQuery } from "./urls.js";

// Time alone changes some figures, such as how many tasks are due, and no event says so.
const REFRESH_ANYWAY_MS = 30_000;
const RETRY_MS = 2000;
const KEEP_UNWATCHED_MS = 60_000;
// A slow or large reply is asked for less often.
const REST_PER_MS_TAKEN = 10;
const BYTES_PER_MS = 100;

const resources = new Map();
let watched = new Set();
let changedAt = 0;

class Resource {
  data = undefined;
  error = null;
  wantedSince = performance.now();
  askedAt = null;
  cost = 0;
  loading = false;
  outdated = false;

  constructor(url) {
    this.url = url;
  }

  isDue(now) {
    const { every, delay, held } = this.options;
    if (this.loading) return false;
    if (this.askedAt === null) return now - this.wantedSince >= delay;
    if (this.outdated) return true;
    if (this.error?.status === 400 || held()) return false;
    const mayDiffer = this.error || changedAt >= this.askedAt;
    return now - this.askedAt >= Math.max(every, this.cost, mayDiffer ? 0 : REFRESH_ANYWAY_MS);
  }

  async load() {
    const routine = this.data !== undefined && !this.outdated;
    Object.assign(this, { loading: true, outdated: false, askedAt: performance.now() });
    try {
      const { text } = await fetchText("GET", this.url);
      const taken = performance.now() - this.askedAt;
      this.cost = Math.min(
        Math.max(taken * REST_PER_MS_TAKEN, text.length / BYTES_PER_MS),
        REFRESH_ANYWAY_MS,
      );
      if (routine && this.options.held()) noteChange();
      else if (text !== this.text) Object.assign(this, { text, data: this.options.parse(text) });
      this.error = null;
    } catch (error) {
      Object.assign(this, { error, cost: 0 });
      if (error.status === 404) this.text = this.data = undefined;
    }
    this.loading = false;
    redraw();
  }
}

/**
 * `{ data, error, pending }` for a GET. While a new query loads, `data` is that of the one before and
 * `pending` is true, so the page does not jump.
 *
 * `every` is the least time between two requests. `delay` puts off the first, for a query that is still
 * being typed. While `held()` is true the data stands still. `parse` makes the data from the text.
 */
export function watch(path, query = {}, { every = 2000, delay = 0, held = () => false, parse = parseReply } = {}) {
  const url = withQuery(path, query);
  if (!resources.has(url)) {
    resources.set(url, new Resource(url));
    if (delay) setTimeout(redraw, delay);
  }
  const resource = resources.get(url);
  Object.assign(resource, { options: { every, delay, held, parse }, watchedAt: performance.now() });
  watched.add(resource);

  const last = remember(`last reply of ${path} ${every}`, () => ({}));
  const pending = resource.data === undefined && !resource.error;
  if (!pending) last.data = resource.data;
  return { data: last.data, error: resource.error, pending };
}

/**
 * Like `watch`, but asked for once and never taken from an earlier visit: for what a form starts from, or
 * what is signed. A new `occasion` asks again, and so does a failure that may pass, such as a restart.
 */
export function watchOnce(path, occasion = "", parse = parseReply) {
  const reply = remember(`one reply of ${path} ${occasion}`, () => ({ askAt: 0 }));
  if (performance.now() >= reply.askAt) {
    reply.askAt = Infinity;
    fetchText("GET", path)
      .then(({ text }) => parse(text))
      .then(
        (data) => Object.assign(reply, { data, error: null }),
        (error) =>
          Object.assign(reply, { error, askAt: mayPass(error) ? performance.now() + RETRY_MS : Infinity }),
      )
      .then(redraw);
  }
  return reply;
}

const mayPass = ({ status }) => !status || status === 429 || status >= 500;

/** Draws a frame, then fetches what it lacks. */
export function collect(draw) {
  watched = new Set();
  draw();
  const now = performance.now();
  for (const resource of resources.values()) {
    if (watched.has(resource)) {
      if (!document.hidden && resource.isDue(now)) resource.load();
    } else if (resource.outdated || !resource.data || now - resource.watchedAt > KEEP_UNWATCHED_MS) {
      resources.delete(resource.url);
    }
  }
}

/** Whether this frame still waits for the first reply to something. */
export function isLoading() {
  return [...watched].some(({ data, error }) => data === undefined && !error);
}

/** Why something that this frame shows could not be refreshed, if the server gave a reason. */
export function refreshError() {
  return [...watched].find(({ data, error }) => data && error?.status)?.error;
}

/** Something changed on the server: refresh at the usual pace. */
export function noteChange() {
  changedAt = performance.now();
}

/** The user changed something, or the connection is back: refresh at once. */
export function refreshNow() {
  for (const resource of resources.values()) resource.outdated = true;
  redraw();
}

/** What one key was shown must not show for the next. */
export function forgetAll() {
  resources.clear();
  forgetPage();
}
