// @ts-check
// The roofline. The work of a launch is the cycles of its FPUs and SFPUs, so one roof holds for every operation and fidelity.

/** @param {TimedLaunch} shown */
function drawRoofline(shown) {
  // Launches with no DRAM traffic have no place on the axis, and get a column beside it.
  const [LEFT, RIGHT, NO_DRAM, TOP, BOTTOM] = [48, 384, 416, 14, 216];
  const [plot, timed] = [byId("roofline"), launches.filter(isTimed).map((launch) => (launch.index === shown.index ? shown : launch))];
  const [bandwidth, tiles] = [floorOf(shown).dram_bytes_per_cycle, floorOf(shown).places.filter((place) => place.tile).length];
  const points = timed.filter(({ timing }) => timing.math_cycles).map((launch) => {
    const { math_cycles, dram_bytes, cycles } = launch.timing;
    return { launch, intensity: math_cycles / dram_bytes, busy: math_cycles / Math.max(cycles, 1) };
  });
  /** The powers of ten that hold all values. @param {number[]} values */
  const powers = (values) => values.filter(Number.isFinite).map(Math.log10)
    .reduce(([low, high], power) => [Math.min(low, Math.floor(power)), Math.max(high, Math.ceil(power))], [Infinity, -Infinity]);
  const ridge = tiles / bandwidth;
  const [X, Y] = [powers([ridge / 100, ridge * 3, ...points.map((it) => it.intensity)]), powers([1, tiles, ...points.map((it) => it.busy)])];
  const scale = (/** @type {number} */ value, /** @type {number[]} */ [low, high]) => (Math.log10(value) - low) / (high - low);
  const x = (/** @type {number} */ value) => (value === Infinity ? NO_DRAM : LEFT + (RIGHT - LEFT) * scale(value, X));
  const y = (/** @type {number} */ value) => BOTTOM - (BOTTOM - TOP) * scale(value, Y);
  const path = (/** @type {string} */ d, /** @type {string} */ kind) => plot.append(svg("path", { d, class: kind }));
  const label = (/** @type {number} */ x, /** @type {number} */ y, /** @type {string} */ text, anchor = "middle", turn = 0) =>
    plot.append(svg("text", { "text-anchor": anchor, transform: `translate(${x} ${y}) rotate(${turn})` }, text));
  const power = (/** @type {number} */ exponent) => (Math.abs(exponent) > 3 ? `1e${exponent}` : String(Number(`1e${exponent}`)));

  plot.replaceChildren(svg("rect", { x: NO_DRAM - 14, y: TOP, width: 28, height: BOTTOM - TOP, rx: 4 }));
  label(NO_DRAM, BOTTOM + 13, "no DRAM");
  for (let exponent = X[0]; exponent <= X[1]; exponent++) {
    path(`M${x(10 ** exponent)} ${TOP}V${BOTTOM}`, "grid");
    label(x(10 ** exponent), BOTTOM + 13, power(exponent), exponent === X[1] ? "end" : "middle");
  }
  for (let exponent = Y[0]; exponent <= Y[1]; exponent++) {
    path(`M${LEFT} ${y(10 ** exponent)}H${RIGHT}`, "grid");
    label(LEFT - 4, y(10 ** exponent) + 3, power(exponent), "end");
  }
  label((LEFT + RIGHT) / 2, BOTTOM + 29, "FPU and SFPU cycles per byte of DRAM traffic");
  label(9, (TOP + BOTTOM) / 2, "Busy FPUs and SFPUs", "middle", -90);

  const foot = Math.max(10 ** X[0], 10 ** Y[0] / bandwidth);
  path(`M${x(foot)} ${y(foot * bandwidth)}L${x(ridge)} ${y(tiles)}H${NO_DRAM + 14}`, "roof");
  label(RIGHT, y(tiles) - 5, `${tiles} tiles`, "end");
  const [slope, middle] = [(Math.atan2(y(10) - y(1), x(10) - x(1)) * 180) / Math.PI, Math.sqrt(foot * ridge)];
  label(x(middle) - 4, y(middle * bandwidth) - 5, `DRAM, ${whole((bandwidth * run.chip.clock_mhz) / 1000)} GB/s`, "middle", slope);
  if (shown.tile_count < tiles) {
    path(`M${x(Math.max(shown.tile_count / bandwidth, foot))} ${y(shown.tile_count)}H${NO_DRAM + 14}`, "own-roof");
    label(RIGHT, y(shown.tile_count) + (shown.tile_count > 2 ? 12 : -4), `this launch's ${shown.tile_count}`, "end");
  }

  // Launches that fall on one spot share a dot.
  const spots = new Set();
  for (const { launch, intensity, busy } of [...points.filter((it) => it.launch !== shown), ...points.filter((it) => it.launch === shown)]) {
    const [cx, cy, { cycles, verdict }] = [x(intensity), y(busy), launch.timing];
    const spot = `${Math.round(cx / 6)},${Math.round(cy / 6)}`;
    if (spots.has(spot) && launch !== shown) continue;
    spots.add(spot);
    const dot = svg("circle", { class: launch === shown ? "shown" : "", cx, cy, r: launch === shown ? 6 : 3.5, fill: VERDICTS[verdict.kind] });
    dot.addEventListener("click", () => go({ launch: launch.index }));
    plot.append(tipped(dot, `#${launch.index} ${launchName(launch)} ${launch.shapes}\n${whole(cycles)} cycles, ${verdict.kind}`));
  }

  const [own, others] = [points.find((it) => it.launch === shown), timed.length - points.length - (shown.timing.math_cycles ? 0 : 1)];
  const round = (/** @type {number} */ value) => Number(value.toPrecision(3));
  const traffic = own?.intensity === Infinity ? "no DRAM traffic" : `${round(own?.intensity ?? 0)} cycles per byte`;
  const place = own ? `This launch keeps ${round(own.busy)} units busy, with ${traffic}.` : "This launch does no math, so it is not drawn.";
  byId("roofline-note").textContent = place + (others ? ` ${counted(others, "other")} with no math ${others === 1 ? "is" : "are"} left out.` : "");
}
