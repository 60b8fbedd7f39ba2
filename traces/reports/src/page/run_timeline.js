// @ts-check
// The timeline of the whole run, over its device time.

const OP_COLOURS = ["#4e79d7", "#f08c1a", "#37a169", "#d9534f", "#9673d8", "#e66aa8", "#d8b511", "#31b5c9", "#a0724a"];
const OTHER_OPS = "#8b93a3";
/** Deeper regions are left to their table. */
const REGION_LANES = 4;

/** The names that have a colour, the dearest first. @type {string[] | undefined} */
let colouredOps;

/** @param {string} name */
function opColour(name) {
  if (!colouredOps) {
    /** @type {Map<string, number>} */
    const cycles = new Map();
    run.ops.forEach((op) => op.sums.timed && cycles.set(op.name, (cycles.get(op.name) ?? 0) + op.sums.cycles));
    colouredOps = [...cycles].sort((a, b) => b[1] - a[1]).slice(0, OP_COLOURS.length).map(([name]) => name);
  }
  return OP_COLOURS[colouredOps.indexOf(name)] ?? OTHER_OPS;
}

/** The cycles that are in sight. */
function shownSpan() {
  const [from, to] = chosen("span").split(",").map(Number);
  return from >= 0 && from < to && to <= run.cycles ? [from, to] : [0, run.cycles];
}

/** For each pixel: its load, and the launch that has the most of it. @param {number} width @param {number} from @param {number} to */
function runPixels(width, from, to) {
  const pixels = Array.from({ length: width }, () => ({ kernels: 0, math: 0, dram: 0, most: 0, launch: /** @type {Launch | undefined} */ (undefined) }));
  /** @param {number} offset @param {number} cycles @param {Slice["load"]} load @param {Launch | undefined} launch */
  const add = (offset, cycles, load, launch) => {
    const [left, right] = [offset, offset + cycles].map((cycle) => ((cycle - from) * width) / (to - from));
    for (let nth = Math.max(Math.floor(left), 0); nth < Math.min(right, width); nth++) {
      const [pixel, part] = [pixels[nth], Math.min(right, nth + 1) - Math.max(left, nth)];
      pixel.kernels += part * load.kernels;
      pixel.math += part * load.math;
      pixel.dram += part * load.dram;
      if (part > pixel.most) Object.assign(pixel, { most: part, launch });
    }
  };
  if (launches.length === run.all.launches) {
    for (const launch of launches.filter(isTimed)) {
      const { offset, cycles, utilisation: { fpu, sfpu, dram } } = launch.timing;
      add(offset, cycles, { kernels: 1, math: Math.min(fpu + sfpu, 1), dram }, launch);
    }
  } else {
    // The slices are coarser, but they have the launches that the list had no room for.
    const byIndex = new Map(launches.map((launch) => [launch.index, launch]));
    run.slices.forEach((slice, nth) => add(nth * run.slices[0].cycles, slice.cycles, slice.load, byIndex.get(slice.launch)));
  }
  return pixels;
}

/** @param {number} width @param {number} from @param {number} to */
function regionLanes(width, from, to) {
  /** @type {HTMLElement[]} */
  const lanes = [];
  /** @type {number[]} */
  const ends = [];
  for (const { name, depth, offset, cycles } of run.passes) {
    const [left, right] = [offset, offset + cycles].map((cycle) => Math.min(Math.max((cycle - from) / (to - from), 0), 1));
    // Of the passes that share a pixel, one is drawn.
    if (depth >= REGION_LANES || left === right || right - (ends[depth] ?? -1) < 2 / width) continue;
    ends[depth] = right;
    const pass = linkTo({ span: `${offset},${offset + cycles}` }, name);
    Object.assign(pass.style, { left: `${100 * left}%`, width: `${100 * (right - left)}%` });
    (lanes[depth] ??= html("div", "lane")).append(tipped(pass, `${name}\n${duration(cycles)}`));
  }
  return lanes.filter(Boolean);
}

/** A click shows the launch under the pointer, and a drag shows that span. @param {HTMLElement} strip @param {(Launch | undefined)[]} under */
function followPointer(strip, under) {
  const [from, to] = shownSpan();
  strip.onpointerdown = (down) => {
    if (down.button) return;
    const band = html("div", "band");
    const ends = (/** @type {MouseEvent} */ event) => [down, event].map((it) => across(strip, it)).sort((a, b) => a - b);
    strip.setPointerCapture(down.pointerId);
    strip.onpointermove = (event) => {
      const [left, right] = ends(event);
      Object.assign(strip.appendChild(band).style, { left: `${100 * left}%`, width: `${100 * (right - left)}%` });
    };
    strip.onpointerup = strip.onpointercancel = (event) => {
      strip.onpointermove = strip.onpointerup = strip.onpointercancel = null;
      band.remove();
      if (event.type === "pointercancel") return;
      const launch = under[Math.floor(across(strip, down) * under.length)];
      if (Math.abs(event.clientX - down.clientX) > 4) go({ span: ends(event).map((end) => Math.round(from + end * (to - from))).join() });
      else if (launch) go({ launch: launch.index });
    };
  };
  return strip;
}

function showRunTimeline() {
  byId("run-section").hidden = !run.cycles;
  if (!run.cycles) return;
  const [grid, axis, [from, to]] = [byId("run-timeline"), html("div", "axis note"), shownSpan()];
  const [unit, perUnit] = (to - from) / run.chip.clock_mhz < 5000 ? ["µs", run.chip.clock_mhz] : ["ms", run.chip.clock_mhz * 1000];
  grid.replaceChildren(html("span", "note", unit), axis);
  drawAxis(axis, from / perUnit, to / perUnit, (value) => GROUPED.format(Number(value.toFixed(value === to / perUnit ? 1 : 3))), 0.001);
  const width = Math.max(axis.clientWidth, 1);
  const pixels = runPixels(width, from, to);
  regionLanes(width, from, to).forEach((lane, nth) => grid.append(html("span", "", nth ? "" : "Regions"), lane));
  /** @param {string} name @param {"kernels" | "math" | "dram"} load @param {string} [colour] */
  const row = (name, load, colour) => {
    const canvas = drawStrip(width, (nth) => {
      const { launch, [load]: share } = pixels[nth];
      const what = launch ? `#${launch.index} ${launchName(launch)} ${launch.shapes}` : share ? "A launch that is not listed" : "A gap";
      return [colour ?? opColour(launch?.name ?? ""), share - 1e-9, `${what}\n${colour ? name : "Kernels"}: ${percent(Math.min(share, 1))} of the time here`];
    });
    grid.append(html("span", "", name), followPointer(html("div", "strip", canvas), pixels.map((pixel) => pixel.launch)));
  };
  row("Ops", "kernels");
  row("Math", "math", UNIT_COLOUR);
  row("DRAM", "dram", DRAM_COLOUR);
  const named = (colouredOps ?? []).map((name) => swatch(opColour(name), name.split(" ")[0]));
  const hasOthers = run.ops.some((op) => op.sums.timed && opColour(op.name) === OTHER_OPS);
  byId("run-legend").replaceChildren(...named, ...(hasOthers ? [swatch(OTHER_OPS, "others")] : []), swatch("var(--well)", "gaps"));
  const isWhole = to - from === run.cycles;
  byId("run-note").replaceChildren(isWhole ? "Click a launch, or drag to zoom" : button("Show the whole run", () => go({ span: "" })));
}
