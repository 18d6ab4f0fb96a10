/** The checkpoints and signals of a task, as one delivery sees them. */

import { BadRequestError, PayloadTooLargeError } from "../errors.js";
import { RawJSON } from "../json.js";
import type { Delivery } from "./delivery.js";
import { Fail, keepable } from "./outcomes.js";

/** A value that is stored, which may itself be `null`. */
type Stored = { value: unknown; createdAt: Date } | undefined;

export class Checkpoints {
  readonly #usedNames = new Set<string>();
  #reading?: Promise<Record<"checkpoints" | "signals", Map<string, Stored>>>;

  constructor(private readonly delivery: Delivery) {}

  /** The name itself the first time, then `name#2` and so on. */
  takeName(name: string): string {
    let free = name;
    for (let count = 2; this.#usedNames.has(free); count++) free = `${name}#${count}`;
    this.#usedNames.add(free);
    return free;
  }

  async saved(name: string): Promise<Stored> {
    return (await this.#read()).checkpoints.get(name);
  }

  async signal(name: string): Promise<Stored> {
    return (await this.#read()).signals.get(name);
  }

  /** The value saved under this name, which `make` gives if there is none yet. */
  async once(name: string, make: () => unknown): Promise<unknown> {
    const saved = await this.saved(name);
    if (saved) return saved.value;
    const value = new RawJSON(keepable(await make(), `The value of "${name}"`));
    const { id, attempt, resource } = this.delivery;
    try {
      // The first write wins, so the value that counts is the one in the reply.
      return (
        (await this.delivery.ask(() => resource.saveCheckpoint(id, name, attempt, { value }))).value ?? null
      );
    } catch (cause) {
      const hopeless = cause instanceof BadRequestError || cause instanceof PayloadTooLargeError;
      throw hopeless ? new Fail(`"${name}" cannot be saved: ${cause.message}`, { cause }) : cause;
    }
  }

  #read() {
    const byName = (all: { name: string; value?: unknown; createdAt: Date }[]) =>
      new Map(all.map(({ name, value = null, createdAt }) => [name, { value, createdAt }]));
    return (this.#reading ??= this.delivery
      .ask(() => this.delivery.resource.checkpoints(this.delivery.id))
      .then((all) => ({ checkpoints: byName(all.checkpoints), signals: byName(all.signals) })));
  }
}
