// @ts-check
// The pictures: the chip's map, the roofline and a tile's timeline.

/** @param {string} colour @param {number} share */
const tint = (colour, share) => `color-mix(in oklab, ${colour} ${Math.round(100 * Math.min(share, 1))}%, var(--well))`;

/** From pale yellow for an idle link to dark red for a full one. @param {number} share */
const heat = (share) => `oklch(${0.9 - 0.4 * share} ${0.09 + 0.13 * share} ${95 - 75 * share})`;

/** @param {Tile} tile */
const tileName = (tile) => `Tile ${tile.tile.join(",")}`;

/** The share of a launch that colours a tile. @param {Tile} tile @param {number} cycles @param {string} metric */
function tileShare(tile, cycles, metric) {
  const span = Math.max(...tile.cores.map((core) => core.cycles));
  /** @type {Record<string, number>} */
  const busy = { ...tile.busy, math: tile.busy.fpu + tile.busy.sfpu, conflicts: tile.l1_conflict_cycles, span };
  return Math.min(busy[metric] / Math.max(cycles, 1), 1);
}

/** @param {Summary} launch @param {Detail} detail @param {number} shown @param {(tile: number) => void} pick */
function drawMap(launch, detail, shown, pick) {
  const [PITCH, SIDE, MARGIN] = [40, 26, 22];
  const { width, places } = run.floor;
  const [map, cycles, height] = [byId("map"), Math.max(launch.cycles, 1), places.length / width];
  const centre = (/** @type {number} */ coordinate) => MARGIN + PITCH * coordinate + PITCH / 2;
  map.setAttribute("viewBox", `0 0 ${width * PITCH + MARGIN + 8} ${height * PITCH + MARGIN + 8}`);
  map.replaceChildren();
  for (let x = 0; x < width; x++) map.append(svg("text", { x: centre(x), y: 7 }, String(x)));
  for (let y = 0; y < height; y++) map.append(svg("text", { x: 6, y: centre(y) }, String(y)));

  /** @type {Map<string, string>} */
  const edges = new Map();
  for (const [noc, [x, y], port, flits, stalled] of detail.links) {
    const text = `${percent(flits / cycles)} busy, ${whole(flits)} flits, ${whole(stalled)} cycles of backpressure`;
    const share = Math.min((chosen("heat") === "load" ? flits : stalled) / cycles, 1);
    const [sign, along, across] = [noc ? -1 : 1, port === "x" ? 1 : 0, port === "y" ? 1 : 0];
    if (along || across) {
      // An arrow in the gap after the router. Each NoC keeps to its own side.
      const point = (/** @type {number} */ far, /** @type {number} */ side) =>
        `${centre(x) + sign * (along * far + across * side)},${centre(y) + sign * (across * far + along * side)}`;
      const [near, far, half] = [SIDE / 2, PITCH - SIDE / 2, 1.5 + 3.5 * share];
      const corners = [[near, -half], [far - 4, -half], [far, 0], [far - 4, half], [near, half]];
      const points = corners.map(([length, side]) => point(length, side - 6)).join(" ");
      const name = `NoC ${noc}, along the ${along ? "row" : "column"} from (${x},${y})`;
      const look = { class: `noc${noc}`, points, fill: heat(share), opacity: Math.min(0.3 + 10 * share, 1) };
      map.append(tipped(svg("polygon", look), `${name}\n${text}`));
    } else {
      const line = `\nNoC ${noc} ${port === "ejection" ? "in" : "out"}: ${text}`;
      edges.set(`${x},${y}`, (edges.get(`${x},${y}`) ?? "") + line);
    }
  }

  const used = new Map(detail.tiles.map((tile, index) => [tile.place.join(), index]));
  const channels = 1 + Math.max(...places.map((place) => place.channel ?? 0));
  places.forEach(({ kind, tile: logical, channel }, nth) => {
    const [x, y] = [nth % width, Math.floor(nth / width)];
    const [index, corner] = [used.get(`${x},${y}`), { x: centre(x) - SIDE / 2, y: centre(y) - SIDE / 2 }];
    const square = svg("rect", { ...corner, width: SIDE, height: SIDE, rx: 4, fill: "transparent", stroke: "var(--rule)" });
    let [label, tip, share] = [{ ethernet: "eth", pcie: "pci" }[kind] ?? "", logical ? `Tile ${logical}, idle` : kind, 0];
    if (index !== undefined) {
      const tile = detail.tiles[index];
      share = tileShare(tile, cycles, chosen("metric"));
      const units = Object.entries(tile.busy).map(([unit, busy]) => `${unit} ${percent(busy / cycles)}`);
      [label, tip] = [whole(100 * share), `${tileName(tile)}\n${units.join(", ")}`];
      square.setAttribute("class", "tile");
      square.style.cssText = `fill: ${tint(ACCENT, share)}; ${index === shown ? "stroke: var(--ink); stroke-width: 2.5" : ""}`;
      square.addEventListener("click", () => pick(index));
    } else if (channel !== null) {
      const each = detail.dram.length / channels;
      const parts = detail.dram.slice(channel * each, (channel + 1) * each);
      share = parts.reduce((sum, part) => sum + part.busy_cycles, 0) / each / cycles;
      [label, tip] = [`D${channel}`, `DRAM ${channel}, ${percent(share)} busy`];
      square.style.fill = tint(DRAM_COLOUR, share);
    }
    const text = svg("text", { x: centre(x), y: centre(y), style: share ? `fill: ${share > 0.55 ? "#fff" : "var(--ink)"}` : "" }, label);
    map.append(tipped(square, `(${x},${y}) ${tip}${edges.get(`${x},${y}`) ?? ""}`), text);
  });

  const ramp = (/** @type {string} */ name, /** @type {(share: number) => string} */ colour) => {
    const scale = patch(`linear-gradient(to right, ${[0, 0.5, 1].map(colour).join()})`);
    scale.className = "ramp";
    return html("span", "", `${name} 0`, scale, "100%");
  };
  const ramps = [ramp("Tiles", (share) => tint(ACCENT, share)), ramp("Links", heat)];
  byId("map-legend").replaceChildren(...ramps, html("span", "", "NoC 0 → ↓"), html("span", "", "NoC 1 ← ↑"));
}

