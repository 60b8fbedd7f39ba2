// @ts-check
// The totals of the run, by region, by op and shape, and by line.

/**
 * @typedef {{launches: number, timed: number, cycles: number, math_cycles: number, dram_cycles: number,
 *   verdicts: Record<string, number>, longest: Pair | null}} Sums
 * @typedef {{dispatches: number, dispatch_cycles: number, host_waits: number}} Gaps
 * @typedef {{name: string, shapes: string, sums: Sums, site: string, sites: number}} OpTotals
 * @typedef {{line: SourceLine, sums: Sums, ops: [string, number][], callers: [SourceLine, number][]}} LineTotals
 * @typedef {{name: string, depth: number, passes: number, launches: number, timed: number, cycles: number, gaps: Gaps,
 *   host_seconds: number | null}} RegionTotals
 * @typedef {{name: string, depth: number, offset: number, cycles: number}} Pass
 * @typedef {{cycles: number, load: {kernels: number, math: number, dram: number}, launch: number}} Slice
 * @typedef {{cycles: number, all: Sums, gaps: Gaps, ops: OpTotals[], lines: LineTotals[], regions: RegionTotals[],
 *   passes: Pass[], slices: Slice[], chips: Record<string, ChipTotals>}} RunTotals
 */

/** The rows of a table at first, and when all are asked for. */
const [FIRST_ROWS, MOST_ROWS] = [12, 2000];

const SUM_COLUMNS = ["Launches|number", "Each|number wide", "Time|number", "Share|share"];

/** @param {number} launches @param {number} timed @param {number} cycles @param {string} [colour] */
function sumCells(launches, timed, cycles, colour) {
  const count = html("span", "", whole(launches), html("small", "", timed && timed < launches ? `${whole(timed)} timed` : ""));
  return timed ? [count, duration(cycles / timed), duration(cycles), meter(shareOf(cycles, run.cycles), colour)] : [count, "", "instant", ""];
}

/** The rows that a table shows, and if there are others the cell that offers them. @template T @param {string} name @param {T[]} all */
function firstRows(name, all) {
  const isOpen = chosen("all") === name;
  const shown = all.slice(0, isOpen ? MOST_ROWS : all.length > FIRST_ROWS + 1 ? FIRST_ROWS : undefined);
  const others = all.slice(shown.length);
  const text = `${whole(others.length)} more`;
  return { shown, others, more: isOpen ? text : button(text, () => go({ all: name }, true)) };
}

/** @param {Sums[]} all */
const addSums = (all) => sumCells(sum(all.map((it) => it.launches)), sum(all.map((it) => it.timed)), sum(all.map((it) => it.cycles)), "var(--soft)");

/** The row that brings a table to 100%, if there were gaps. @param {number} blanks The columns after the first that it skips. */
function gapRows(blanks) {
  const { dispatches, dispatch_cycles: cycles } = run.gaps;
  const name = html("span", "", "Gaps between ops", html("small", "", "The device dispatches the next launch"));
  return dispatches ? [[name, ...Array(blanks).fill(""), ...sumCells(dispatches, dispatches, cycles, "var(--soft)")]] : [];
}

/** The greatest of some parts, as text. @template T @param {[T, number][]} parts @param {(part: T) => string} name */
function greatest(parts, name) {
  const [cycles, sorted] = [sum(parts.map((part) => part[1])), [...parts].sort((a, b) => b[1] - a[1])];
  const texts = sorted.slice(0, 3).map(([part, own]) => name(part) + (parts.length > 1 && cycles ? ` ${percent(own / cycles)}` : ""));
  return [...texts, ...(parts.length > 3 ? [`${parts.length - 3} more`] : [])].join(", ");
}

/** Lists the launches of a row, and shows the longest. @param {Changes} group @param {Sums} sums @param {string} text */
const groupLink = (group, sums, text) => linkTo({ ...NO_GROUP, ...group, filter: "", launch: sums.longest?.[0] ?? "" }, text);

function showOps() {
  const { shown, others, more } = firstRows("ops", run.ops);
  const rows = shown.map((op) => {
    const { launches, timed, cycles, math_cycles, dram_cycles, verdicts } = op.sums;
    const name = html("span", "", groupLink({ op: opKey(op) }, op.sums, op.name), html("small", "", op.shapes));
    const [line, ...callers] = op.site.split(/ (?=from )/);
    const site = html("span", "", line, html("small", "", [...callers, ...(op.sites > 1 ? [`${op.sites - 1} more`] : [])].join(", ")));
    const [kind] = Object.entries(verdicts).sort((a, b) => b[1] - a[1])[0] ?? [];
    const loads = kind ? [percent(shareOf(math_cycles, cycles)), percent(shareOf(dram_cycles, cycles)), chip(kind)] : [];
    return [name, site, ...sumCells(launches, timed, cycles, opColour(op.name)), ...loads];
  });
  if (others.length) rows.push([more, "", ...addSums(others.map((op) => op.sums))]);
  const line = run.lines.length ? "Line|wide site" : "|none";
  const columns = ["Op|text", line, ...SUM_COLUMNS, "Math|number wide", "DRAM|number wide", "Verdict|wide"];
  fillTable("by-op", columns, [...rows, ...gapRows(1)]);
}

