// @ts-check
// The page's data, and the parts that its views share. A user's text only ever becomes a text node.
"use strict";

/**
 * @typedef {[number, number]} Pair
 * @typedef {{unpack: number, fpu: number, sfpu: number, pack: number}} Units
 * @typedef {{start: number, offset: number, cycles: number, verdict: {kind: string, text: string},
 *   utilisation: Units & {noc: number, dram: number}, hottest_link: number, math_cycles: number, dram_bytes: number,
 *   gap: {cycles: number, cause: string} | null, like: number | null,
 *   ethernet?: {sent_bytes: number, received_bytes: number, hottest_link: number, wait: number}}} Timing
 * @typedef {{index: number, name: string, shapes: string, call: string, line: string, site: string, regions: string[],
 *   kernels: string[], tile_count: number, timing: Timing | null, chip?: number}} Launch
 * @typedef {Launch & {timing: Timing}} TimedLaunch
 * @typedef {{core: string, kernel: string, start: number, cycles: number, causes: Record<string, number>}} Core
 * @typedef {{tile: Pair, place: Pair, busy: Units, l1_bank_conflicts: number, l1_conflict_cycles: number,
 *   cores: Core[], buffers: {index: number, pages: number, peak: number, mean: number}[]}} Tile
 * @typedef {[noc: number, place: Pair, port: string, flits: number, stalledCycles: number]} Link
 * @typedef {{read_bytes: number, written_bytes: number, busy_cycles: number, gb_per_s: number}} Controller
 * @typedef {{kernel: string, core: string, place: string, text: string, cycles: number, kernel_cycles: number}} Line
 * @typedef {number[]} Strip The cycles of a cell, then each run's value and its number of cells.
 * @typedef {{cores: Record<string, Strip>, units: Strip[], buffers: Record<string, Strip>}} Timeline
 * @typedef {{file: string, line: number, function: string}} SourceLine
 * @typedef {{shape: number[], dtype: string, layout: string, buffer_type: string, memory_layout: string}} Tensor
 * @typedef {{inputs: Tensor[], outputs: Tensor[], attributes: Record<string, string>, math_fidelity: string | null,
 *   source: SourceLine | null, callers: SourceLine[], traced: boolean}} Op
 * @typedef {{op: Op | null, tiles: Tile[], links: Link[], dram: Controller[], lines: Line[], focus: number,
 *   timeline: Timeline, parts: Part[]}} Detail
 * @typedef {{kind: string, tile: Pair | null, channel: number | null}} Place
 * @typedef {{name: string, width: number, places: Place[], clock_mhz: number, dram_channels: number,
 *   dram_bytes_per_cycle: number, changes: {key: string, value: number, real: number}[], jitter: string | null,
 *   mesh: Mesh | null}} Chip
 */

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** A block of the page's data; null if the page had no room for it. @param {string} id */
async function block(id) {
  const text = document.getElementById(id)?.textContent;
  if (!text) return null;
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let nth = 0; nth < bytes.length; nth++) bytes[nth] = letters.charCodeAt(nth);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

/** What all views need. It is there before the first is shown. @type {{chip: Chip, groups: string[]} & RunTotals} */
let run;

/** In the order of their indices. @type {Launch[]} */
let launches = [];

/** @param {Launch} launch @returns {launch is TimedLaunch} */
const isTimed = (launch) => launch.timing !== null;

/** Each group of causes: its name and its colour. @type {Record<string, [string, string]>} */
const CAUSES = {
  running: ["running", "#37a169"],
  cache_miss: ["cache miss", "#a5d86e"],
  l1_conflict: ["L1 conflict", "#d63939"],
  noc_barrier: ["NoC barrier", "#f08c1a"],
  noc_issue: ["NoC issue", "#e8c51c"],
  semaphore: ["semaphore", "#e66aa8"],
  tensix_fifo: ["Tensix FIFO", "#7a63d8"],
  tensix_sync: ["Tensix sync", "#b9a8f0"],
  mailbox: ["mailbox", "#7c8799"],
  cb_data: ["data in a buffer", "#8cc4f0"],
  cb_space: ["room in a buffer", "#2670c4"],
};

