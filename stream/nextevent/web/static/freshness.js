// Decides when a view that is not part of the overview must be asked for again.
//
// Asking at every poll would fill the audit record. But what was erased, or was given by a model or
// a server that has gone, must not stay on the screen.

// On Kafka a removal reaches the population's counts a little after it reaches the totals.
const POLLS_TO_SETTLE = 3;

export class Freshness {
  #removals;
  #pollsLeft = 0;

  // Call this once a poll.
  isDue({ totals: { dropped, model } }) {
    const removals = JSON.stringify([dropped["erased-subjects"], dropped["merged-subjects"], dropped.retracted, model]);
    if (this.#removals && removals !== this.#removals) this.#pollsLeft = POLLS_TO_SETTLE;
    this.#removals = removals;
    if (!this.#pollsLeft) return false;
    this.#pollsLeft--;
    return true;
  }

  expire() {
    this.#pollsLeft ||= 1;
  }
}
