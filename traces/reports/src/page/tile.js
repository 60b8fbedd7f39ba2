// @ts-check
// One tile of a launch: its cores, units and circular buffers over time, and where its cores' cycles go.

/**
 * @param {Strip | undefined} strip @param {number} cycles
 * @param {(value: number, cycle: number) => [colour: string, height: number, tip: string]} look
 */
function drawSamples([cell, ...runs] = [0], cycles, look) {
  const step = Math.max(cell, 2 ** Math.floor(Math.log2(Math.max(cycles / 1024, 1))));
  const values = runs.flatMap((value, nth) => (nth % 2 ? [] : Array(runs[nth + 1]).fill(value)));
  return drawStrip(Math.ceil(cycles / step), (pixel) => {
    const [colour, height, tip] = look(values[(pixel * step) / cell] ?? 0, pixel * step);
    return [colour, height, `Cycle ${whole(pixel * step)}: ${tip}`];
  });
}

/** @param {TimedLaunch} launch @param {Tile} tile @param {Timeline | undefined} timeline */
function drawTimeline(launch, tile, timeline) {
  const [grid, cycles, axis] = [byId("timeline"), Math.max(launch.timing.cycles, 1), html("div", "axis note")];
  /** @param {string} name @param {Strip | undefined} strip @param {Parameters<typeof drawSamples>[2]} look @param {string} total */
  const row = (name, strip, look, total) =>
    grid.append(html("span", "name", name), html("span", "note total", total), timeline ? drawSamples(strip, cycles, look) : html("span", "strip"));
  grid.replaceChildren(html("span", "note", "cycle"), html("span", "note total", ""), axis);
  for (const core of tile.cores) {
    const begin = core.start - launch.timing.start;
    row(core.core.toUpperCase(), timeline?.cores[core.core], (code, cycle) => {
      if (cycle < begin || cycle >= begin + core.cycles) return ["", 0, "outside the kernel"];
      const [name, colour] = causeLook(run.groups[code % 16].replace("cb_", `cb${code >> 4}_`));
      return [colour, 1, name];
    }, `${whole(core.cycles)} cycles`);
  }
  /** @type {const} */ (["unpack", "fpu", "sfpu", "pack"]).forEach((key, unit) => {
    const total = `${percent(shareOf(tile.busy[key], cycles))} busy`;
    row(["Unpack", "FPU", "SFPU", "Pack"][unit], timeline?.units[unit], (share) => [UNIT_COLOUR, share / 100, `${share}% busy`], total);
  });
  for (const { index, pages, peak, mean } of tile.buffers) {
    const total = `mean ${mean.toFixed(1)}, peak ${peak} of ${pages}`;
    row(`Buffer ${index}`, timeline?.buffers[index], (held) => ["#1aa3a3", held / pages, `${held} of ${pages} pages`], total);
  }
  drawAxis(axis, 0, cycles, whole);
  const groups = new Set(tile.cores.flatMap((core) => Object.keys(core.causes)).map(causeGroup));
  byId("causes").replaceChildren(...run.groups.filter((group) => groups.has(group)).map((group) => swatch(CAUSES[group][1], CAUSES[group][0])));
}

/** @param {Tile} tile */
function showCores(tile) {
  const rows = tile.cores.map(({ core, kernel, cycles, causes }) => {
    const parts = Object.entries(causes).sort((a, b) => b[1] - a[1]);
    const stack = html("div", "stack", ...parts.map(([cause, spent]) => patch(causeLook(cause)[1], spent / cycles)));
    const names = parts.map(([cause, spent]) => swatch(causeLook(cause)[1], `${causeLook(cause)[0]}: ${whole(spent)}`));
    return [html("span", "", core.toUpperCase(), html("small", "", kernel)), html("div", "", stack, html("p", "legend", ...names))];
  });
  fillTable("cores", ["Core|text", "Cycles by cause|causes"], rows);
}

/** Shows the tile that the address names, or else the one that tells most. @param {TimedLaunch} launch @param {Detail} detail @param {Timeline[] | null} timelines */
function showTile(launch, detail, timelines) {
  const [wanted, focus] = [chosen("tile"), detail.tiles[detail.focus]];
  const tile = detail.tiles.find((tile) => tile.tile.join() === wanted) ?? focus;
  const timeline = tile === focus ? detail.timeline : timelines?.[detail.tiles.indexOf(tile)];
  const notes = [
    wanted && wanted !== tile.tile.join() && `This launch does not run on tile ${wanted}`,
    !timeline && `To limit the page's size, this launch has a timeline only for tile ${focus.tile}`,
    counted(tile.l1_bank_conflicts, "L1 bank conflict"),
    detail.tiles.length > 1 && "Click a tile on the map to see another",
  ];
  byId("tile-title").textContent = `${tileName(tile)} over time`;
  byId("tile-note").textContent = notes.filter(Boolean).join(". ");
  drawMap(launch, detail, tile);
  drawTimeline(launch, tile, timeline);
  showCores(tile);
  showLinks("tile-links", launch, detail.links.filter(([, place, port]) => place.join() === tile.place.join() && port !== "x" && port !== "y"));
}