/** @type {Record<string, string>} */
const VERDICTS = {
  dram: "#c2410c", link: "#be185d", math: "#15803d", unpack: "#0f766e", pack: "#4d7c0f", buffer: "#2563eb",
  issue: "#a16207", core: "#8a6644", latency: "#0e7490", coprocessor: "#6d4fd0", semaphore: "#a21caf", mixed: "#64748b",
  ethernet: "#b91c1c", instant: "#71717a",
};

const ACCENT = "var(--accent)";
const UNIT_COLOUR = "#5470e0";
const DRAM_COLOUR = "#12968b";

const GROUPED = new Intl.NumberFormat("en-US");

/** @param {number} number */
const whole = (number) => GROUPED.format(Math.round(number));

/** @param {number} share */
const percent = (share) => (share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(share > 0 && share < 0.1 ? 1 : 0)}%`);

/** The share of some cycles in which a unit was busy, as the statistics reckon it. @param {number} busy @param {number} cycles */
const shareOf = (busy, cycles) => Math.min(busy / Math.max(cycles, 1), 1);

/** @param {number[]} numbers */
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** @param {number} number @param {string} noun @param {string} [plural] */
const counted = (number, noun, plural = `${noun}s`) => `${whole(number)} ${number === 1 ? noun : plural}`;

/** @param {number} value @param {string[]} units Each a thousand of the one before. @param {number} digits */
function scaled(value, units, digits) {
  const power = Math.min(Math.max(Math.floor(Math.log10(value) / 3), 0), units.length - 1);
  return `${(value / 1000 ** power).toFixed(digits)} ${units[power]}`;
}

/** @param {number} seconds */
const time = (seconds) => scaled(seconds * 1e6, ["µs", "ms", "s"], 2);

/** @param {number} cycles */
const duration = (cycles) => time(cycles / run.chip.clock_mhz / 1e6);

/** @param {number} bytes */
const size = (bytes) => scaled(bytes, ["B", "kB", "MB", "GB"], bytes < 1000 ? 0 : 1);

/** @param {string} path */
const fileName = (path) => path.slice(path.lastIndexOf("/") + 1);

/** The group of a cause such as `cb3_data`. @param {string} cause */
const causeGroup = (cause) => cause.replace(/^cb\d+/, "cb");

/** The name and the colour of such a cause. @param {string} cause @returns {[string, string]} */
function causeLook(cause) {
  const [name, colour] = CAUSES[causeGroup(cause)];
  return [name.replace("a buffer", `buffer ${cause.match(/\d+/)}`), colour];
}

/** @param {string} tag @param {string} className @param {...(Node | string)} children */
function html(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {string} [text] */
function svg(tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, String(value)));
  element.textContent = text;
  return element;
}

/** A patch of colour that takes a share of its row. @param {string} colour @param {number} [share] */
function patch(colour, share) {
  const element = html("i", "");
  element.style.background = colour;
  if (share !== undefined) element.style.width = `${100 * Math.min(share, 1)}%`;
  return element;
}

/** @param {number} share @param {string} colour */
const bar = (share, colour) => html("div", "bar", patch(colour, share));

/** A share as a figure and as a bar. @param {number} share @param {string} [colour] */
const meter = (share, colour = ACCENT) => html("div", "meter", html("span", "", percent(share)), bar(share, colour));

/** An entry of a legend. @param {string} colour @param {string} name */
const swatch = (colour, name) => html("span", "", patch(colour), name);

/** @param {string} name @param {string} value @param {...(Node | string)} more */
const figure = (name, value, ...more) => html("div", "", html("span", "note", name), html("b", "", value), ...more);

/** @param {string} kind */
function chip(kind) {
  const element = html("span", "chip", kind);
  element.style.background = VERDICTS[kind];
  return element;
}

/** @param {string} text @param {() => void} action */
const button = (text, action) => Object.assign(html("button", "", text), { onclick: action });

/**
 * Fills a table. A column's heading may end with `|` and its class; `number` is set to the right, and `wide` is left out
 * of a narrow window.
 * @param {string} id @param {string[]} columns @param {(Node | string)[][]} rows
 */
function fillTable(id, columns, rows) {
  const split = columns.map((column) => column.split("|"));
  const row = (/** @type {string} */ tag, /** @type {(Node | string)[]} */ cells) =>
    html("tr", "", ...split.map(([, className = ""], nth) => html(tag, className, cells[nth] ?? "")));
  const body = html("tbody", "");
  rows.forEach((cells) => body.append(row("td", cells)));
  byId(id).replaceChildren(html("thead", "", row("th", split.map(([name]) => name))), body);
}

/**
 * An axis with round marks, as many as its width has room for.
 * @param {HTMLElement} axis An element of the page. @param {number} from @param {number} to
 * @param {(value: number) => string} label @param {number} [leastStep]
 */
function drawAxis(axis, from, to, label, leastStep = 1) {
  const room = 16 + 7.5 * label(to).length;
  const least = Math.max(((to - from) * room) / Math.max(axis.clientWidth, room), leastStep);
  const decade = 10 ** Math.floor(Math.log10(least));
  const step = decade * ([1, 2, 5].find((factor) => decade * factor >= least) ?? 10);
  axis.replaceChildren();
  for (let mark = Math.ceil(from / step); mark * step + 0.8 * least <= to; mark++) {
    axis.appendChild(html("span", "", label(mark * step))).style.left = `${(100 * (mark * step - from)) / (to - from)}%`;
  }
}

/**
 * A row of a timeline, with a column for each pixel of its picture.
 * @param {number} width @param {(pixel: number) => [colour: string, height: number, tip: string]} look
 */
function drawStrip(width, look) {
  const canvas = Object.assign(document.createElement("canvas"), { width, height: 36 });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  for (let pixel = 0; pixel < width; pixel++) {
    const [colour, share] = look(pixel);
    const height = Math.ceil(Math.min(share, 1) * canvas.height);
    pen.fillStyle = colour;
    pen.fillRect(pixel, canvas.height - height, 1, height);
  }
  return tipped(canvas, (event) => look(Math.min(Math.floor(across(canvas, event) * width), width - 1))[2]);
}

/** How far the pointer is along an element, from 0 to 1. @param {Element} element @param {MouseEvent} event */
function across(element, event) {
  const box = element.getBoundingClientRect();
  return Math.min(Math.max((event.clientX - box.left) / box.width, 0), 1);
}

/** What each element says under the pointer. @type {WeakMap<EventTarget, string | ((event: MouseEvent) => string)>} */
const tips = new WeakMap();

/**
 * @template {Element} T
 * @param {T} element @param {string | ((event: MouseEvent) => string)} tip
 */
function tipped(element, tip) {
  tips.set(element, tip);
  return element;
}

/** To be called whenever something else may have come under the pointer. */
const hideTip = () => (byId("tip").hidden = true);

document.addEventListener("mousemove", (event) => {
  const [box, tip] = [byId("tip"), event.composedPath().map((target) => tips.get(target)).find(Boolean)];
  box.textContent = (typeof tip === "function" ? tip(event) : tip) ?? "";
  box.hidden = !box.textContent;
  box.style.left = "0";
  box.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - box.offsetWidth - 8))}px`;
  box.style.top = `${Math.min(event.clientY + 16, innerHeight - box.offsetHeight - 8)}px`;
});
document.documentElement.addEventListener("mouseleave", hideTip);
["scroll", "keydown", "blur"].forEach((kind) => addEventListener(kind, hideTip, { capture: true }));