/**
 * The work of a launch is the cycles of its FPUs and SFPUs, so one roof holds for every operation and fidelity.
 * @param {Summary[]} launches @param {Summary} shown @param {(index: number) => void} pick
 */
function drawRoofline(launches, shown, pick) {
  const [LEFT, RIGHT, TOP, BOTTOM, X, Y] = [44, 430, 8, 216, [-4, 2], [-2, 2.6]];
  const scale = (/** @type {number} */ value, /** @type {number[]} */ [low, high]) =>
    Math.min(Math.max((Math.log10(value) - low) / (high - low), 0), 1);
  const x = (/** @type {number} */ value) => LEFT + (RIGHT - LEFT) * scale(value, X);
  const y = (/** @type {number} */ value) => BOTTOM - (BOTTOM - TOP) * scale(value, Y);
  const plot = byId("roofline");
  const path = (/** @type {string} */ d, /** @type {string} */ style) => plot.append(svg("path", { d, style, fill: "none" }));
  const label = (/** @type {number} */ x, /** @type {number} */ y, /** @type {string} */ text, anchor = "middle", turn = 0) =>
    plot.append(svg("text", { "text-anchor": anchor, transform: `translate(${x} ${y}) rotate(${turn})` }, text));
  plot.replaceChildren();
  for (let power = X[0]; power <= X[1]; power++) {
    const value = Number(`1e${power}`);
    path(`M${x(value)} ${TOP}V${BOTTOM}`, "stroke: var(--rule)");
    label(x(value), BOTTOM + 13, String(value));
    if (power < Y[0]) continue;
    path(`M${LEFT} ${y(value)}H${RIGHT}`, "stroke: var(--rule)");
    label(LEFT - 4, y(value) + 3, String(value), "end");
  }
  label((LEFT + RIGHT) / 2, BOTTOM + 29, "FPU and SFPU cycles for each byte of DRAM traffic");
  label(9, (TOP + BOTTOM) / 2, "Busy FPUs and SFPUs", "middle", -90);

  const [bandwidth, tiles] = [run.dram_bytes_per_cycle, run.floor.places.filter((place) => place.tile).length];
  const [foot, ridge] = [Math.max(10 ** X[0], 10 ** Y[0] / bandwidth), tiles / bandwidth];
  path(`M${bandwidth ? `${x(foot)} ${y(foot * bandwidth)}L${x(ridge)}` : LEFT} ${y(tiles)}H${RIGHT}`, "stroke: var(--ink); stroke-width: 1.5");
  label(RIGHT - 3, y(tiles) - 5, `${tiles} tiles`, "end");
  if (bandwidth) {
    const slope = (Math.atan2(y(10) - y(1), x(10) - x(1)) * 180) / Math.PI;
    label(x(1 / bandwidth) - 4, y(1) - 5, `DRAM, ${whole((bandwidth * run.floor.clock_mhz) / 1000)} GB/s`, "middle", slope);
  }
  if (shown.tile_count < tiles) {
    path(`M${bandwidth ? x(shown.tile_count / bandwidth) : LEFT} ${y(shown.tile_count)}H${RIGHT}`, "stroke: var(--soft); stroke-dasharray: 4 3");
    label(RIGHT - 3, y(shown.tile_count) + 12, `this launch's ${shown.tile_count}`, "end");
  }

  // Launches that fall on one spot share a dot.
  const spots = new Set();
  for (const launch of [...launches, shown]) {
    const busy = (launch.utilisation.fpu + launch.utilisation.sfpu) * launch.tile_count;
    const bytes = launch.dram_read_bytes + launch.dram_written_bytes;
    const [cx, cy] = [x(busy && (busy * launch.cycles) / bytes), y(busy)];
    const spot = `${Math.round(cx / 5)},${Math.round(cy / 5)}`;
    if (spots.has(spot) && launch !== shown) continue;
    spots.add(spot);
    const style = launch === shown ? "stroke: var(--ink); stroke-width: 2" : "opacity: 0.65";
    const dot = svg("circle", { cx, cy, r: launch === shown ? 6 : 3.5, fill: VERDICTS[launch.verdict.kind], style });
    dot.addEventListener("click", () => pick(launch.index));
    plot.append(tipped(dot, `#${launch.index} ${launch.kernels[0]}\n${whole(launch.cycles)} cycles, ${launch.verdict.kind}`));
  }
}

