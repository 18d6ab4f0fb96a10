// Functions on a real server, served by Node's `http` in this process.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { App, Fail, Snooze, TaskFailed, Workly } from "workly";
import { z } from "zod";
import { collect, eventually, gate, listen } from "./support.js";

const { QUEUE: queue, NAME: name } = process.env;
const client = new Workly();
const { tasks } = client;
const server = await listen((request, response) => app.node(request, response));
const app = new App({ url: `${server.url}/workly`, name });
after(server.close);
console.error = () => {}; // Many functions here throw on purpose.

let count = 0;
const define = (run, options) => app.task(`function-${++count}`, { queue, ...options }, run);
const outcomes = async ({ id }) => (await tasks.attempts(id)).map((attempt) => attempt.outcome);
const saved = async ({ id }) => (await tasks.checkpoints(id)).checkpoints.map((each) => each.name);
const suspended = ({ id }, times = 1) =>
  eventually(
    () => tasks.get(id),
    (task) => task.state === "pending" && task.attemptCount === times,
  );

test("a call carries its input and its result, whole", async () => {
  const echo = define((input, { taskId, attempt }) => ({ input, taskId, attempt, at: new Date(0) }));
  const input = { snake_key: "é".repeat(100_000) };
  const handle = await echo.enqueue(input, { labels: { shop: "a" } });
  assert.deepEqual(await handle.result(), { input, taskId: handle.id, attempt: 1, at: new Date(0).toJSON() });
  const { labels, payload } = await tasks.get(handle.id);
  assert.deepEqual(labels, { shop: "a", function: echo.name });
  assert.deepEqual(payload, { workly: 1, app: name, function: echo.name, input });
  assert.equal(await (await define(() => {}).enqueue()).result(), null);
});

test("input that cannot be sent, or does not fit, is refused at the enqueue", async () => {
  await assert.rejects(define(() => {}).enqueue({ when: new Date() }), /a Date at "when"/);
  await assert.rejects(define(() => {}).enqueue(["a", undefined]), /undefined at "1"/);
  class Money {
    #cents = 5;
    get cents() {
      return this.#cents;
    }
  }
  await assert.rejects(define(() => {}).enqueue({ price: new Money() }), /a Money that has only getters/);
  class Euros extends Money {}
  await assert.rejects(define(() => {}).enqueue({ price: new Euros() }), /a Euros that has only getters/);
  const year = define(({ when }) => when.getUTCFullYear(), { input: z.object({ when: z.coerce.date() }) });
  await assert.rejects(year.enqueue({ when: "soon" }), /input\.when/);
  assert.equal(await (await year.enqueue({ when: new Date(0) })).result(), 1970);
});

test("keys belong to one function, and find its call", async () => {
  const [first, second] = [define(() => {}, { delay: 600 }), define(() => {}, { delaySeconds: 600 })];
  for (const idempotencyKey of ["7", "long".repeat(100)]) {
    const handle = await first.using({ idempotencyKey }).enqueue();
    assert.equal((await first.enqueue(undefined, { idempotencyKey })).id, handle.id);
    assert.equal((await first.find(idempotencyKey)).id, handle.id);
    assert.equal((await first.using({ queue: "another" }).find(idempotencyKey)).id, handle.id);
    assert.equal(await second.find(idempotencyKey), null);
    assert.notEqual((await second.using({ idempotencyKey }).enqueue()).id, handle.id);
  }
  const debounced = await Promise.all(
    [first, second].map((each) => each.using({ debounceKey: "k" }).enqueue()),
  );
  assert.notEqual(debounced[0].id, debounced[1].id);
  await assert.rejects(debounced[0].result({ timeout: 0 }), { name: "WaitTimeoutError" });
  await debounced[0].cancel();
  await assert.rejects(debounced[0].result(), { name: "TaskFailed", message: /was cancelled/ });
  assert.equal(await (await first.using({ runAt: new Date(0) }).enqueue()).result(), null);
});

test("a thrown object is stored by its own text, and never by its contents", async () => {
  const declined = { token: "hush", toString: () => "card declined" };
  const handle = await define(() => Promise.reject(declined), { maxAttempts: 1 }).enqueue();
  await assert.rejects(handle.result(), TaskFailed);
  const [{ responseBody }] = await tasks.attempts(handle.id);
  assert.match(responseBody, /card declined/);
  assert.doesNotMatch(responseBody, /hush/);
});

