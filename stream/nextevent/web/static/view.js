// A part of a page that is drawn from requests of its own: one item, or one subject.

import { byId, fill, quiet } from "./dom.js";
import { Freshness } from "./freshness.js";
import { causeOf } from "./server.js";

export class View {
  #freshness;
  #latestTurn = 0;
  #isLoading = false;

  // `load(show, overview, isFirst, isOutdated)` asks, and calls `show` whenever it has more. It
  // returns true if it should be tried again. `isFirst` tells it that nothing is on the screen yet,
  // and `isOutdated` that it must reuse nothing.
  constructor(id, load, secondsBetweenLooks) {
    this.#freshness = new Freshness(secondsBetweenLooks);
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
    const due = !this.#isLoading && this.#freshness.isDue(overview);
    if (!due) return;
    const turn = ++this.#latestTurn;
    const show = (...content) => turn === this.#latestTurn && fill(this.element, content);
    this.#isLoading = true;
    let isUnsettled = true;
    try {
      isUnsettled = await this.load(show, overview, this.isFirst, due === "now");
    } catch (error) {
      show(quiet(causeOf(error)));
    }
    if (turn !== this.#latestTurn) return;
    this.#isLoading = this.isFirst = false;
    if (isUnsettled) this.#freshness.expire();
  }
}
