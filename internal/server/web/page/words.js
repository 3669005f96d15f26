// Spells what the API sends.

/**
 * Turns an enum's name into its last words, in lower case. Each that the page shows has two words before those.
 * @param {string} value
 */
export const word = (value) => value.toLowerCase().split("_").slice(2).join(" ");

/**
 * @param {number} n
 * @param {string} noun
 */
export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

/** @param {string | number} size */
export function bytes(size) {
  const power = Math.max(Math.floor(Math.log2(Number(size)) / 10), 0);
  const scaled = Number(size) / 1024 ** power;

  return `${scaled.toFixed(power > 0 && scaled < 10 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power]}`;
}

/** @param {number} milliseconds */
export function duration(milliseconds) {
  const seconds = Math.max(Math.round(milliseconds / 1000), 0);
  const minutes = Math.floor(seconds / 60);

  if (seconds < 60) return `${seconds} s`;

  return minutes < 60 ? `${minutes} min ${seconds % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** @param {string} [time] */
export const when = (time) => (time ? `${time.slice(0, 19).replace("T", " ")} UTC` : "-");

/** @param {API.DiskIdentity} [id] */
export function identity(id) {
  if (!id) return "unknown";

  const own = [id.serial && `serial ${id.serial}`, id.wwid && `wwid ${id.wwid}`].filter(Boolean).join(", ") || `no serial or wwid, bus path ${id.busPath}`;

  return id.partitionUuid ? `partition ${id.partitionLabel} (${id.partitionUuid}) on ${own}` : own;
}

/** @param {boolean} controlPlane */
export const role = (controlPlane) => (controlPlane ? "control plane" : "worker");

/** @type {Record<API.WipeMechanism, string>} */
export const mechanisms = {
  WIPE_MECHANISM_UNSPECIFIED: "",
  WIPE_MECHANISM_PROGRAM_QUICK: "cleanslate-wipe zeroes every label and reads it back; a thin pool or parity RAID is zeroed whole",
  WIPE_MECHANISM_PROGRAM_FULL: "cleanslate-wipe zeroes every byte and reads it back",
  WIPE_MECHANISM_TALOS_ZEROES: "Talos zeroes all of it, which can take hours; not read back",
  WIPE_MECHANISM_TALOS_FAST: "Talos clears signatures only, not read back",
};

/** @param {API.Wipe} wipe one that has not finished */
export function whyNotWiped(wipe) {
  const why = wipe.writtenOffBy ? `written off by ${wipe.writtenOffBy}` : wipe.gone ? `its machine is gone (${wipe.gone})` : wipe.failure || wipe.disowned || "still owed";
  const bad = wipe.bad.map((r) => `${r.length} bytes at offset ${r.offset}`).join(", ");

  return bad ? `${why}; bad sectors may still hold data (${bad}), and all else was zeroed` : why;
}

/**
 * @param {string[]} parts
 * @returns {string} the address of a view
 */
export const link = (...parts) => `#/${parts.map(encodeURIComponent).join("/")}`;