/**
 * A row of the timeline, with a pixel for each cell.
 * @param {Strip | undefined} strip @param {number} cycles
 * @param {(value: number, cycle: number) => [colour: string, height: number, tip: string]} look
 */
function drawStrip([cell, ...runs] = [0], cycles, look) {
  const step = Math.max(cell, 2 ** Math.floor(Math.log2(Math.max(cycles / 1024, 1))));
  const values = runs.flatMap((value, nth) => (nth % 2 ? [] : Array(runs[nth + 1]).fill(value)));
  const at = (/** @type {number} */ pixel) => look(values[(pixel * step) / cell] ?? 0, pixel * step);
  const canvas = Object.assign(document.createElement("canvas"), { width: Math.ceil(cycles / step), height: 18 });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  for (let pixel = 0; pixel < canvas.width; pixel++) {
    const [colour, share] = at(pixel);
    const height = Math.ceil(share * canvas.height);
    pen.fillStyle = colour;
    pen.fillRect(pixel, canvas.height - height, 1, height);
  }
  return tipped(canvas, (event) => {
    const pixel = Math.floor((Math.max(event.offsetX, 0) / canvas.clientWidth) * canvas.width);
    return `Cycle ${whole(pixel * step)}: ${at(pixel)[2]}`;
  });
}

/** @param {number} cycles */
function drawAxis(cycles) {
  const decade = 10 ** Math.floor(Math.log10(Math.max(cycles / 8, 1)));
  const step = decade * ([1, 2, 5].find((factor) => cycles / (decade * factor) <= 8) ?? 10);
  const axis = html("div", "axis note");
  for (let cycle = 0; cycle < 0.95 * cycles; cycle += step) {
    axis.appendChild(html("span", "", whole(cycle))).style.left = `${(100 * cycle) / cycles}%`;
  }
  return axis;
}

/** @param {Summary} launch @param {Tile} tile @param {Timeline | undefined} timeline */
function drawTimeline(launch, tile, timeline) {
  const [grid, cycles] = [byId("timeline"), Math.max(launch.cycles, 1)];
  /** @param {string} name @param {Strip | undefined} strip @param {Parameters<typeof drawStrip>[2]} look @param {Element} total */
  const row = (name, strip, look, total) =>
    grid.append(html("span", "name", name), timeline ? drawStrip(strip, cycles, look) : html("span", ""), total);
  grid.replaceChildren(html("span", "note", "cycle"), drawAxis(cycles), html("span", "note", "In all"));
  for (const core of tile.cores) {
    const [begin, causes] = [core.start - launch.start, Object.entries(core.causes)];
    const total = html("div", "stack", ...causes.map(([cause, spent]) => patch(causeLook(cause)[1], spent / cycles)));
    const parts = causes.sort((a, b) => b[1] - a[1]).map(([cause, spent]) => `${causeLook(cause)[0]}: ${whole(spent)}`);
    row(core.core.toUpperCase(), timeline?.cores[core.core], (code, cycle) => {
      if (cycle < begin || cycle >= begin + core.cycles) return ["", 0, "outside the kernel"];
      const [name, colour] = causeLook(run.groups[code % 16].replace("cb_", `cb${code >> 4}_`));
      return [colour, 1, name];
    }, tipped(total, [`${core.kernel}, ${whole(core.cycles)} cycles`, ...parts].join("\n")));
  }
  Object.values(tile.busy).forEach((busy, unit) => {
    const [name, total] = [["Unpack", "FPU", "SFPU", "Pack"][unit], html("span", "note", `${percent(busy / cycles)} busy`)];
    row(name, timeline?.units[unit], (share) => ["#5470e0", share / 100, `${share}% busy`], total);
  });
  for (const { index, pages, peak, mean } of tile.buffers) {
    const total = tipped(html("span", "note", `${mean.toFixed(1)} of ${pages} held`), `Pages, on average; at most ${peak}`);
    row(`Buffer ${index}`, timeline?.buffers[index], (held) => ["#1aa3a3", held / pages, `${held} of ${pages} pages`], total);
  }
  const groups = new Set(tile.cores.flatMap((core) => Object.keys(core.causes)).map((cause) => cause.replace(/^cb\d+/, "cb")));
  const shown = run.groups.filter((group) => groups.has(group)).map((group) => CAUSES[group]);
  byId("causes").replaceChildren(...shown.map(([name, colour]) => html("span", "", patch(colour), name)));
}
