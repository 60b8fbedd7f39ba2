// @ts-check
// The list of launches, and the one that is shown.

const ROW_HEIGHT = 48;

/** Each launch, with the first one of its sort if that is another. @type {[AnySummary, number | null][]} */
const summaries = block("summaries");
const launches = summaries.map(([launch]) => launch);
const timed = launches.filter((launch) => launch.cycles !== null);
const longest = timed.reduce((most, launch) => Math.max(most, launch.cycles), 1);

/** @type {{listed: AnySummary[], launch?: AnySummary, detail?: Detail | null, timelines?: Timeline[] | null, tile: number}} */
const view = { listed: [], tile: 0 };

/** Its verdict, or else what says that it has none. @param {AnySummary} launch */
const kindOf = (launch) => (launch.cycles === null ? "instant" : launch.verdict.kind);

/** Only the rows in sight exist, however many launches there are. */
function showRows() {
  const list = byId("list");
  const first = Math.floor(list.scrollTop / ROW_HEIGHT);
  const rows = view.listed.slice(first, first + Math.ceil(list.clientHeight / ROW_HEIGHT) + 1).map((launch, nth) => {
    const kind = kindOf(launch);
    const row = html("div", "row", html("span", "name", launch.kernels[0]), html("span", "note", `#${launch.index}`));
    row.append(chip(kind));
    if (launch.cycles !== null) row.append(bar(launch.cycles / longest, VERDICTS[kind]), html("span", "note", whole(launch.cycles)));
    Object.assign(row, { role: "option", ariaSelected: String(launch === view.launch), onclick: () => show(launch.index) });
    row.style.top = `${(first + nth) * ROW_HEIGHT}px`;
    return tipped(row, launch.kernels.join("\n"));
  });
  byId("rows").replaceChildren(...rows);
}

function showList() {
  const words = chosen("filter").toLowerCase().split(/\s+/);
  view.listed = launches.filter((launch) => {
    const text = `${launch.kernels.join(" ")} ${kindOf(launch)}`.toLowerCase();
    return words.every((word) => text.includes(word));
  });
  view.listed.sort((a, b) => (chosen("order") === "cycles" ? (b.cycles ?? -1) - (a.cycles ?? -1) : 0) || a.index - b.index);
  /** @type {Map<string, number>} */
  const kinds = new Map();
  const measured = view.listed.filter((launch) => launch.cycles !== null);
  measured.forEach(({ verdict, cycles }) => kinds.set(verdict.kind, (kinds.get(verdict.kind) ?? 0) + cycles));
  const cycles = [...kinds.values()].reduce((sum, part) => sum + part, 0);
  const parts = [...kinds].sort((a, b) => b[1] - a[1]);
  byId("kinds").replaceChildren(
    ...parts.map(([kind, part]) => tipped(patch(VERDICTS[kind], part / cycles), `${kind}: ${percent(part / cycles)} of the cycles`)),
  );
  const instant = view.listed.length - measured.length;
  const sums = instant && !measured.length ? "none timed" : `${whole(cycles)} cycles${instant ? ` in the ${whole(measured.length)} timed` : ""}`;
  byId("listed").textContent = `${whole(view.listed.length)} of ${whole(run.launches)} launches, ${sums}`;
  byId("rows").style.height = `${view.listed.length * ROW_HEIGHT}px`;
  byId("list").scrollTop = 0;
  showRows();
}

/** @param {AnySummary} launch */
function showSummary(launch) {
  const [name, ...others] = launch.kernels;
  byId("title").replaceChildren(`#${launch.index} ${name} `, html("small", "", others.join(" · ")));
  const text = launch.cycles === null ? "It ran at the instant speed, which counts no cycles." : launch.verdict.text;
  byId("verdict").replaceChildren(chip(kindOf(launch)), text);
  const figure = (/** @type {string} */ name, /** @type {string} */ value) =>
    html("div", "", html("span", "note", name), html("b", "", value));
  if (launch.cycles === null) return byId("figures").replaceChildren(figure("Tiles", whole(launch.tile_count)));
  const { unpack, fpu, sfpu, pack, dram } = launch.utilisation;
  const shares = { Unpack: unpack, FPU: fpu, SFPU: sfpu, Pack: pack, DRAM: dram, "Busiest link": launch.hottest_link };
  const figures = [figure("Cycles", whole(launch.cycles)), figure("Time", duration(launch.cycles)), figure("Tiles", whole(launch.tile_count))];
  byId("figures").replaceChildren(...figures);
  for (const [name, share] of Object.entries(shares)) {
    byId("figures").appendChild(figure(name, percent(share))).append(bar(share, ACCENT));
  }
}

