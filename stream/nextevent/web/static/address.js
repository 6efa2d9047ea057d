// The whole view is in the address, so it can be shared and survives a reload. It stands after the
// #, which a browser never sends, so that a subject's id reaches no proxy's log by way of a link.

export function here() {
  const [, page, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  return { page: page || "overview", query: new URLSearchParams(query) };
}

// A value may be a list. An empty one is left out.
export function queryOf(values) {
  const pairs = Object.entries(values).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  return new URLSearchParams(pairs.filter(([, value]) => value)).toString();
}

export function addressOf(page, values = {}) {
  const query = queryOf(values);
  return `#/${page === "overview" ? "" : page}${query && "?"}${query}`;
}

// Changes a part of this page's view, without a step in the browser's history.
export function amend(changes) {
  const { page, query } = here();
  const values = Object.fromEntries([...query.keys()].map((name) => [name, query.getAll(name)]));
  history.replaceState(null, "", addressOf(page, { ...values, ...changes }));
}
