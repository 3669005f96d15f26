import { h } from "../dom.js";
import { heading, nameOf } from "../names.js";
import { Pager } from "../pager.js";
import { machineCard, tag } from "../parts.js";
import { waitCard } from "../remedies.js";
import { bytes, count, duration, word } from "../words.js";

// Every reboot is a wait. One that needs nobody gets a card only when it has lasted this long.
const noteworthy = 5000;
// A disk's throughput is that of this last while.
const lately = 20000;

/** @type {Record<API.TaskState, [import("../parts.js").Tone, string]>} */
const states = {
  TASK_STATE_UNSPECIFIED: ["", ""], TASK_STATE_PENDING: ["", ""], TASK_STATE_RUNNING: ["busy", ": running"],
  TASK_STATE_WAITING: ["warn", ": waiting"], TASK_STATE_DONE: ["good", " ✓"],
};

/** @param {API.Task} task */
const isDone = (task) => task.state === "TASK_STATE_DONE";

/** A cluster's steps as they go. */
export class Progress {
  /** @type {API.Task[]} */
  tasks = [];
  /** @type {Map<string, API.Task[]>} The whole cluster's are under no name. */
  byMachine = new Map();
  /** @type {Map<string, {at: number, done: number}[]>} */
  samples = new Map();
  /** @type {Set<string>} The subjects that have a card, and keep it when what they wait for changes. */
  carded = new Set();

  /** @param {Scene} scene */
  constructor(scene) {
    this.waits = new Pager("waits", 5, scene.redraw);
    this.machines = new Pager("machines' steps", 20, scene.redraw);
  }

  /** @param {API.Task[]} tasks */
  update(tasks) {
    const [at, old] = [performance.now(), this.samples];

    [this.tasks, this.byMachine, this.samples] = [tasks, new Map(), new Map()];

    for (const task of tasks) {
      this.byMachine.set(task.machine, [...(this.byMachine.get(task.machine) ?? []), task]);

      const done = Number(task.bytesDone);

      if (task.state === "TASK_STATE_RUNNING" && done > 0) {
        // A wipe that starts again has nothing to do with its earlier samples.
        const earlier = (old.get(task.disk) ?? []).filter((s, i, all) => s.done <= done && (at - s.at < lately || i === all.length - 1));

        this.samples.set(task.disk, earlier.at(-1)?.done === done ? earlier : [...earlier, { at, done }]);
      }
    }
  }

  get paused() {
    return this.tasks.some((task) => task.remedies.some((remedy) => remedy.amendTeardown?.amendment?.resume));
  }

  /**
   * @param {boolean} withSteps
   * @param {boolean} withFinished whether machines that have nothing left to do are shown
   * @returns {Child}
   */
  draw(withSteps, withFinished) {
    const waits = this.#waits();
    const done = this.tasks.filter(isDone).length;
    const own = this.byMachine.get("") ?? [];
    const machines = [...this.byMachine].filter(([id, tasks]) => id && (withFinished || !tasks.every(isDone)));

    return [
      waits.length > 0 && [
        h("h2", {}, "Waits"),
        this.waits.show(waits, (w) => `${w.subject} ${w.blocker.waitsFor}`, (page) => page.map((w) => waitCard(w.subject, w.blocker, w.remedies))),
      ],
      withSteps && [
        h("h2", {}, "Steps"),
        this.tasks.length === 0 ? h("p", { class: "soft" }, "Clearing up…") : h("section", { class: "card" },
          h("div", { class: "row" }, chain(own), h("span", { class: "soft end" }, `${done.toLocaleString("en")} of ${count(this.tasks.length, "step")} done`)),
          h("progress", { max: this.tasks.length, value: done, "aria-label": "All steps" }),
          outcomes(own)),
        this.machines.show(machines, ([id, tasks]) => `${id} ${nameOf(id)} ${tasks.map((t) => `${t.step} ${word(t.state)} ${t.detail}`).join(" ")}`, (page) =>
          page.map(([id, tasks]) => machineCard(heading(id), h("span", { class: "end" }, chain(tasks)), tasks.filter((t) => t.disk).map((t) => this.#wipe(t)), outcomes(tasks)))),
      ],
    ];
  }

  /** The disks of a machine that does not answer all wait for the same, which is shown once. So is a pause. */
  #waits() {
    /** @type {Map<string, {subject: string, blocker: API.Blocker, remedies: API.Remedy[]}>} */
    const waits = new Map();

    for (const { step, machine, disk, set, blocker, remedies } of this.tasks) {
      if (!blocker) continue;

      const needsPerson = remedies.some((r) => r.planTeardown || r.writeOffDisk || (r.amendTeardown && !r.amendTeardown.amendment?.skip));
      const subject = `${step} of ${(machine && (disk || machine).replace(machine, () => nameOf(machine))) || set || "the cluster"}`;
      const isFresh = !this.carded.has(subject) && Math.abs(Date.now() - Date.parse(blocker.since ?? "")) < noteworthy;
      const key = (remedies.some((r) => r.amendTeardown?.amendment?.resume) ? "" : machine) + blocker.waitsFor + blocker.wayOut;

      if ((needsPerson || !isFresh) && !waits.has(key)) waits.set(key, { subject, blocker, remedies });
    }

    this.carded = new Set([...waits.values()].map((w) => w.subject));

    return [...waits.values()];
  }

  /** @param {API.Task} task */
  #wipe(task) {
    const [done, total] = [Number(task.bytesDone), Number(task.bytesTotal)];
    const [first, ...later] = this.samples.get(task.disk) ?? [];
    const rate = later.length > 0 ? (1000 * (done - first.done)) / (performance.now() - first.at) : 0;
    const running = task.state === "TASK_STATE_RUNNING";

    const notes = isDone(task) || !total ? [word(task.state)] : [
      `${Math.floor((100 * done) / total)}%`,
      rate > 0 ? `${bytes(rate)}/s` : running ? "measuring…" : word(task.state),
      rate > 0 && `${duration((1000 * (total - done)) / rate)} left`,
    ];

    return h("div", { class: "wipe", key: task.disk },
      h("span", {}, task.detail),
      h("progress", { max: 1, value: isDone(task) ? Number(!task.unwiped) : total ? done / total : !running && 0, "aria-label": `Wipe of ${task.disk}` }),
      h("span", { class: "soft" }, task.unwiped ? tag("bad", "NOT WIPED") : notes.filter(Boolean).join(" · ")));
  }
}

/**
 * A machine's wipes are one link, in the state of the one that most needs a look.
 * @param {API.Task[]} tasks
 */
function chain(tasks) {
  /** @type {API.TaskState[]} */
  const order = ["TASK_STATE_WAITING", "TASK_STATE_RUNNING", "TASK_STATE_PENDING", "TASK_STATE_DONE"];

  return h("ol", { class: "chain" }, [...new Set(tasks.map((t) => t.step))].map((step) => {
    const own = tasks.filter((t) => t.step === step);
    const [tone, mark] = states[order.find((state) => own.some((t) => t.state === state)) ?? "TASK_STATE_UNSPECIFIED"];

    if (tone === "good" && own.some((t) => t.unwiped)) return h("li", {}, tag("bad", step === "wipe" ? "NOT all wiped" : step));

    return h("li", {}, own.some((t) => t.undone) ? tag("warn", `${step}: left undone`) : tag(tone, step + mark));
  }));
}

/** @param {API.Task[]} tasks */
const outcomes = (tasks) => tasks.filter((t) => !t.disk && t.detail && t.step !== "release").map((t) => h("p", { class: "soft" }, `${t.step}: ${t.detail}`));
