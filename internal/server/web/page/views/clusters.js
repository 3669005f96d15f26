import { get } from "../api.js";
import { h } from "../dom.js";
import { Loaded } from "../load.js";
import { Pager } from "../pager.js";
import { phaseTag, table, tag } from "../parts.js";
import { link, word } from "../words.js";

/** @type {View} */
export function clusters(scene) {
  const listed = new Loaded(scene, (signal) => get("clusters", {}, signal), 3000);
  const pager = new Pager("clusters", 50, scene.redraw);

  /** @param {API.ClusterSummary} c */
  const row = (c) => [
    h("a", { href: link("clusters", c.name), key: c.name }, c.name), phaseTag(c.phase),
    c.machines.toLocaleString("en"), c.ownedDisks.toLocaleString("en"), c.waits > 0 && tag("warn", `${c.waits} waiting`),
  ];

  return () => [
    h("h1", {}, "Clusters"),
    listed.show(({ clusters }) => [
      clusters.length === 0 && h("p", {}, "There is none. ", h("code", {}, "cleanslate sync -f cluster.yaml"), " makes one."),
      pager.show(clusters, (c) => `${c.name} ${word(c.phase)}`, (page) =>
        h("div", { class: "card" }, table(["Name", "State", "Machines", "Owned disks", "Steps"], page.map(row)))),
    ]),
  ];
}
