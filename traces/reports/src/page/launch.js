// @ts-check
// One launch: what it is, its figures, and its source lines.

/** The lines of a kernel that are shown until the user asks for all. */
const FIRST_LINES = 10;

/** @param {Launch} launch */
function showSummary(launch) {
  const name = launchName(launch);
  const kernels = launch.kernels.filter((kernel) => kernel !== name).join(" · ");
  byId("title").replaceChildren(`#${launch.index} ${name} `, html("span", "shapes", launch.shapes), html("small", "", kernels));
  const origin = [launch.call, launch.site && `at ${launch.site}`, launch.regions.length && `in ${launch.regions.join(" › ")}`];
  if (launch.timing && launch.chip !== undefined) origin.push(`on chip ${launch.chip}`);
  byId("origin").textContent = origin.filter(Boolean).join(" ");
  byId("verdict").replaceChildren(chip(kindOf(launch)), launch.timing?.verdict.text ?? "This launch ran in instant mode, which counts no cycles.");
  const tiles = figure("Tiles", whole(launch.tile_count));
  if (!launch.timing) return byId("figures").replaceChildren(tiles);
  const { cycles, gap, hottest_link, utilisation: { unpack, fpu, sfpu, pack, dram } } = launch.timing;
  const shares = Object.entries({ Unpack: unpack, FPU: fpu, SFPU: sfpu, Pack: pack, DRAM: dram, "Busiest link": hottest_link });
  const before = gap ? [figure("Gap before", gap.cause === "host" ? "host" : duration(gap.cycles))] : [];
  const loads = shares.map(([name, share]) => figure(name, percent(share), bar(share, ACCENT)));
  byId("figures").replaceChildren(figure("Cycles", whole(cycles)), figure("Time", duration(cycles)), ...before, tiles, ...loads);
}

/** @param {Op | null} op */
function showOp(op) {
  byId("op-section").hidden = !op;
  if (!op) return;
  const tensors = (/** @type {string} */ role, /** @type {Tensor[]} */ all) => all.map(({ shape, dtype, layout, buffer_type, memory_layout }, nth) =>
    [`${role} ${nth}`, [shape.join("x"), dtype, layout, buffer_type, memory_layout].filter(Boolean).join(" · ")]);
  const stack = op.source ? [op.source, ...op.callers] : [];
  const rows = [
    ...tensors("Input", op.inputs),
    ...tensors("Output", op.outputs),
    ...(op.math_fidelity ? [["Fidelity", op.math_fidelity]] : []),
    ...stack.map((line, nth) => [nth ? "from" : op.traced ? "Traced at" : "Called at", `${line.file}:${line.line} in ${line.function}`]),
    ...Object.entries(op.attributes),
  ];
  byId("op-facts").replaceChildren(...rows.flatMap(([name, value]) => [html("dt", "note", name), html("dd", "", value)]));
}

/** The rows of one kernel, whose shares add up to 100%. @param {Line[]} lines @param {boolean} isOpen */
function lineRows(lines, isOpen) {
  const { kernel, core, kernel_cycles } = lines[0];
  const row = (/** @type {number} */ cycles, /** @type {Node | string} */ place, /** @type {string} */ text) =>
    html("div", "line", meter(cycles / kernel_cycles), html("span", "note", whole(cycles)), html("span", "place", place), html("span", "code", text));
  const shown = isOpen ? lines : lines.slice(0, FIRST_LINES);
  const rows = shown.map(({ place, text, cycles }) => tipped(row(cycles, html("bdi", "", fileName(place)), text), `${place}\n${text}`));
  const rest = kernel_cycles - sum(shown.map((line) => line.cycles));
  if (rest) rows.push(row(rest, shown.length < lines.length ? button("All other lines", () => go({ all: "source" }, true)) : "All other lines", ""));
  return html("div", "", html("h4", "", `${core.toUpperCase()} ${kernel}`), ...rows);
}

/** @param {Line[]} lines */
function showLines(lines) {
  /** @type {Map<string, Line[]>} */
  const kernels = new Map();
  for (const line of lines) {
    const key = `${line.core} ${line.kernel} ${line.kernel_cycles}`;
    kernels.set(key, [...(kernels.get(key) ?? []), line]);
  }
  const sorted = [...kernels].sort(([a], [b]) => a.localeCompare(b));
  byId("lines").replaceChildren(...sorted.map(([, lines]) => lineRows(lines, chosen("all") === "source")));
}

/** @param {Launch} launch @param {Detail | null} detail @param {Timeline[] | null} timelines */
function showLaunch(launch, detail, timelines) {
  showSummary(launch);
  showOp(detail?.op ?? null);
  ["map-section", "dram-section", "tile-section", "lines-section"].forEach((id) => (byId(id).hidden = !detail));
  byId("roofline-section").hidden = !launch.timing;
  byId("missing").replaceChildren();
  if (!isTimed(launch)) return;
  drawRoofline(launch);
  if (detail) {
    showDram(launch, detail);
    showLines(detail.lines);
    return showTile(launch, detail, timelines);
  }
  const like = launch.timing.like ?? "";
  byId("missing").append("This launch's tiles, links and lines were left out to limit the page's size. ");
  if (document.getElementById(`detail-${like}`)) byId("missing").append(button(`Show #${like}, a similar launch`, () => go({ launch: like })));
}
