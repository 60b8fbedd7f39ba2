// @ts-check
// The map of the chip, and the tables of its links and DRAM channels.

/** @param {string} colour @param {number} share */
const tint = (colour, share) => `color-mix(in oklab, ${colour} ${Math.round(100 * share)}%, var(--well))`;

/** The fuller a link, the more it stands out: darker on a light page, and brighter on a dark one. @param {number} share */
const heat = (share) =>
  `light-dark(oklch(${0.88 - 0.4 * share} ${0.1 + 0.11 * share} ${90 - 65 * share}), oklch(${0.44 + 0.5 * share} ${0.1 + 0.09 * share} ${40 + 62 * share}))`;

/** A legend's scale of colours. @param {string} name @param {(share: number) => string} shade */
function ramp(name, shade) {
  const scale = patch(`linear-gradient(to right, ${[0, 0.5, 1].map(shade).join()})`);
  scale.className = "ramp";
  return html("span", "", `${name} 0`, scale, "100%");
}

/** As in the simulator's reports. @param {{tile: Pair, place: Pair}} tile */
const tileName = ({ tile, place }) => `Tile ${tile} (NoC ${place})`;

/** As in a verdict. @param {Link} link */
function linkName([noc, place, port]) {
  const which = { x: "along the row from", y: "along the column from", ejection: "into the tile at", injection: "out of the tile at" }[port];
  return `NoC ${noc}'s link ${which} (${place})`;
}

const WORK = ["running", "cache_miss", "l1_conflict"];

/** @param {Core} core @param {string[]} groups */
const spentOn = (core, groups) => sum(Object.entries(core.causes).map(([cause, cycles]) => (groups.includes(causeGroup(cause)) ? cycles : 0)));

/** The cycles of a tile's core that spends most on some causes. @param {string[]} groups */
const mostOn = (groups) => (/** @type {Tile} */ tile) => Math.max(...tile.cores.map((core) => spentOn(core, groups)));

const WAIT_COLOUR = "#c03fa8";

/** What can colour the tiles: its name, its colour, and a tile's cycles of it. @type {Record<string, [string, string, (tile: Tile) => number]>} */
const TILE_METRICS = {
  math: ["FPU and SFPU busy", ACCENT, (tile) => tile.busy.fpu + tile.busy.sfpu],
  unpack: ["unpackers busy", ACCENT, (tile) => tile.busy.unpack],
  pack: ["packers busy", ACCENT, (tile) => tile.busy.pack],
  running: ["busiest core running", ACCENT, mostOn(WORK)],
  span: ["time in kernels", ACCENT, (tile) => Math.max(...tile.cores.map((core) => core.cycles))],
  waiting: ["waiting, mean of the cores", WAIT_COLOUR, (tile) => sum(tile.cores.map((core) => core.cycles - spentOn(core, WORK))) / tile.cores.length],
  noc: ["a core waits on the NoC", WAIT_COLOUR, mostOn(["noc_barrier", "noc_issue"])],
  semaphore: ["a core waits on semaphores", WAIT_COLOUR, mostOn(["semaphore"])],
  data: ["a core waits for data", WAIT_COLOUR, mostOn(["cb_data"])],
  space: ["a core waits for room", WAIT_COLOUR, mostOn(["cb_space"])],
  conflicts: ["L1 conflicts", WAIT_COLOUR, (tile) => tile.l1_conflict_cycles],
};

/** The one that shows each verdict, unless the user chooses. @type {Record<string, string>} */
const VERDICT_METRICS = {
  dram: "noc", link: "noc", latency: "noc", unpack: "unpack", pack: "pack", core: "running", issue: "running",
  buffer: "data", semaphore: "semaphore", ethernet: "semaphore", mixed: "waiting",
};

/** A channel's load is the mean of its controllers'. @param {TimedLaunch} launch @param {Detail} detail */
function channelsOf(launch, detail) {
  const [length, { cycles }] = [floorOf(launch).dram_channels, launch.timing];
  const each = detail.dram.length / length;
  return Array.from({ length }, (_, channel) => {
    const controllers = detail.dram.slice(channel * each, (channel + 1) * each);
    const total = (/** @type {keyof Controller} */ key) => sum(controllers.map((controller) => controller[key]));
    const loads = controllers.map((controller) => shareOf(controller.busy_cycles, cycles));
    return { load: sum(loads) / each, loads, rate: total("gb_per_s"), read: total("read_bytes"), written: total("written_bytes") };
  });
}

