// @ts-check
// The list of launches.

const ROW_HEIGHT = 48;

/** `key` is the part of the address that the list was made for. */
const list = { key: "", launches: /** @type {Launch[]} */ ([]), longest: 1 };

/** Its verdict, or else what says that it has none. @param {Launch} launch */
const kindOf = (launch) => launch.timing?.verdict.kind ?? "instant";

/** @param {{name: string, shapes: string}} op */
const opKey = ({ name, shapes }) => `${name} ${shapes}`.trim();

/** The first kernel stands for a launch that has no op. @param {Launch} launch */
const launchName = (launch) => (launch.name === launch.kernels.join(" ") ? (launch.kernels[0] ?? "") : launch.name);

/** @type {WeakMap<Launch, string>} */
const searchTexts = new WeakMap();

/** @param {Launch} launch */
function searchText(launch) {
  const { name, shapes, call, site, regions, kernels } = launch;
  const text = searchTexts.get(launch) ?? [name, shapes, call, site, ...regions, ...kernels, kindOf(launch)].join(" ").toLowerCase();
  searchTexts.set(launch, text);
  return text;
}

/** Only the rows in sight exist, however many launches there are. */
function showRows() {
  const [{ scrollTop, clientHeight }, shown] = [byId("list"), shownLaunch()];
  const first = Math.floor(scrollTop / ROW_HEIGHT);
  const rows = list.launches.slice(first, first + Math.ceil(clientHeight / ROW_HEIGHT) + 1).map((launch, nth) => {
    const name = html("span", "name", launchName(launch), html("span", "note", launch.shapes && ` ${launch.shapes}`));
    const row = html("div", "row", name, html("span", "note", `#${launch.index}`), chip(kindOf(launch)));
    const cycles = launch.timing?.cycles;
    if (cycles !== undefined) row.append(bar(cycles / list.longest, VERDICTS[kindOf(launch)]), html("span", "note", whole(cycles)));
    Object.assign(row, { role: "option", ariaSelected: String(launch === shown), onclick: () => go({ launch: launch.index }) });
    row.style.top = `${(first + nth) * ROW_HEIGHT}px`;
    return tipped(row, [launch.shapes, launch.site, ...launch.kernels].filter(Boolean).join("\n"));
  });
  byId("rows").replaceChildren(...rows);
}

/** The launches that the address asks for. A number finds that launch first, and `#` and a number finds it alone. */
function findLaunches() {
  const [op, line, region, byIndex] = [chosen("op"), chosen("line"), chosen("region"), chosen("order") === "index"];
  const words = chosen("filter").toLowerCase().split(/\s+/).filter(Boolean);
  const names = (/** @type {string} */ word, /** @type {Launch} */ launch) => word.replace(/^#/, "") === String(launch.index);
  const found = launches.filter((launch) =>
    (!op || opKey(launch) === op) && (!line || launch.line === line) && (!region || launch.regions.includes(region)) &&
    words.every((word) => word === "#" || names(word, launch) || searchText(launch).includes(word)));
  if (!byIndex) found.sort((a, b) => (b.timing?.cycles ?? -1) - (a.timing?.cycles ?? -1));
  const named = found.findIndex((launch) => words.some((word) => names(word, launch)));
  if (named > 0) found.unshift(...found.splice(named, 1));
  return found;
}

function showListTotals() {
  const timed = list.launches.filter(isTimed);
  /** @type {Map<string, number>} */
  const kinds = new Map();
  timed.forEach(({ timing }) => kinds.set(timing.verdict.kind, (kinds.get(timing.verdict.kind) ?? 0) + timing.cycles));
  const [cycles, parts] = [sum([...kinds.values()]), [...kinds].sort((a, b) => b[1] - a[1])];
  byId("kinds").replaceChildren(...parts.map(([kind, part]) => patch(VERDICTS[kind], shareOf(part, cycles))));
  byId("kind-names").replaceChildren(...parts.map(([kind, part]) => swatch(VERDICTS[kind], `${kind} ${percent(shareOf(part, cycles))}`)));
  const instant = list.launches.length - timed.length;
  const sums = instant && !timed.length ? "none timed" : `${whole(cycles)} cycles${instant ? ` in the ${whole(timed.length)} timed` : ""}`;
  const missing = run.all.launches - launches.length;
  const room = missing ? `. Left out to limit the page's size: ${whole(missing)}` : "";
  byId("listed").textContent = `${whole(list.launches.length)} of ${counted(run.all.launches, "launch", "launches")}, ${sums}${room}`;
  const group = chosen("op") || fileName(chosen("line")) || chosen("region");
  byId("group").replaceChildren(html("span", "name", `Showing only ${group}`), button("Show all", () => go(NO_GROUP)));
  byId("group").hidden = !group;
}

function showList() {
  const [box, key] = [byId("list"), JSON.stringify(/** @type {Key[]} */ (["filter", "order", "op", "line", "region"]).map(chosen))];
  const isNew = key !== list.key;
  if (isNew) {
    Object.assign(list, { key, launches: findLaunches() });
    list.longest = list.launches.reduce((most, launch) => Math.max(most, launch.timing?.cycles ?? 0), 1);
    showListTotals();
    byId("rows").style.height = `${list.launches.length * ROW_HEIGHT}px`;
    box.scrollTop = 0;
  }
  // Whoever types a filter wants to see its first finds, and not the launch that was chosen before.
  const nth = isNew && document.activeElement === byId("filter") ? -1 : list.launches.indexOf(/** @type {Launch} */ (shownLaunch()));
  if (nth >= 0) box.scrollTop = Math.min(Math.max(box.scrollTop, (nth + 1) * ROW_HEIGHT - box.clientHeight), nth * ROW_HEIGHT);
  showRows();
}

/** The launch that the address names. A run of one launch, with no op, has no totals to show instead. */
function shownLaunch() {
  const index = chosen("launch");
  return index ? launches.find((launch) => launch.index === Number(index)) : hasTotals() ? undefined : launches[0];
}

const hasTotals = () => run.all.launches !== 1 || run.lines.length > 0 || run.regions.length > 0;

byId("list").addEventListener("keydown", (event) => {
  const [step, shown] = [{ ArrowDown: 1, ArrowUp: -1 }[event.key], shownLaunch()];
  const next = step && list.launches[list.launches.findIndex((launch) => launch === shown) + step];
  if (!next) return;
  event.preventDefault();
  go({ launch: next.index }, Boolean(shown));
});
byId("list").addEventListener("scroll", showRows);
byId("filter").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && list.launches.length) go({ launch: list.launches[0].index });
});
