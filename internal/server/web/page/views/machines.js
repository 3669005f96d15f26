import { h } from "../dom.js";
import { Loaded } from "../load.js";
import { listMachines } from "../names.js";
import { Pager } from "../pager.js";
import { diskTable, diskWords, machineCard, tag } from "../parts.js";
import { link, role, word } from "../words.js";

/** @type {View} */
export function machines(scene) {
  const list = machineList(scene, "");

  return () => [h("h1", {}, "Machines"), list()];
}

/** @type {View} The machines of a cluster, or all. */
export function machineList(scene, cluster) {
  const listed = new Loaded(scene, (signal) => listMachines({ cluster }, signal), 5000);
  const pager = new Pager("machines", 20, scene.redraw);

  /** @param {API.MachineSummary} m */
  const card = (m) => machineCard(m, [
    h("span", { class: "soft" }, [m.cluster && !m.owed && role(m.controlPlane), m.address, `Talos ${m.talosVersion}`].filter(Boolean).join(" · ")),
    !cluster && m.cluster && !m.owed && h("a", { href: link("clusters", m.cluster) }, m.cluster),
    m.owed && h("a", { href: link("owed") }, "owed a wipe"),
    h("span", { class: "end" }, m.mode === "MACHINE_MODE_UNREACHABLE" ? tag("warn", `unreachable, power ${word(m.power?.state ?? "")}; disks as last seen`) : tag("", word(m.mode))),
  ], diskTable(m.disks));

  return () => listed.show(({ machines }) => [
    machines.length === 0 && !cluster && h("p", {}, "There is none. ", h("code", {}, "cleanslate machine add ADDRESS"), " registers one."),
    pager.show(machines, (m) => `${m.id} ${m.hostname} ${m.address} ${m.cluster} ${role(m.controlPlane)} ${word(m.mode)} ${diskWords(m.disks)}`, (page) => page.map(card)),
  ]);
}