test("a detached function whose result is refused does not run again", async () => {
  const deep = JSON.parse("[".repeat(600) + "]".repeat(600));
  const handle = await define(() => deep, { detached: true }).enqueue();
  await assert.rejects(handle.result(), TaskFailed);
  assert.equal((await tasks.get(handle.id)).attemptCount, 1);
});

for (const detached of [false, true]) {
  const kind = detached ? "a detached function" : "a function";

  test(`${kind} may throw anything`, async () => {
    const errors = [Object.create(null), Object.assign(new Fail("never"), { name: 404 })];
    const run = (_, { attempt }) => Promise.reject(errors[attempt - 1]);
    const handle = await define(run, { detached, maxAttempts: 3 }).enqueue();
    await assert.rejects(handle.result(), TaskFailed);
    const attempts = await tasks.attempts(handle.id);
    assert.deepEqual(
      attempts.map(({ error }) => error),
      ["Error", "Fail"],
    );
  });

  test(`${kind} runs no step whose name could not be saved`, async () => {
    let runs = 0;
    const handle = await define((_, ctx) => ctx.step("😀".slice(0, 1), () => ++runs), { detached }).enqueue();
    await assert.rejects(handle.result(), TaskFailed);
    assert.equal(runs, 0);
  });

  test(`${kind} is retried when it throws, but not after Fail, and Snooze spends no attempt`, async () => {
    class OutOfStock extends Error {}
    const errors = [new Snooze(0), new Snooze(0), new OutOfStock("none"), new Fail("never")];
    const run = (_, { attempt }) => Promise.reject(errors[attempt - 1]);
    const handle = await define(run, { detached, maxAttempts: 3 }).enqueue();
    await assert.rejects(
      handle.result(),
      (error) => error instanceof TaskFailed && /Fail/.test(error.message),
    );
    const attempts = await tasks.attempts(handle.id);
    assert.deepEqual(
      attempts.map((each) => each.error ?? each.outcome),
      ["suspended", "suspended", "OutOfStock", "Fail"],
    );
  });

  test(`${kind} has a result of up to 1 MiB, and fails at once on one that cannot be kept`, async () => {
    const large = define((size) => (size ? "x".repeat(size) : new Map()), { detached });
    assert.equal((await (await large.enqueue(2 ** 20 - 2)).result()).length, 2 ** 20 - 2);
    for (const handle of [await large.enqueue(2 ** 20), await large.enqueue(0)]) {
      await assert.rejects(handle.result(), TaskFailed);
      assert.deepEqual(await outcomes(handle), ["http_error"]);
    }
  });

  test(`${kind} runs each step once across a sleep and a wait, which no catch can stop`, async () => {
    const ran = [];
    const run = async (_, ctx) => {
      const first = await ctx.step("mail", () => (ran.push("first"), new Date(0)));
      assert.equal(first, "1970-01-01T00:00:00.000Z");
      try {
        await ctx.sleep("pause", 3 * 365 * 86_400 * (ctx.attempt === 1));
      } catch {
        ran.push("caught");
      }
    };
    const sleeper = await define(run, { detached }).enqueue();
    await suspended(sleeper);
    await tasks.retry(sleeper.id); // Woken too soon, it goes back to sleep.
    assert.ok((await suspended(sleeper, 2)).runAt > Date.now() + 364 * 86_400_000);
    assert.deepEqual([ran, await saved(sleeper)], [["first"], ["mail", "sleep:pause"]]);

    const waiter = await define(
      async (_, ctx) => {
        await ctx.sleep("short", 0.05);
        return [await ctx.waitFor("vérifié/1"), await ctx.waitFor("bare", { timeout: 600 })];
      },
      { detached },
    ).enqueue();
    await waiter.signal("bare");
    await eventually(async () => (await tasks.get(waiter.id)).waitingFor);
    await waiter.signal("vérifié/1", { by_whom: false });
    assert.deepEqual(await waiter.result(), [{ by_whom: false }, true]);
  });

  test(`${kind} stops once it is cancelled, whatever it catches`, async () => {
    const [cancelled, later] = [gate(), []];
    let abortSignal;
    const run = async (_, ctx) => {
      abortSignal = ctx.abortSignal;
      await ctx.progress(0.5, { message: "half" });
      await cancelled.opened;
      await ctx.step("next", () => ctx.progress(0.6)).catch(() => later.push("caught"));
      later.push("went on");
    };
    const handle = await define(run, { detached }).enqueue();
    const task = await eventually(
      () => tasks.get(handle.id),
      (task) => task.progress,
    );
    assert.deepEqual([task.state, task.progress, task.progressMessage], ["running", 0.5, "half"]);
    await handle.cancel();
    cancelled.open();
    await eventually(() => abortSignal.aborted);
    assert.deepEqual(later, []);
  });
}

