// Decides when a view that is not part of the overview must be asked for again.
//
// What was erased, or was given by a model or a server that has gone, must leave the screen at once.
// Other events are followed at a slower pace, since each look at a subject is audited.

// On Kafka an event reaches the population's counts a little after it reaches the totals.
const POLLS_TO_SETTLE = 3;

export class Freshness {
  #removals;
  #events;
  #pollsLeft = 0;
  #looksLeft = 0;
  #lookedAt = 0;

  constructor(secondsBetweenLooks = 4) {
    this.pause = 1000 * secondsBetweenLooks;
  }

  // Call this once a poll. It gives "now", or "soon" for ordinary events, or false.
  isDue({ totals: { dropped, model, events } }) {
    const removals = JSON.stringify([dropped["erased-subjects"], dropped["merged-subjects"], dropped.retracted, model]);
    if (this.#removals && removals !== this.#removals) this.#pollsLeft = POLLS_TO_SETTLE;
    if (this.#removals && events !== this.#events) this.#looksLeft = 2;
    [this.#removals, this.#events] = [removals, events];
    const due = this.#pollsLeft ? "now" : "soon";
    if (this.#pollsLeft) this.#pollsLeft--;
    else if (this.#looksLeft && Date.now() - this.#lookedAt >= this.pause) this.#looksLeft--;
    else return false;
    this.#lookedAt = Date.now();
    return due;
  }

  expire() {
    this.#pollsLeft ||= 1;
  }
}
