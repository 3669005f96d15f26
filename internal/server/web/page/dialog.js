// Asks before a call is made, and tells what came of it.

import { Code, failureOf } from "./api.js";
import { h, patch } from "./dom.js";

/**
 * Opens a dialog. It closes once its act has succeeded, and else shows why that has not.
 * @param {string} title
 * @param {Child} content
 * @param {string} verb
 * @param {(field: (name: string) => string) => Promise<unknown>} act
 */
export function ask(title, content, verb, act) {
  const problem = h("div", { role: "alert" });
  const submit = h("button", { type: "submit", class: "danger" }, verb);
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const form = h("form", { onsubmit: send }, h("h2", {}, title), content, problem, h("div", { class: "row" }, cancel, submit));
  const dialog = open(title, form);

  /** @param {Event} event */
  async function send(event) {
    event.preventDefault();
    submit.disabled = true;

    try {
      await act((name) => String(new FormData(form).get(name)).trim());
      dialog.close();
    } catch (thrown) {
      patch(problem, h("p", { class: "card bad" }, explain(thrown)));
      submit.disabled = false;
      cancel.focus();
    }
  }
}

/**
 * Opens a dialog that only informs.
 * @param {string} title
 * @param {Child} content
 */
export function tell(title, content) {
  const close = h("button", { type: "button", onclick: () => dialog.close() }, "Close");
  const dialog = open(title, h("form", {}, h("h2", {}, title), content, h("div", { class: "row" }, close)));
}

/**
 * @param {string} title
 * @param {HTMLFormElement} form
 */
function open(title, form) {
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() }, form);

  document.body.append(dialog);
  dialog.showModal();

  return dialog;
}

/** @param {unknown} thrown by a call that changes something */
export function explain(thrown) {
  const { code, message } = failureOf(thrown);

  return code === Code.unavailable ? `${message}, so it is not known whether this was done` : message;
}

/**
 * @param {string} name
 * @param {string} label
 */
export const field = (name, label) => h("label", {}, label, h("input", { type: "text", name, autocomplete: "off", spellcheck: "false" }));
