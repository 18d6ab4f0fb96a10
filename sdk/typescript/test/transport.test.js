// Retries, errors and bad arguments, against servers that misbehave on purpose.
import assert from "node:assert/strict";
import { test } from "node:test";
import * as workly from "workly";
import { listen, replacing } from "./support.js";

const { Workly, APIConnectionError, APIError, RawJSON } = workly;
const url = "http://127.0.0.1/hook";
const refusal = (status, code, headers) => () =>
  Response.json({ error: { code, message: "No." } }, { status, headers });
const fine = () => Response.json({ id: "task_1" });

/** A client that gets these replies in turn, and the last one for good. */
function scripted(replies, options) {
  const sent = [];
  const fetch = async (url, init) => replies[Math.min(sent.push({ url, ...init }), replies.length) - 1]();
  return { client: new Workly({ url: "http://127.0.0.1", fetch, ...options }), sent };
}

/** The seconds that `action` waits between tries. None of them really passes. */
async function waitsOf(action) {
  const [waits, { setTimeout }] = [[], globalThis];
  const TIMEOUT_MS = 30_000;
  function shortened(callback, ms, ...rest) {
    // Node's own `fetch` sets timers too.
    if (ms === TIMEOUT_MS || !new Error().stack.includes("dist/runtime.js"))
      return setTimeout(callback, ms, ...rest);
    waits.push(ms / 1000);
    return setTimeout(callback, 0);
  }
  await replacing(globalThis, "setTimeout", shortened, () => assert.rejects(action, workly.WorklyError));
  return waits;
}

test("each refusal has its class, code and message", async () => {
  for (const [status, code, name] of [
    [400, "invalid_request", "BadRequestError"],
    [401, "unauthorized", "AuthenticationError"],
    [403, "forbidden", "PermissionDeniedError"],
    [403, "quota_exceeded", "QuotaExceededError"],
    [404, "task_not_found", "NotFoundError"],
    [404, "workspace_not_found", "WorkspaceNotFoundError"],
    [409, "invalid_state", "ConflictError"],
    [409, "stale_attempt", "StaleAttemptError"],
    [413, "payload_too_large", "PayloadTooLargeError"],
    [429, "overloaded", "RateLimitError"],
    [500, "internal", "APIError"],
  ]) {
    const { client } = scripted([refusal(status, code, { "retry-after": "1.5" })], { maxRetries: 0 });
    const error = await client.tasks.get("task_1").catch((error) => error);
    assert.equal(error.constructor, workly[name]);
    assert.deepEqual(
      [error.name, error.status, error.code, error.message, error.retryAfterSeconds],
      [name, status, code, "No.", 1.5],
    );
  }
});

test("a reply that is not Workly's says so, and a redirect is not followed", async () => {
  const server = await listen((request, response) => {
    const status = Number(request.url.split("/").at(-1));
    response.writeHead(status, status === 307 ? { location: "/200" } : {}).end("<h1>Hello\n there</h1>");
  });
  const { tasks } = new Workly({ url: server.url });
  await assert.rejects(tasks.get("200"), {
    code: "unknown",
    message: /not Workly's: HTTP 200 <h1>Hello there/,
  });
  await assert.rejects(tasks.delete("200"), { code: "unknown" });
  await assert.rejects(tasks.get("404"), { name: "NotFoundError", code: "unknown" });
  await assert.rejects(tasks.get("307"), { code: "unknown", message: /redirects to \/200/ });
  server.close();
});

test("waits double up to 8 s, or are what Retry-After asks, within bounds", async () => {
  const waitsAfter = (reply, maxRetries) => waitsOf(() => scripted([reply], { maxRetries }).client.whoami());
  const waits = await waitsAfter(refusal(503, "unavailable"), 6);
  assert.equal(waits.length, 6);
  [0.5, 1, 2, 4, 8, 8].forEach((most, at) =>
    assert.ok(most / 2 <= waits[at] && waits[at] <= most, `${waits}`),
  );
  assert.deepEqual(await waitsAfter(refusal(429, "overloaded", { "retry-after": "3" })), [3, 3]);
  assert.deepEqual(await waitsAfter(refusal(429, "overloaded", { "retry-after": "900" }), 1), [60]);
  assert.deepEqual(await waitsAfter(refusal(503, "unavailable", { "retry-after": "900" }), 1), [8]);
  assert.deepEqual(await waitsAfter(refusal(500, "internal")), []);
});

