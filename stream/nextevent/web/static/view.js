// A part of a page that is drawn from requests of its own: one item, or one subject.

import { byId, fill, quiet } from "./dom.js";
import { Freshness } from "./freshness.js";
import { causeOf } from "./server.js";

export class View {
  #freshness = new Freshness();
  #latestTurn = 0;
  #isLoading = false;

  // `load(show, overview)` asks, and calls `show` with the content as often as it has more. It
  // returns true if it should be tried again. `isFirst` tells it that nothing is on the screen yet.
  constructor(id, load) {
    Object.assign(this, { element: byId(id), load });
  }

  // Empties it. Answers to earlier requests are ignored from now on.
  reset(text = "Loading…") {
    this.#latestTurn++;
    this.#isLoading = false;
    this.isFirst = true;
    this.#freshness.expire();
    this.element.replaceChildren(quiet(text));
  }

  expire() {
    this.#freshness.expire();
  }

  async poll(overview) {
    if (this.#isLoading || !this.#freshness.isDue(overview)) return;
    const turn = ++this.#latestTurn;
    const show = (...content) => turn === this.#latestTurn && fill(this.element, content);
    this.#isLoading = true;
    let isUnsettled = true;
    try {
      isUnsettled = await this.load(show, overview, this.isFirst);
    } catch (error) {
      show(quiet(causeOf(error)));
    }
    if (turn !== this.#latestTurn) return;
    this.#isLoading = this.isFirst = false;
    if (isUnsettled) this.#freshness.expire();
  }
}
