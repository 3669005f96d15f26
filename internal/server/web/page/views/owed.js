import { get } from "../api.js";
import { h } from "../dom.js";
import { Loaded } from "../load.js";
import { heading, listMachines, nameOf } from "../names.js";
import { Pager } from "../pager.js";
import { facts, machineCard } from "../parts.js";
import { waitCard } from "../remedies.js";
import { bytes, identity, when, word } from "../words.js";

/** @type {View} */
export function owed(scene) {
  const listed = new Loaded(scene, (signal) => get("debts", {}, signal), 2000);
  const pager = new Pager("machines", 20, scene.redraw);

  new Loaded(scene, (signal) => listMachines({ withoutDisks: true }, signal), 10000);

  /** @param {API.Owed} o */
  const disks = (o) => Object.values(o.disks).map((id) => `${identity(id)}, ${bytes(id.size)}`);

  /** @param {API.Owed} o */
  const card = (o) => machineCard(heading(o.machine), h("span", { class: "soft" }, `of cluster ${o.debt?.cluster}`),
    facts([
      ["Since", when(o.debt?.abandonedAt)],
      ["Abandoned by", o.debt?.abandonedBy],
      ["Gone", o.debt?.instanceGone || o.debt?.gone],
      ["Interrupted", o.debt?.interrupted],
      ["Written off by", o.debt?.writtenOffBy],
      ["Power", o.power && `${word(o.power.state)} (${o.power.detail})`],
      ["To wipe", disks(o).length > 0 ? disks(o).map((text) => h("div", {}, text)) : "no disk"],
    ]),
    o.blocker && waitCard("The debt", o.blocker, o.remedies));

  return () => [
    h("h1", {}, "Owed wipes"),
    h("p", { class: "soft" }, "A teardown went on without these machines. Each is wiped and reset when it answers again, and joins no cluster until then."),
    listed.show(({ owed }) => [
      owed.length === 0 && h("p", { class: "card good" }, "Nothing is owed."),
      pager.show(owed, (o) => `${o.machine} ${nameOf(o.machine)} ${o.debt?.cluster} ${disks(o)}`, (page) => page.map(card)),
    ]),
  ];
}
