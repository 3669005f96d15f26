// Shows a long list a page at a time.

import { h, input } from "./dom.js";

export class Pager {
  search = "";
  offset = 0;

  /**
   * @param {string} noun in the plural
   * @param {number} size
   * @param {() => void} changed
   */
  constructor(noun, size, changed) {
    this.noun = noun;
    this.size = size;
    this.changed = changed;
  }

  /**
   * @template T
   * @param {T[]} items
   * @param {(item: T) => string} wordsOf what a search finds it by
   * @param {(page: T[]) => Child} draw
   * @returns {Child}
   */
  show(items, wordsOf, draw) {
    const search = this.search.trim().toLowerCase();
    const found = search ? items.filter((item) => wordsOf(item).toLowerCase().includes(search)) : items;

    if (this.offset >= found.length) this.offset = 0;

    return h("div", { key: this.noun },
      (items.length > this.size || this.search) && this.controls(found.length),
      found.length > 0 && draw(found.slice(this.offset, this.offset + this.size)));
  }

  /** @param {number} total */
  controls(total) {
    /**
     * A button that is disabled would lose the focus.
     * @param {string} label
     * @param {number} offset
     */
    const turn = (label, offset) => {
      const there = offset >= 0 && offset < total;

      return h("button", { "aria-disabled": String(!there), "aria-label": `${label} ${this.noun}`, onclick: () => there && this.#go(offset, this.search) }, label);
    };

    const range = `${(this.offset + 1).toLocaleString("en")} to ${Math.min(this.offset + this.size, total).toLocaleString("en")}`;

    return h("div", { class: "row screen" },
      h("input", { type: "search", "aria-label": `Search the ${this.noun}`, placeholder: `Search the ${this.noun}`, oninput: (e) => this.#go(0, input(e).value) }),
      h("span", { class: "soft end" }, total > 0 ? `${range} of ${total.toLocaleString("en")}` : `no ${this.noun}`),
      turn("Previous", this.offset - this.size), turn("Next", this.offset + this.size));
  }

  /**
   * @param {number} offset
   * @param {string} search
   */
  #go(offset, search) {
    [this.offset, this.search] = [offset, search];
    this.changed();
  }
}