test("a wait that has timed out stays so when its signal comes late", async () => {
  const handle = await define(async (_, ctx) => {
    const answer = await ctx.waitFor("late", { timeout: 0.05 });
    await ctx.waitFor("go");
    return answer;
  }).enqueue();
  await eventually(async () => (await tasks.get(handle.id)).waitingFor === "signal/go");
  await handle.signal("late", "here");
  await handle.signal("go");
  assert.equal(await handle.result(), null);
});

test("a signal that comes after the timeout is too late, however late the task wakes", async () => {
  const options = { queue: `${queue}-late` };
  const run = async (_, ctx) => {
    await ctx.step("pause", () => client.queues.pause(options.queue).then(() => null));
    return ctx.waitFor("decision", { timeout: 1 });
  };
  const handle = await define(run, options).enqueue();
  const { runAt } = await eventually(
    () => tasks.get(handle.id),
    (task) => task.attemptCount === 1 && task.state !== "running",
  );
  await eventually(async () => Date.now() > runAt.getTime() + 20);
  // On a slow machine the wait may time out within its first attempt.
  await handle.signal("decision", "approved").catch((error) => assert.equal(error.status, 409));
  await client.queues.resume(options.queue);
  assert.equal(await handle.result(), null);
  await client.queues.delete(options.queue);
});

test("steps beside a suspension or a failure are saved first, and repeated names get a counter", async () => {
  const [ran, timeoutSaved] = [[], gate()];
  const handle = await define(async (_, ctx) => {
    const slow = (value) => ctx.step("slow", () => timeoutSaved.opened.then(() => (ran.push(value), value)));
    const values = await Promise.all([slow("a"), slow("b"), ctx.waitFor("go", { timeout: 600 })]);
    await Promise.all([slow("c"), ctx.attempt === 2 && Promise.reject(new Error())]);
    return values;
  }).enqueue();
  await eventually(async () => (await saved(handle)).length);
  timeoutSaved.open();
  await suspended(handle);
  await handle.signal("go", 0);
  assert.deepEqual(await handle.result(), ["a", "b", 0]);
  assert.deepEqual(ran, ["a", "b", "c"]);
  assert.deepEqual((await saved(handle)).sort(), ["slow", "slow#2", "slow#3", "timeout:go", "wait:go"]);
});

test("a step inside another leaves its name to later steps", async () => {
  const mailed = [];
  const mail = (ctx, to) => ctx.step("mail", () => (mailed.push(to), to));
  const handle = await define(async (_, ctx) => {
    await ctx.step("signup", () => mail(ctx, "first"));
    await ctx.waitFor("go");
    return mail(ctx, "second");
  }).enqueue();
  await suspended(handle);
  await handle.signal("go");
  assert.deepEqual([await handle.result(), mailed], ["second", ["first", "second"]]);
  assert.ok((await saved(handle)).includes("signup>mail"));
});

test("a progress message that Workly would refuse is mended", async () => {
  const report = define(async (_, ctx) => {
    const shown = [];
    for (const message of ["a" + "é".repeat(2048), "Done 😀".slice(0, 6), "a\0b"]) {
      await ctx.progress(0.5, { message });
      shown.push((await tasks.get(ctx.taskId)).progressMessage);
    }
    return shown;
  });
  const shown = await (await report.enqueue()).result();
  assert.deepEqual(shown, ["a" + "é".repeat(2047), "Done \ufffd", "a\\x00b"]);
});