/** @param {TimedLaunch} launch @param {Detail} detail */
function showDram(launch, detail) {
  const channels = channelsOf(launch, detail);
  const rows = channels.map(({ load, loads, rate, read, written }, number) =>
    [`D${number}`, meter(load, DRAM_COLOUR), loads.map(percent).join(", "), rate.toFixed(1), size(read), size(written)]);
  const controllers = detail.dram.length > channels.length ? "Controllers|number" : "|none";
  fillTable("dram", ["", "Load|share", controllers, "GB/s|number", "Read|number", "Written|number"], rows);
}

/** The cycles by which links are coloured and ranked. @param {Link} link */
const linkCycles = (link) => link[chosen("links") === "stalls" ? 4 : 3];

/** The links to mark and list: the busiest first, and with the one that the verdict names. @param {TimedLaunch} launch @param {Detail} detail */
function busiestLinks(launch, detail) {
  const column = chosen("links") === "stalls" ? 4 : 3;
  const ranked = detail.links.filter((link) => link[column]).sort((a, b) => b[column] - a[column] || b[4] - a[4]);
  return ranked.filter((link, nth) => nth < 4 || isInVerdict(launch, link));
}

/** @param {TimedLaunch} launch @param {Link} link */
const isInVerdict = ({ timing: { verdict } }, link) => verdict.kind === "link" && verdict.text.includes(linkName(link));

/** @param {string} id @param {TimedLaunch} launch @param {Link[]} links */
function showLinks(id, launch, links) {
  const rows = links.map((link) => {
    const load = shareOf(link[3], launch.timing.cycles);
    return [linkName(link), meter(load, heat(Math.max(load, 0.4))), whole(link[3]), whole(link[4])];
  });
  fillTable(id, ["Link|text", "Load|share", "Flits|number wide", "Backpressure|number"], rows);
  byId(id).hidden = !links.length;
}

const [PITCH, SIDE, MARGIN] = [40, 26, 32];

/** @param {number} coordinate */
const centre = (coordinate) => MARGIN + PITCH * coordinate + PITCH / 2;

/** A link to the next router is an arrow in the gap, and one to or from the tile is a corner of that. @param {Link} link @param {number} share */
function linkCorners([noc, [x, y], port], share) {
  const sign = noc ? -1 : 1;
  if (port === "x" || port === "y") {
    // Each NoC keeps to its own side.
    const [near, far, half] = [SIDE / 2, PITCH - SIDE / 2, 1.5 + 3.5 * share];
    const corners = [[near, -half], [far - 4, -half], [far, 0], [far - 4, half], [near, half]].map(([length, side]) => [length, side - 6]);
    return corners.map((corner) => (port === "x" ? corner : corner.reverse())).map(([dx, dy]) => [centre(x) + sign * dx, centre(y) + sign * dy]);
  }
  const [side, out, leg] = [port === "ejection" ? -1 : 1, SIDE / 2 + 1, 5 + 5 * share];
  return [[out, out], [out - leg, out], [out, out - leg]].map(([dx, dy]) => [centre(x) + side * dx, centre(y) - sign * dy]);
}

/** Tiles are named by their column and row among the workers, and links by their place on NoC 0, so the map has both. @param {Element} map @param {Chip} chip */
function drawMapAxes(map, { width, places }) {
  const height = places.length / width;
  const [right, bottom] = [centre(width) - 2, centre(height) - 4];
  const label = (/** @type {string} */ kind, /** @type {number} */ x, /** @type {number} */ y, /** @type {unknown} */ text) =>
    text === undefined || map.append(svg("text", { class: kind, x, y }, String(text)));
  map.setAttribute("viewBox", `0 0 ${right + 18} ${bottom + 10}`);
  label("column-name", 16, 14, "tile");
  label("noc-name", right, bottom, "NoC");
  for (let x = 0; x < width; x++) {
    label("column", centre(x), 14, places.find((place, nth) => nth % width === x && place.tile)?.tile?.[0]);
    label("noc-x", centre(x), bottom, x);
  }
  for (let y = 0; y < height; y++) {
    label("tile-row", 16, centre(y), places.slice(y * width, (y + 1) * width).find((place) => place.tile)?.tile?.[1]);
    label("noc-y", right, centre(y), y);
  }
}

