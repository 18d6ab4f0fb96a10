/** The result of a task or a run, which is the body of its successful response. */

import { ConflictError } from "./errors.js";
import type { Run, Task } from "./generated/types.js";
import type { Reply } from "./refusals.js";
import { pause } from "./runtime.js";
import { countdown, despiteOutages, hasEnded, timedOut } from "./waiting.js";

export interface TaskResult {
  readonly content: Uint8Array;
  readonly contentType: string;
  readonly text: string;
  /** The JSON value, or `null` if the body is empty. Throws a SyntaxError if it is not JSON. */
  json(): unknown;
}

export interface ResultOptions {
  /** Seconds to wait for the task to end. Defaults to 0; `null` waits for ever. */
  wait?: number | null;
}

// The server would hold a call for 30 s, which is when many proxies give up.
const LONGEST_HOLD_SECONDS = 25;
const PAUSE_SECONDS = 0.1;

export async function awaitResult(
  fetchResult: (holdSeconds: number | undefined) => Promise<Reply>,
  fetchWork: () => Promise<Task | Run>,
  { wait = 0 }: ResultOptions,
): Promise<TaskResult> {
  const secondsLeft = countdown(wait);
  const ask = (hold: number) => fetchResult(hold > 0 ? Math.min(hold, LONGEST_HOLD_SECONDS) : undefined);
  const askAgain = () => despiteOutages(() => ask(Number(secondsLeft().toFixed(3))), secondsLeft);
  for (let asking = ask(wait ?? Infinity); ; asking = askAgain()) {
    try {
      return asResult(await asking);
    } catch (error) {
      if (!(error instanceof ConflictError) || error.code !== "invalid_state" || wait === 0) throw error;
      const work = await despiteOutages(fetchWork, secondsLeft);
      if (work.state === "succeeded") continue; // It ended between the two calls.
      if (hasEnded(work)) throw error;
      if (secondsLeft() <= 0) throw timedOut(work, wait);
    }
    await pause(PAUSE_SECONDS); // A server that is stopping answers at once.
  }
}

function asResult({ body, headers }: Reply): TaskResult {
  const text = new TextDecoder().decode(body);
  const json = () => JSON.parse(text || "null");
  return { content: body, contentType: headers.get("content-type") ?? "", text, json };
}
