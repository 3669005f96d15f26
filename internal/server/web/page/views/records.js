import { get } from "../api.js";
import { h } from "../dom.js";
import { Loaded } from "../load.js";
import { Pager } from "../pager.js";
import { facts, table, tag } from "../parts.js";
import { bytes, count, identity, link, mechanisms, when, whyNotWiped, word } from "../words.js";

/** @param {API.Wipe} w */
const outcome = (w) => (w.finished ? tag("good", `wiped, ${word(w.method)}`) : tag("bad", "NOT WIPED"));

/** @type {View} */
export function records(scene) {
  // Records never age out, so here the server does the searching.
  const pager = new Pager("records", 50, () => void listed.reload());

  /** @type {Loaded<API.ListRecordsResponse>} */
  const listed = new Loaded(scene, (signal) => get("records", { search: pager.search, offset: pager.offset, limit: pager.size }, signal), 5000);

  /** @param {API.Record} r */
  const row = ({ wipe: w, cluster }) =>
    w ? [h("a", { href: link("records", w.record), key: w.record }, w.record), outcome(w), identity(w.identity), when(w.finished), cluster, w.machine] : [];

  return () => [
    h("h1", {}, "Records"),
    h("p", { class: "soft" }, "Each wipe leaves a signed record, which outlives its cluster."),
    pager.controls(listed.value?.total ?? 0),
    listed.show(({ records }) => records.length > 0 && h("div", { class: "card" }, table(["Record", "Outcome", "Disk", "Finished", "Cluster", "Machine"], records.map(row)))),
  ];
}

/**
 * @param {string} name
 * @param {string} text
 */
function save(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));

  h("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/** @type {View} */
export function record(scene, id) {
  const found = new Loaded(scene, (signal) => get("records/{id}", { id }, signal));

  /** @param {string[]} texts */
  const lines = (texts) => texts.length > 0 && texts.map((text) => h("div", {}, text));

  return () => [
    h("div", { class: "row" }, h("h1", {}, `Record ${id}`), found.value && h("span", { class: "row end screen" },
      h("button", { onclick: () => print() }, "Print"),
      h("button", { onclick: () => save(`${id}.json`, found.value?.export ?? "") }, "Save as JSON"))),
    found.show(({ signed }) => {
      const [r, w] = [signed?.record, signed?.record?.wipe];

      return signed && r && w && h("section", { class: "card" }, facts([
        ["Outcome", [outcome(w), !w.finished && ` ${whyNotWiped(w)}`]],
        ["Disk", identity(w.identity)],
        ["Model", w.identity?.model],
        ["Size", `${bytes(Number(w.size) || (w.identity?.size ?? 0))} (${count(Number(w.size) || Number(w.identity?.size), "byte")})`],
        ["Machine", w.machine],
        ["Cluster", `${r.cluster} (${r.incarnation})`],
        ["Asked by", `${r.requestedBy}, for ${r.occasion}`],
        ["Found", w.found],
        ["Mechanism", mechanisms[w.mechanism]],
        ["Tool", w.toolVersion],
        ["Started", when(w.started)],
        ["Finished", when(w.finished)],
        ["Verified", w.verification],
        ["NIST SP 800-88", r.nist80088 || "no level is claimed"],
        ["Zeroed", r.ranges.length > 0 && `${bytes(r.ranges.reduce((sum, span) => sum + Number(span.length), 0))} in ${count(r.ranges.length, "range")}`],
        ["Not looked into", lines(w.unmapped)],
        ["Notes", lines(r.notes)],
        ["Signer's key", h("code", {}, signed.keyId)],
        ["Signature", h("code", {}, signed.signature)],
      ]), h("p", { class: "soft" }, "The signature is over the record's JSON, and not over this page. ", h("code", {}, "cleanslate record verify FILE"), " checks it."));
    }),
  ];
}