/** @param {TimedLaunch} launch @param {Detail} detail @param {Tile} shown */
function drawMap(launch, detail, shown) {
  const [map, { width, places }, { cycles, verdict }] = [byId("map"), floorOf(launch), launch.timing];
  const metric = Object.hasOwn(TILE_METRICS, chosen("tiles")) ? chosen("tiles") : (VERDICT_METRICS[verdict.kind] ?? "math");
  const [metricName, colour, measure] = TILE_METRICS[metric];
  const [used, channels] = [new Map(detail.tiles.map((tile) => [tile.place.join(), tile])), channelsOf(launch, detail)];
  byId("map-title").textContent = launch.chip === undefined ? "Chip" : `Chip ${launch.chip}`;
  map.replaceChildren();
  drawMapAxes(map, floorOf(launch));

  places.forEach(({ kind, tile: logical, channel }, nth) => {
    /** @type {Pair} */
    const place = [nth % width, Math.floor(nth / width)];
    const [tile, [x, y]] = [used.get(place.join()), place.map(centre)];
    const square = svg("rect", { x: x - SIDE / 2, y: y - SIDE / 2, width: SIDE, height: SIDE, rx: 4 });
    let [label, share] = [{ ethernet: "eth", pcie: "pci" }[kind] ?? "", 0];
    let tip = logical ? `${tileName({ tile: logical, place })}, idle` : `NoC ${place}: ${kind}`;
    const link = run.chip.mesh?.links.find(({ ends }) => ends.some((end) => end.chip === launch.chip && end.place.join() === place.join()));
    if (tile) {
      share = shareOf(measure(tile), cycles);
      [label, tip] = [whole(100 * share), `${tileName(tile)}\n${metricName}: ${percent(share)}`];
      square.setAttribute("class", tile === shown ? "tile shown" : "tile");
      square.style.fill = tint(colour, share);
      square.addEventListener("click", () => go({ tile: tile.tile.join() }));
    } else if (channel !== null) {
      share = channels[channel].load;
      [label, tip] = [`D${channel}`, `DRAM channel ${channel} (NoC ${place}), ${percent(share)} busy`];
      square.setAttribute("class", "channel");
      square.style.fill = tint(DRAM_COLOUR, share);
    } else if (link) {
      const [own, other] = link.ends[0].chip === launch.chip ? link.ends : [link.ends[1], link.ends[0]];
      [label, tip] = [`E${own.channel}`, `Ethernet channel ${own.channel} (NoC ${place}), linked to chip ${other.chip}`];
      square.setAttribute("class", "linked");
    }
    const ink = share > 0.65 ? (colour === ACCENT && tile ? "var(--card)" : "#fff") : tile || link || channel !== null ? "var(--ink)" : "var(--soft)";
    map.append(tipped(square, tip), svg("text", { class: tile ? "value" : "", x, y, style: `fill: ${ink}` }, label));
  });

  const busiest = busiestLinks(launch, detail);
  const rings = [];
  for (const link of detail.links) {
    const share = shareOf(linkCycles(link), cycles);
    const corners = linkCorners(link, share);
    const isMarked = link === busiest[0] || isInVerdict(launch, link);
    const style = `fill: ${heat(share)}; opacity: ${isMarked ? 1 : Math.min(0.2 + 8 * share, 1)}`;
    const arrow = svg("polygon", { class: `noc${link[0]} ${link[2]}`, points: corners.join(" "), style });
    map.append(tipped(arrow, `${linkName(link)}\n${percent(shareOf(link[3], cycles))} busy, ${whole(link[4])} cycles of backpressure`));
    if (!isMarked) continue;
    const [cx, cy] = [0, 1].map((axis) => sum(corners.map((corner) => corner[axis])) / corners.length);
    rings.push(svg("circle", { class: link === busiest[0] ? "busiest" : "named", cx, cy, r: 11 }));
  }
  map.append(...rings);
  showLinks("busiest", launch, busiest);

  const marks = [busiest.length ? `◯ the ${chosen("links") === "stalls" ? "most backpressure" : "busiest link"}` : "", rings.length > 1 ? "◌ the verdict's link" : ""].filter(Boolean);
  const notes = [...marks, "NoC 0: → ↓ and upper corners", "NoC 1: ← ↑ and lower corners", "Left corners are links into a tile, right corners are links out"];
  const ramps = [ramp(`Tiles, ${metricName}:`, (share) => tint(colour, share)), ramp("Links:", heat)];
  byId("map-legend").replaceChildren(...ramps, ...notes.map((note) => html("span", "", note)));
}

byId("tiles").append(...Object.entries(TILE_METRICS).map(([value, [name]]) => new Option(`Tiles: ${name}`, value)));