test("an enqueue with no key is sent again only if it cannot have taken effect", async () => {
  const { client, sent } = scripted([refusal(429, "overloaded", { "retry-after": "0" }), fine]);
  assert.equal((await client.tasks.enqueue("q", { url })).id, "task_1");
  assert.equal(sent.length, 2);

  const dropping = await listen((request) => request.socket.destroy());
  const { tasks } = new Workly({ url: dropping.url });
  assert.equal((await waitsOf(() => tasks.enqueue("q", { url }))).length, 0);
  assert.equal((await waitsOf(() => tasks.enqueue("q", { url, idempotencyKey: "k" }))).length, 2);
  dropping.close();
  assert.equal((await waitsOf(() => tasks.enqueue("q", { url }))).length, 2);
});

test("the timeout covers a body that stalls", async () => {
  const stalling = await listen((_, response) => response.writeHead(200).write("{"));
  const client = new Workly({ url: stalling.url, timeout: 0.05, maxRetries: 0 });
  await assert.rejects(client.whoami(), { name: "APIConnectionError", message: /timed out/ });
  stalling.close();
});

test("the URL may have a path and credentials, which no error shows", async () => {
  const failing = () => Promise.reject(new Error("down"));
  const { client, sent } = scripted([failing], { url: "http://me:s%40cret@127.0.0.1/jobs/", maxRetries: 0 });
  await assert.rejects(client.whoami(), new APIConnectionError("No reply from http://127.0.0.1/jobs: down"));
  assert.equal(sent[0].url, "http://127.0.0.1/jobs/v1/whoami");
  assert.equal(sent[0].headers.get("authorization"), `Basic ${btoa("me:s@cret")}`);
  for (const options of ["http://127.0.0.1", { url: "127.0.0.1:1" }, { apiKey: "a\nb" }]) {
    assert.throws(() => new Workly(options), TypeError);
  }
});

test("a bad argument is refused before anything is sent", async () => {
  const { client, sent } = scripted([fine]);
  const { tasks, queues, groups } = client;
  const loop = {};
  loop.self = loop;
  for (const value of [
    NaN,
    1n,
    new Map([[1, 2]]),
    new Set(),
    Promise.resolve(),
    () => {},
    loop,
    new RawJSON("1"),
  ]) {
    await assert.rejects(tasks.enqueue("q", { url, payload: { value } }), TypeError);
  }
  await assert.rejects(tasks.enqueue("q", { url, runAt: new Date("never") }), /run_at: an invalid Date/);
  await assert.rejects(tasks.enqueue("q", { url, payload: 1, body: "1" }), /payload or body, not both/);
  await assert.rejects(tasks.enqueueMany("q", [{ url }, { url, payload: NaN }]), /tasks\[1\]/);
  await assert.rejects(groups.enqueue("q", [{ url, payload: NaN }]), /tasks\[0\]/);
  await assert.rejects(tasks.listPage({ labels: { "a:b": "c" } }), /colon/);
  await assert.rejects(tasks.get(undefined), TypeError);
  await assert.rejects(queues.delete(".."), APIError);
  await assert.rejects(queues.cancelTasks("q", { lane: undefined }), /filter lane is undefined/);
  await assert.rejects(tasks.erase({ labels: { shop: "a", customer: undefined } }), /filter customer/);
  assert.throws(() => new RawJSON('1, "url": "x"'), SyntaxError);
  assert.deepEqual(sent, []);
});

test("a field that a newer server adds is kept, with the keys within it", async () => {
  const { client } = scripted([() => Response.json({ new_field: { inner_key: 1 } })]);
  assert.deepEqual(await client.tasks.get("task_1"), { newField: { inner_key: 1 } });
});

test("a wait goes on through an outage, once the server has answered", async () => {
  const down = refusal(503, "unavailable");
  const task = (state) => () => Response.json({ id: "task_1", state });
  const tasksOf = (...replies) => scripted(replies, { maxRetries: 0 }).client.tasks;
  const forEver = { timeout: null, wait: null };

  const [ended, result] = await Promise.all([
    tasksOf(task("pending"), down, task("succeeded")).wait("task_1", forEver),
    tasksOf(refusal(409, "invalid_state"), down, task("pending"), down, () => Response.json(7)).result(
      "task_1",
      forEver,
    ),
    assert.rejects(tasksOf(down).wait("task_1", forEver), { code: "unavailable" }),
  ]);
  assert.deepEqual([ended.state, result.json()], ["succeeded", 7]);
});

test("an outage that outlasts a wait is its error", async (t) => {
  let nowMs = 0;
  t.mock.method(performance, "now", () => nowMs);
  function downForAMinute() {
    nowMs += 60_000;
    return refusal(503, "unavailable")();
  }
  const replies = [() => Response.json({ id: "task_1", state: "pending" }), downForAMinute];
  const { client } = scripted(replies, { maxRetries: 0 });

  await assert.rejects(client.tasks.wait("task_1", { timeout: 30 }), { code: "unavailable" });
});