/** @param {Summary} launch @param {Channel[]} channels */
function showDram(launch, channels) {
  const cells = channels.flatMap((channel, number) => {
    const share = channel.busy_cycles / Math.max(launch.cycles, 1);
    const tip = `${percent(share)} busy: ${whole(channel.read_bytes)} bytes read, ${whole(channel.written_bytes)} written`;
    const parts = [html("span", "note", String(number)), bar(share, DRAM_COLOUR), html("span", "note", `${channel.gb_per_s.toFixed(1)} GB/s`)];
    return parts.map((part) => tipped(part, tip));
  });
  byId("dram").replaceChildren(...cells);
}

/** @param {Line[]} lines */
function showLines(lines) {
  /** @type {Map<string, HTMLElement>} */
  const kernels = new Map();
  for (const { kernel, core, place, text, cycles, kernel_cycles } of lines) {
    const [heading, share] = [`${core.toUpperCase()} ${kernel}`, cycles / kernel_cycles];
    const key = `${heading} ${kernel_cycles}`;
    const table = kernels.get(key) ?? html("div", "", html("h4", "", heading));
    kernels.set(key, table);
    if (share < 0.005) continue;
    const file = html("span", "place", html("bdi", "", place.slice(place.lastIndexOf("/") + 1)));
    const row = html("div", "line", html("span", "", percent(share)), bar(share, ACCENT), file, html("span", "code", text));
    table.append(tipped(row, `${place}\n${text}\n${whole(cycles)} cycles`));
  }
  byId("lines").replaceChildren(...kernels.values());
}

/** @param {number} index */
function showTile(index) {
  const { launch, detail } = view;
  if (!launch || launch.cycles === null || !detail) return;
  view.tile = index;
  const timeline = index === detail.focus ? detail.timeline : (view.timelines ??= block(`timelines-${launch.index}`))?.[index];
  const [tile, kept] = [detail.tiles[index], tileName(detail.tiles[detail.focus]).toLowerCase()];
  byId("tile-title").textContent = `${tileName(tile)} over time`;
  byId("tile-note").textContent = timeline
    ? `${whole(tile.l1_bank_conflicts)} L1 bank conflicts. Click a tile on the map to see another`
    : `For this launch the page had room only for the timeline of ${kept}`;
  drawMap(launch, detail, index, showTile);
  drawTimeline(launch, tile, timeline);
}

/** @param {number} index */
function show(index) {
  const [launch, like] = summaries.find(([launch]) => launch.index === index) ?? [];
  if (!launch) return;
  /** @type {Detail | null} */
  const detail = block(`detail-${index}`);
  Object.assign(view, { launch, detail, timelines: null });
  showRows();
  showSummary(launch);
  ["map-section", "dram-section", "tile-section", "lines-section"].forEach((id) => (byId(id).hidden = !detail));
  byId("roofline-section").hidden = launch.cycles === null;
  if (launch.cycles === null) return byId("missing").replaceChildren();
  drawRoofline(timed, launch, show);
  byId("missing").replaceChildren(detail ? "" : "The page had no room for this launch's tiles, links and lines. ");
  if (detail) {
    showDram(launch, detail.dram);
    showLines(detail.lines);
    showTile(detail.focus);
  } else if (document.getElementById(`detail-${like}`)) {
    byId("missing").appendChild(html("button", "", `Show #${like}, which is like it`)).onclick = () => show(Number(like));
  }
}

byId("list").addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const [list, nth] = [byId("list"), view.listed.findIndex((launch) => launch === view.launch) + (step ?? 0)];
  if (!step || !view.listed[nth]) return;
  event.preventDefault();
  list.scrollTop = Math.min(Math.max(list.scrollTop, (nth + 1) * ROW_HEIGHT - list.clientHeight), nth * ROW_HEIGHT);
  show(view.listed[nth].index);
});
byId("list").addEventListener("scroll", showRows);
addEventListener("resize", showRows);
["filter", "order"].forEach((id) => byId(id).addEventListener("input", showList));
["metric", "heat"].forEach((id) => byId(id).addEventListener("input", () => showTile(view.tile)));

byId("totals").textContent = [
  `${run.totals.arch} at ${whole(run.floor.clock_mhz)} MHz`,
  `${whole(run.launches)} launch${run.launches === 1 ? "" : "es"}`,
  run.totals.cycles === null && !timed.length
    ? "at the instant speed, which counts no cycles"
    : `${whole(run.launch_cycles)} cycles (${duration(run.launch_cycles)}) in ${run.totals.cycles === null ? "timed launches" : "kernels"}`,
].join(" · ");
showList();
if (view.listed.length) show(view.listed[0].index);
else document.querySelector("main")?.replaceChildren(html("section", "", "The run had no launches."));
