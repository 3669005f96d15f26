import { get } from "../api.js";
import { h } from "../dom.js";
import { Loaded } from "../load.js";
import { Pager } from "../pager.js";
import { facts, machineCard, table, tag, volumeTable, volumeWords, warnings } from "../parts.js";
import { bytes, count, duration, identity, link, role, when, whyNotWiped, word } from "../words.js";

/** @type {View} */
export function reports(scene) {
  const listed = new Loaded(scene, (signal) => get("reports", {}, signal), 5000);
  const pager = new Pager("reports", 50, scene.redraw);

  /** @param {API.ReportSummary} r */
  const row = (r) => [
    h("a", { href: link("reports", r.id), key: r.id }, when(r.finished)), r.cluster,
    [r.machine ? `machine ${r.hostname || r.machine} left ` : r.forgotten ? "forgotten " : "deleted ", r.undone.length > 0 && tag("warn", `left undone: ${r.undone.join(", ")}`)],
    r.requestedBy,
    [`${r.wiped.toLocaleString("en")} wiped `, r.notWiped > 0 && tag("bad", `${r.notWiped} NOT wiped`)],
  ];

  return () => [
    h("h1", {}, "Reports"),
    listed.show(({ reports }) => [
      reports.length === 0 && h("p", {}, "No teardown has finished yet."),
      pager.show(reports, (r) => `${r.cluster} ${r.machine} ${r.hostname} ${r.requestedBy} ${when(r.finished)}`, (page) =>
        h("div", { class: "card" }, table(["Finished", "Cluster", "What", "Asked by", "Disks"], page.map(row)))),
    ]),
  ];
}

/**
 * @param {API.TeardownReportSpec} r
 * @param {string[]} undone
 */
export function verdict(r, undone) {
  const wipes = r.machines.flatMap((m) => m.wipes);
  const left = wipes.filter((w) => !w.finished).length;
  const volumesLeft = r.machines.flatMap((m) => m.systemWipes).filter((w) => !w.finished).length;
  const abandoned = r.machines.filter((m) => m.abandoned).length;
  const what = r.machine ? `Machine ${r.machines[0]?.hostname || r.machine} left cluster ${r.cluster}` : `Cluster ${r.cluster} was ${r.request?.forget ? "forgotten, with no machine touched," : "deleted"}`;

  return h("p", { class: `card ${left + volumesLeft + abandoned > 0 ? "bad" : undone.length > 0 ? "warn" : "good"}` },
    `${what} at ${when(r.finished)}: ${count(wipes.length - left, "disk")} wiped`,
    left > 0 && h("strong", {}, `, ${left} NOT WIPED`),
    volumesLeft > 0 && h("strong", {}, `, ${count(volumesLeft, "system volume")} NOT WIPED`),
    abandoned > 0 && [", ", h("a", { href: link("owed") }, `${count(abandoned, "machine")} abandoned`)], ".",
    undone.length > 0 && h("strong", {}, ` Left undone: ${undone.join(", ")}.`));
}

/** @param {API.Amendment} a */
const amendment = (a) => [
  a.deleteVolumes && "had the volumes deleted", a.removeDeadWebhooks && "allowed dead webhooks to be removed", a.skip && `skipped the step ${a.skip}`,
  a.retry && `retried the step ${a.retry}`, a.release && `released the hold ${a.release}`, a.pause && "paused", a.resume && "resumed", a.approve && "approved",
].filter(Boolean).join(" and ");

/** @param {API.MachineReport} m */
const machineReport = (m) => machineCard(m, h("span", { class: "soft" }, `${role(m.controlPlane)}: ${m.outcome}`),
  m.wipes.length + m.systemWipes.length + m.spared.length > 0 && table(["Disk", "Identity", "Size", "Found", "How it is known", "Record"], [
    ...[...m.wipes, ...m.replaced, ...m.systemWipes].map((w) => [
      w.finished ? [tag("good", "wiped"), ` at ${when(w.finished)}`] : tag("bad", "NOT WIPED"),
      m.systemWipes.includes(w) ? `system volume ${w.identity?.partitionLabel}` : identity(w.identity), bytes(Number(w.size) || (w.identity?.size ?? 0)), w.found,
      [w.finished ? `${word(w.method)}: ${w.verification}` : whyNotWiped(w), w.unmapped.map((what) => `; not looked into: ${what}`)],
      w.record && h("a", { href: link("records", w.record) }, w.record),
    ]),
    ...m.spared.map((d) => [tag("", "spared"), identity(d.identity), bytes(d.size), d.content, d.note, ""]),
  ]));

/** @type {View} */
export function report(scene, id) {
  const found = new Loaded(scene, (signal) => get("reports/{id}", { id }, signal));
  const [cautions, remarks, volumes, machines] = ["warnings", "notes", "volumes", "machines"].map((noun) => new Pager(noun, 20, scene.redraw));

  /** @param {API.MachineReport} m */
  const wordsOf = (m) => `${m.id} ${m.hostname} ${m.outcome} ${m.wipes.map((w) => `${identity(w.identity)} ${w.finished ? "" : "not wiped"}`)} ${m.spared.map((d) => identity(d.identity))}`;

  return () => [
    h("h1", {}, "Report"),
    found.show(({ report: r, notes, undone }) => r && [
      verdict(r, undone),
      cautions.show([...notes, ...r.warnings], String, warnings),
      facts([
        ["Asked by", r.request?.requestedBy || "an unrecorded client"],
        ["Took", duration(Date.parse(r.finished ?? "") - Date.parse(r.started ?? ""))],
        ["Amended", !!r.request?.amendments.length && r.request.amendments.map((a) => h("div", {}, `${when(a.at)}: ${a.by} ${amendment(a)}`))],
        ["Volumes", r.storageOutcome],
        ...r.steps.map((s) => /** @type {[string, Child]} */ ([`Step ${s.action}`, s.step?.outcome])),
      ]),
      remarks.show(r.notes, String, (page) => page.map((note) => h("p", {}, note))),
      r.hooks.length > 0 && h("h2", {}, "Hooks"),
      r.hooks.map((hook) => h("section", { class: "card" }, h("h3", {}, `${hook.name}: ${hook.step?.outcome}`), hook.log.length > 0 && h("pre", { tabindex: 0 }, hook.log.join("\n")))),
      r.volumes.length > 0 && h("h2", {}, "Volumes"),
      volumes.show(r.volumes, volumeWords, volumeTable),
      r.machines.length > 0 && h("h2", {}, "Machines"),
      machines.show(r.machines, wordsOf, (page) => page.map(machineReport)),
    ]),
  ];
}