function showLineTotals() {
  byId("by-line-section").hidden = !run.lines.length;
  const { shown, others, more } = firstRows("lines", run.lines);
  const rows = shown.map(({ line, sums, ops, callers }) => {
    const link = groupLink({ line: `${line.file}:${line.line}` }, sums, `${fileName(line.file)}:${line.line}`);
    const from = greatest(callers, (caller) => `${caller.file === line.file ? "" : fileName(caller.file)}:${caller.line}`);
    const name = html("span", "", tipped(link, line.file), ` in ${line.function}`, html("small", "", from && `from ${from}`));
    return [name, greatest(ops, String), ...sumCells(sums.launches, sums.timed, sums.cycles)];
  });
  if (others.length) rows.push([more, "", ...addSums(others.map((line) => line.sums))]);
  const rest = (/** @type {"launches" | "timed" | "cycles"} */ key) => run.all[key] - sum(run.lines.map((line) => line.sums[key]));
  if (rest("launches")) rows.push(["No line is known", "", ...sumCells(rest("launches"), rest("timed"), rest("cycles"), "var(--soft)")]);
  fillTable("by-line", ["Line|text", "Ops|wide", ...SUM_COLUMNS], [...rows, ...gapRows(1)]);
}

function showRegions() {
  byId("by-region-section").hidden = !run.regions.length;
  // They are in the order of the run. If they are many, the first rows are the dearest, as with `--only`.
  const { shown, others, more } = firstRows("regions", run.regions.filter((region) => region.launches).sort((a, b) => b.cycles - a.cycles));
  const kept = new Set(shown);
  const rows = run.regions.filter((region) => kept.has(region)).map(({ name, depth, passes, launches, timed, cycles, gaps, host_seconds }) => {
    const pass = run.passes.find((pass) => pass.name === name);
    const link = linkTo({ ...NO_GROUP, region: name, span: pass ? `${pass.offset},${pass.offset + pass.cycles}` : "" }, name);
    link.style.marginLeft = `${Math.min(depth, 6)}em`;
    const count = html("span", "", whole(passes), html("small", "", timed && timed < passes ? `${whole(timed)} timed` : ""));
    const host = host_seconds === null ? "" : time(host_seconds / (timed || passes));
    if (!timed) return [link, count, whole(launches), "instant", "", host];
    const rate = (timed * run.chip.clock_mhz * 1e6) / cycles;
    const rateText = !cycles ? "" : rate < 1000 ? rate.toPrecision(3) : whole(rate);
    const gapShare = percent(shareOf(gaps.dispatch_cycles, cycles));
    return [link, count, whole(launches), duration(cycles / timed), rateText, host, gapShare, meter(shareOf(cycles, run.cycles))];
  });
  if (others.length) rows.push([more]);
  const columns = ["Region|text", "Passes|number wide", "Launches|number wide", "Device, each|number", "Per second|number wide", "Host, each|number"];
  fillTable("by-region", [...columns, "Gaps|number wide", "Share|share"], rows);
  byId("by-region").hidden = !rows.length;
  const idle = run.regions.filter((region) => !region.launches).sort((a, b) => (b.host_seconds ?? 0) - (a.host_seconds ?? 0));
  const names = idle.slice(0, FIRST_ROWS).map(({ name, host_seconds }) => (host_seconds === null ? name : `${name} (${time(host_seconds)})`));
  if (idle.length > FIRST_ROWS) names.push(`${whole(idle.length - FIRST_ROWS)} more`);
  byId("host-regions").textContent = idle.length ? `Regions with host work only: ${names.join(", ")}` : "";
}

function showTotals() {
  const { cycles, all, gaps } = run;
  const part = (/** @type {string} */ name, /** @type {number} */ own, /** @type {string} */ note) =>
    figure(name, duration(own), html("span", "note", note));
  const instant = all.launches - all.timed;
  const times = [
    part("Device time", cycles, `${whole(cycles)} cycles`),
    part("In kernels", cycles - gaps.dispatch_cycles, percent(shareOf(cycles - gaps.dispatch_cycles, cycles))),
    part("In gaps between ops", gaps.dispatch_cycles, percent(shareOf(gaps.dispatch_cycles, cycles))),
    figure("Waits for the host", whole(gaps.host_waits), html("span", "note", "not in the device time")),
  ];
  const count = figure("Launches", whole(all.launches), html("span", "note", instant ? `${whole(instant)} not timed` : ""));
  byId("run-figures").replaceChildren(...(all.timed ? times : []), count);
  showRunTimeline();
  showRegions();
  showOps();
  showLineTotals();
  showRunMesh();
}
