// Shows machines by the names that the server gives them.

import { get } from "./api.js";

/** @type {Map<string, string>} By UUID, as of the last listing. */
const names = new Map();

/**
 * Lists machines, and keeps their names.
 * @param {{cluster?: string, withoutDisks?: boolean}} query
 * @param {AbortSignal} signal
 */
export async function listMachines(query, signal) {
  const listed = await get("machines", query, signal);

  for (const { id, name } of listed.machines) names.set(id, name);

  return listed;
}

/** @param {string} id */
export const nameOf = (id) => names.get(id) || id;

/**
 * Has a sentence speak of machines by their names. Any other UUID in it stays.
 * @param {string} sentence
 */
export const named = (sentence) => sentence.replace(/(?<=(?:^|[ (])(?:machine|control plane) )[0-9a-f-]{36}/g, nameOf);

/**
 * What a machine's card is headed with. That has the whole UUID anyway.
 * @param {string} id
 */
export const heading = (id) => ({ id, hostname: id.startsWith(nameOf(id)) ? "" : nameOf(id).split(" ")[0] });
