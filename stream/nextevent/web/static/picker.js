// A search for an item. It only ever gives one that the server knows, and never guesses among several.

import { queryOf } from "./address.js";
import { button, fill, make, setText, small } from "./dom.js";
import { named } from "./lists.js";
import { call, causeOf } from "./server.js";
import { atLeast, counted, words } from "./words.js";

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
    let matches;
    try {
      matches = await call(`dashboard/items?${queryOf({ q: text, unsold })}`);
    } catch (error) {
      return turn === latestSearch && show([], causeOf(error));
    }
    if (turn !== latestSearch) return;
    if (!matches.length) return show([], `No ${words.item}${unsold ? "" : " with counts"} has that in its name or id.`);
    const isSame = (name) => name.toLowerCase() === text.toLowerCase();
    const exact = matches.filter(({ item, name }) => isSame(item) || isSame(name));
    if (isSubmitted && exact.length === 1) return pick(exact[0]);
    show(matches, isSubmitted ? `Choose the ${words.item} that you mean.` : "");
  }

  input.oninput = () => search(false);
  input.onkeydown = ({ key }) => {
    if (key === "Escape") show([], "");
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    search(true);
  };
}
