import type { Workly } from "../client.js";
import { pause } from "../runtime.js";
import { isOutage } from "../waiting.js";

const FIRST_PAUSE_SECONDS = 0.1;
const LONGEST_PAUSE_SECONDS = 2;

/** One attempt at a task or at a schedule's run, and how it reaches Workly. */
export class Delivery {
  constructor(
    readonly kind: "tasks" | "runs",
    readonly id: string,
    readonly attempt: number,
    readonly detached: boolean,
    readonly client: () => Workly,
  ) {}

  get resource(): Workly["tasks" | "runs"] {
    return this.client()[this.kind];
  }

  /** A detached function waits out an outage of Workly: it has no request to answer, and keeps its lease. */
  async ask<T>(request: () => Promise<T>): Promise<T> {
    for (let seconds = FIRST_PAUSE_SECONDS; ; seconds = Math.min(seconds * 2, LONGEST_PAUSE_SECONDS)) {
      try {
        return await request();
      } catch (error) {
        if (!this.detached || !isOutage(error)) throw error;
        await pause(seconds);
      }
    }
  }
}
