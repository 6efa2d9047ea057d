// A search for an item. It only ever gives one that the server knows, and never guesses among several.
// The arrow keys move between the input and the matches, and Escape closes them.

import { queryOf } from "./address.js";
import { button, fill, make, setText, small } from "./dom.js";
import { named } from "./lists.js";
import { call, causeOf } from "./server.js";
import { atLeast, count, counted, words } from "./words.js";

export function choice(found, act) {
  const facts = [found.category, atLeast(found) + counted(found.support, words.counted)].filter(Boolean).join(" · ");
  return make("li", {}, button(act, { className: "entry" }, make("span", {}, named(found), small(facts))));
}

// The form holds an input, a paragraph for notes, and a list for the matches. With `unsold`, it
// also finds the catalogue's products that nobody has bought.
export function startPicker(form, onPick, unsold = false) {
  const [input, note, list] = ["input", "p", "ul"].map((tag) => form.querySelector(tag));
  let latestSearch = 0;

  function show(matches, text) {
    fill(list, matches.map((found) => choice(found, () => pick(found))));
    setText(note, text);
  }

  function pick(found) {
    latestSearch++;
    input.value = "";
    input.focus({ preventScroll: true });
    show([], "");
    onPick(found);
  }

  async function search(isSubmitted) {
    const turn = ++latestSearch;
    const text = input.value.trim();
    if (!text) return show([], "");
    let found;
    try {
      found = await call(`dashboard/items?${queryOf({ q: text, unsold })}`);
    } catch (error) {
      return turn === latestSearch && show([], causeOf(error));
    }
    if (turn !== latestSearch) return;
    const { items, total, exact } = found;
    if (!total) return show([], `No ${words.item}${unsold ? "" : " with counts"} has those words in its name or id.`);
    if (isSubmitted && (exact === 1)) return pick(items[0]);
    const extent = total > items.length ? `The first ${items.length} of ${count(total)} found. Add a word to narrow them.` : `${total} found.`;
    show(items, isSubmitted ? `${extent} Choose the ${words.item} that you mean.` : extent);
  }

  input.oninput = () => search(false);
  form.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      event.preventDefault();
      const stops = [input, ...list.querySelectorAll("button")];
      stops.at((Math.max(0, stops.indexOf(event.target)) + step) % stops.length).focus();
    } else if (event.key === "Escape") {
      latestSearch++;
      input.focus();
      show([], "");
    }
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    search(true);
  };
}
