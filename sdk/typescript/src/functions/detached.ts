/** A function that runs on after its delivery was answered: its heartbeats, and its report. */

import { BadRequestError, NotFoundError, PayloadTooLargeError, StaleAttemptError } from "../errors.js";
import { RawJSON } from "../json.js";
import { pause } from "../runtime.js";
import type { Delivery } from "./delivery.js";
import type { Execution } from "./execution.js";
import { Fail, type Outcome, thrown } from "./outcomes.js";

export const LEASE_SECONDS = 30;
const HEARTBEAT_SECONDS = 10;
const FIRST_PAUSE_SECONDS = 0.1;
const LONGEST_PAUSE_SECONDS = 10;

/** Never rejects: nobody awaits it. */
export async function runDetached(delivery: Delivery, execution: Execution, start: () => unknown) {
  const heartbeats = setInterval(() => heartbeat(delivery, execution), HEARTBEAT_SECONDS * 1000);
  try {
    await pause(0); // The 202 goes out first, even if the function begins by blocking.
    await reportUntilTaken(delivery, await execution.run(start));
  } catch (error) {
    if (!isOver(error)) console.error(`workly: the end of ${delivery.id} could not be reported`, error);
  } finally {
    clearInterval(heartbeats);
  }
}

async function heartbeat(delivery: Delivery, execution: Execution): Promise<void> {
  try {
    await delivery.resource.heartbeat(delivery.id, delivery.attempt);
  } catch (error) {
    if (isOver(error)) execution.abandon();
    else console.warn(`workly: a heartbeat of ${delivery.id} failed: ${error}`);
  }
}

/** The attempt was given up, or its task was cancelled or erased. */
function isOver(error: unknown): boolean {
  return error instanceof StaleAttemptError || (error instanceof NotFoundError && error.code !== "unknown");
}

async function reportUntilTaken(delivery: Delivery, outcome: Outcome): Promise<void> {
  for (let seconds = FIRST_PAUSE_SECONDS; ; seconds *= 2) {
    try {
      return await delivery.ask(() => report(delivery, outcome));
    } catch (error) {
      const isTooLarge = error instanceof PayloadTooLargeError;
      // The 202 is what allows a large result, and a quick function's report may overtake it.
      if (isTooLarge && seconds <= LONGEST_PAUSE_SECONDS) await pause(seconds);
      else if (outcome.kind === "returned" && (isTooLarge || error instanceof BadRequestError)) {
        // Running the function again would give a result that can be kept no better.
        outcome = thrown(new Fail(`The result was refused: ${error.message}`));
        console.error(`workly: the result of ${delivery.id} was refused`, error);
      } else throw error;
    }
  }
}

async function report({ id, attempt, resource }: Delivery, outcome: Outcome): Promise<void> {
  if (outcome.kind === "returned") {
    await resource.complete(id, attempt, { result: new RawJSON(outcome.json) });
  } else if (outcome.kind === "failed") {
    await resource.fail(id, attempt, outcome.error, { retry: outcome.retry });
  } else if (outcome.kind === "suspended") {
    await resource.suspend(id, attempt, {
      snoozeSeconds: outcome.snoozeSeconds,
      resumeOn: outcome.resumeOn,
    });
  }
}