test("a sleep inside a step, or a name that cannot be saved, fails the task at once", async () => {
  const nested = (_, ctx) => ctx.step("outer", () => Promise.resolve().then(() => ctx.sleep("inner", 9)));
  for (const [run, why] of [
    [nested, /inside a step/],
    [(_, ctx) => ctx.step("..", () => 1), /A name must/],
  ]) {
    const handle = await define(run).enqueue();
    await assert.rejects(handle.result(), TaskFailed);
    const [only, ...others] = await tasks.attempts(handle.id);
    assert.deepEqual([why.test(only.responseBody), others], [true, []]);
  }
});

test("map gives results in order, and a replay of the failed item and its parent mends it", async () => {
  const [ran, broken] = [[], new Set([2])];
  const square = define((number) => {
    if (broken.delete(number)) throw new Fail();
    ran.push(number);
    return number ? number * number : undefined;
  });
  const run = async (items, ctx) => [await ctx.map("all", square, items), await ctx.map("all", square, [])];
  const handle = await define(run, { maxAttempts: 1 }).enqueue([3, 2, 0, 1]);
  await assert.rejects(handle.result(), /TaskFailed/);
  const [failed] = await collect(tasks.list({ queue, state: "failed", labels: { function: square.name } }));
  await tasks.wait((await tasks.retry(failed.id)).id);
  await tasks.retry(handle.id, { ifState: "failed" });
  assert.deepEqual(await handle.result(), [[9, 4, null, 1], []]);
  assert.deepEqual(ran.sort(), [0, 1, 2, 3]);
});

test("map throws if its tasks have gone with their queue", async () => {
  const other = `${queue}-mapped`;
  const child = define((number) => number, { queue: other, delaySeconds: 600 });
  const handle = await define((items, ctx) => ctx.map("all", child, items), { maxAttempts: 1 }).enqueue([
    1, 2,
  ]);
  await suspended(handle);
  await client.queues.delete(other);
  await assert.rejects(handle.result(), /TaskFailed/);
});

test("a function that is called directly just runs", async () => {
  const double = define((number) => number * 2);
  assert.deepEqual(await define((items, ctx) => ctx.map("all", double, items))([1, 2]), [2, 4]);
  assert.equal(await define((_, ctx) => ctx.step("one", () => 1))(), 1);
  await assert.rejects(define((_, ctx) => ctx.sleep("pause", 1))(), /enqueued/);
});

test("deploy keeps the app's own schedules in step, and a run has steps too", async () => {
  const cron = "0 0 29 2 *";
  app.task("Nightly.Report", { cron, timezone: "Europe/Lisbon" }, (_, ctx) =>
    ctx.step("id", () => ctx.taskId),
  );
  const [own, foreign] = [`${name}-nightly-report`, `${name}-foreign`];
  await client.schedules.put(foreign, { cron, url: server.url });
  assert.deepEqual(await app.deploy(), { put: [own], deleted: [] });
  const { id } = await client.schedules.trigger(own);
  assert.equal((await client.runs.result(id, { wait: 60 })).json(), id);

  const nextVersion = (functionName, options) => {
    const next = new App({ url: server.url, name });
    next.task(functionName, options, () => {});
    return next;
  };
  await assert.rejects(nextVersion("foreign", { cron }).deploy(), /not this app's/);
  await assert.rejects(nextVersion("bad", { cron: "often" }).deploy(), new RegExp(`${name}-bad: `));
  await assert.rejects(nextVersion("none", { cron, maxAttempts: 0 }).deploy(), new RegExp(`${name}-none: `));
  for (const dryRun of [true, false]) {
    assert.deepEqual(await nextVersion("plain", {}).deploy({ dryRun }), { put: [], deleted: [own] });
  }
  await assert.rejects(client.schedules.get(own), { name: "NotFoundError" });
  await client.schedules.delete(foreign);
});

test("an app can be reached through a target", async () => {
  await client.targets.put(name, { url: server.url });
  const sender = new App({ target: name, path: "/workly", name, client });
  const upper = define((text) => text.toUpperCase());
  const handle = await sender.task(upper.name, { queue }, () => {}).enqueue("a");
  assert.equal(await handle.result(), "A");
  await client.targets.delete(name);
});
