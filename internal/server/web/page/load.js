// Keeps what a view shows fresh.

import { Code, failureOf } from "./api.js";
import { h } from "./dom.js";

const retryTime = 1000;

/**
 * Ends early with the signal.
 * @param {number} milliseconds
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
export const sleep = (milliseconds, signal) =>
  new Promise((resolve) => {
    const timer = setTimeout(wake, milliseconds);

    function wake() {
      clearTimeout(timer);
      signal.removeEventListener("abort", wake);
      resolve();
    }

    signal.addEventListener("abort", wake);
  });

/**
 * A reply of the server's. It is asked for again while the server is away, and may be at intervals.
 * @template T
 */
export class Loaded {
  /** @type {T | undefined} */
  value;
  /** @type {import("./api.js").Failure | undefined} */
  failure;
  /** Whether the value answers the latest question. */
  current = false;
  #round = new AbortController();

  /**
   * @param {Scene} scene
   * @param {(signal: AbortSignal) => Promise<T>} ask
   * @param {number} [interval] in milliseconds
   */
  constructor(scene, ask, interval) {
    this.scene = scene;
    this.ask = ask;
    this.interval = interval;
    this.reload();
  }

  /** Asks anew, and drops the answer to any earlier question. */
  async reload() {
    this.#round.abort();
    this.#round = new AbortController();
    this.current = false;

    const signal = AbortSignal.any([this.scene.signal, this.#round.signal]);

    while (!signal.aborted) {
      const [value, failure] = await this.ask(signal).then(
        (reply) => /** @type {const} */ ([reply, undefined]),
        (thrown) => /** @type {const} */ ([this.value, failureOf(thrown)]),
      );

      if (signal.aborted) return;

      [this.value, this.failure, this.current] = [value, failure, !failure];
      this.scene.redraw();

      const pause = failure?.code === Code.unavailable ? retryTime : this.interval;

      if (pause === undefined) return;

      await sleep(pause, signal);
    }
  }

  /**
   * Draws the value, or says why there is none. The last one stays while the server is away.
   * @param {(value: T) => Child} draw
   * @returns {Child}
   */
  show(draw) {
    if (this.failure && this.failure.code !== Code.unavailable) return h("p", { class: "card bad", role: "alert" }, this.failure.message);

    return this.value === undefined ? h("p", { class: "soft" }, "Loading…") : draw(this.value);
  }
}
