// @ts-check
// What is shown is in the address and nowhere else, so that reloading, going back and sending the address all keep it.

/**
 * @typedef {"launch" | "chip" | "tile" | "tiles" | "links" | "filter" | "order" | "op" | "line" | "region" | "span" | "all"} Key
 * @typedef {Partial<Record<Key, string | number>>} Changes An empty value removes its key.
 */

/** @param {Key} key */
const chosen = (key) => new URLSearchParams(location.hash.slice(1)).get(key) ?? "";

/** @param {Changes} changes */
function addressWith(changes) {
  const keys = new URLSearchParams(location.hash.slice(1));
  Object.entries(changes).forEach(([key, value]) => (value === "" ? keys.delete(key) : keys.set(key, String(value))));
  return `#${keys.toString().replaceAll("%2C", ",")}`;
}

/** Shows another view. One that only `adjusts` the present view is no step for the Back button. @param {Changes} changes */
function go(changes, adjusts = false) {
  const address = addressWith(changes);
  if (address !== (location.hash || "#")) history[adjusts ? "replaceState" : "pushState"](null, "", address);
  dispatchEvent(new Event("hashchange"));
}

/** A link to another view. @param {Changes} changes @param {...(Node | string)} children */
function linkTo(changes, ...children) {
  const link = Object.assign(html("a", "", ...children), { href: addressWith(changes) });
  link.addEventListener("click", (event) => {
    // With a key held, the browser opens it elsewhere.
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes);
  });
  return link;
}

/** The changes that list the launches of no one op, line or region. */
const NO_GROUP = { op: "", line: "", region: "" };
