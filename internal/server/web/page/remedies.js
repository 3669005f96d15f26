// Shows a wait, with a button for each remedy.

import { post, session } from "./api.js";
import { ask, field, tell } from "./dialog.js";
import { h } from "./dom.js";
import { named, nameOf } from "./names.js";
import { diskTable } from "./parts.js";
import { duration, link, word } from "./words.js";

/**
 * @param {string} subject
 * @param {API.Blocker} blocker
 * @param {API.Remedy[]} remedies
 */
export const waitCard = (subject, blocker, remedies) =>
  h("section", { class: "card warn", key: subject },
    h("div", { class: "row" }, h("h3", {}, subject), blocker.since && h("span", { class: "soft end" }, `for ${duration(Date.now() - Date.parse(blocker.since))}`)),
    h("p", {}, named(`Waits for ${blocker.summary || blocker.waitsFor}`)),
    [blocker.cause, ...blocker.notes].map((text) => text && h("p", { class: "soft" }, named(text))),
    h("ul", { "aria-label": "Remedies" }, remedyLines(blocker).map((line) => h("li", {}, line))),
    session.mayAct && h("div", { class: "row" }, remedies.map(remedyButton)));

/**
 * A blocker that an earlier release has stored has its remedies only as one sentence.
 * @param {API.Blocker} blocker
 * @returns {Child[]}
 */
const remedyLines = ({ remedies, wayOut }) =>
  remedies.length === 0 ? [wayOut].filter(Boolean) : remedies.map(({ advice, command }) => [advice, advice && command && ": ", command && h("code", {}, command)]);

/** @param {API.Remedy} remedy */
function remedyButton(remedy) {
  if (remedy.planTeardown) return h("a", { class: "button", href: link("clusters", remedy.planTeardown.cluster, "plan", remedy.planTeardown.machine) }, "See the plan, and approve…");

  const offer = offerOf(remedy);

  return offer && button(offer, JSON.stringify(remedy));
}

/** @typedef {{verb: string, content: Child, act: (field: (name: string) => string) => Promise<unknown>}} Offer */

/**
 * @param {Offer} offer
 * @param {string} key
 */
const button = ({ verb, content, act }, key) => h("button", { key, onclick: () => ask(`${verb}?`, content, verb, act) }, `${verb}…`);

/**
 * @param {string} cluster
 * @param {string} incarnation
 */
export const pauseButton = (cluster, incarnation) => button(amending({ cluster, machine: "", teardown: incarnation, amendment: { pause: true } }), "pause");

/** @param {string} text */
const p = (text) => h("p", {}, text);

/**
 * @param {Posts["clusters/{cluster}/amend"][0]} request
 * @returns {Offer}
 */
function amending(request) {
  const { skip, retry, release, pause } = request.amendment ?? {};
  const whose = request.machine ? `The teardown of machine ${nameOf(request.machine)}` : `The teardown in cluster ${request.cluster}`;
  const act = () => post("clusters/{cluster}/amend", { cluster: request.cluster }, request);

  if (skip) return { verb: `Skip ${skip}`, content: p(`${whose} goes on without this step, and its report says what was left.`), act };
  if (retry) return { verb: `Retry ${retry}`, content: p(`${whose} runs this hook again, as a new Job.`), act };
  if (release) return { verb: `Release ${release}`, content: p(`${whose} goes on to wipe once it has no hold left.`), act };
  if (pause) return { verb: "Pause", content: p(`${whose} stops before its next destructive step. A wipe that has begun runs on.`), act };

  return { verb: "Resume", content: p(`${whose} goes on to wipe.`), act };
}

/**
 * @param {API.Remedy} remedy
 * @returns {Offer | undefined} none for a remedy that is newer than this page
 */
function offerOf({ amendTeardown, abandonMachine, confirmPower, rebindDisk, writeOffDisk, writeOffDebt, addMachine }) {
  if (amendTeardown) return amending(amendTeardown);

  if (abandonMachine) return {
    verb: "Abandon the machine",
    content: p(`The teardown goes on without machine ${nameOf(abandonMachine.machine)}. When that answers again, it is wiped and reset unasked.`),
    act: () => post("clusters/{cluster}/abandon", { cluster: abandonMachine.cluster }, abandonMachine),
  };

  if (confirmPower) return {
    verb: `Confirm that it is ${word(confirmPower.state)}`,
    content: [p(`The pods and volumes of machine ${nameOf(confirmPower.machine)} are released by force. If it still runs, that can damage their data.`),
      confirmPower.state === "POWER_STATE_GONE" && p("The teardown then goes on without it, and its disks are NOT wiped.")],
    act: () => post("machines/{machine}/power", { machine: confirmPower.machine }, confirmPower),
  };

  if (rebindDisk) return {
    verb: "Choose the disk",
    content: [p(`Name the disk that ${rebindDisk.id} is now. Leave all empty if it is still the same. You see it before anything changes.`),
      field("serial", "Serial"), field("wwid", "WWID"), field("path", "Path in this boot")],
    act: (value) => rebind({ ...rebindDisk, serial: value("serial"), wwid: value("wwid"), path: value("path") }),
  };

  if (writeOffDisk) return {
    verb: "Write off the disk",
    content: p(`Disk ${writeOffDisk.id} is not wiped and keeps its data. Its record says so.`),
    act: () => post("disks/{id}/write-off", { id: writeOffDisk.id }, writeOffDisk),
  };

  if (writeOffDebt) return {
    verb: "Write off the debt",
    content: p(`Machine ${nameOf(writeOffDebt.machine)} keeps its data, and the credentials that open it are dropped. This takes an admin.`),
    act: () => post("debts/{machine}/write-off", { machine: writeOffDebt.machine }, writeOffDebt),
  };

  if (addMachine?.takeOver) return {
    verb: "Take the machine over",
    content: [p("Whichever machine has this address is then this server's, whatever its disks hold, and the wipes that it is owed go ahead."), field("address", "The machine's address")],
    act: (value) => add({ ...addMachine, address: value("address") }),
  };

  return addMachine && {
    verb: addMachine.trustBackup ? "Trust the backup" : "Give a new address",
    content: [addMachine.trustBackup && p("What the backup has in store for whichever machine has this address is then done, wipes included."), field("address", "The machine's address")],
    act: (value) => add({ ...addMachine, address: value("address") }),
  };
}

/** @param {API.AddMachineRequest} request */
async function add(request) {
  const { id, known, warnings } = await post("machines", {}, request);

  // Another machine than the awaited one may have that address.
  setTimeout(() => tell("The machine has answered", [p(`${request.address} is ${known ? "machine" : "a machine that is new here:"} ${id}.`), warnings.map(p)]));
}

/** @param {API.RebindDiskRequest} trial */
async function rebind(trial) {
  const { disk } = await post("disks/{id}/rebind", { id: trial.id }, trial);

  // After the first dialog has closed, so that the focus comes back to the page in the end.
  setTimeout(() => disk && ask("Own this disk?", [diskTable([disk]), p("It is wiped whenever the other would have been.")], "Own it",
    () => post("disks/{id}/rebind", { id: trial.id }, { ...trial, dryRun: false, expect: disk.identity })));
}
