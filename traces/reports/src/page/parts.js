// @ts-check
// The page's data, and the parts that its views share. A user's text only ever becomes a text node.
"use strict";

/**
 * @typedef {[number, number]} Pair
 * @typedef {Record<string, number>} Causes
 * @typedef {{unpack: number, fpu: number, sfpu: number, pack: number}} Units
 * @typedef {{index: number, kernels: string[], start: number, cycles: number, finished: boolean, tile_count: number,
 *   verdict: {kind: string, text: string}, utilisation: Units & {noc: number, dram: number}, hottest_link: number,
 *   dram_read_bytes: number, dram_written_bytes: number, l1_bank_conflicts: number, causes: Causes}} Summary
 * @typedef {{index: number, kernels: string[], cycles: null, tile_count: number}} InstantSummary
 * @typedef {Summary | InstantSummary} AnySummary
 * @typedef {{core: string, kernel: string, start: number, cycles: number, causes: Causes}} Core
 * @typedef {{tile: Pair, place: Pair, busy: Units, l1_bank_conflicts: number, l1_conflict_cycles: number,
 *   cores: Core[], buffers: {index: number, pages: number, peak: number, mean: number}[]}} Tile
 * @typedef {[noc: number, place: Pair, port: string, flits: number, stalledCycles: number]} Link
 * @typedef {{read_bytes: number, written_bytes: number, busy_cycles: number, gb_per_s: number}} Channel
 * @typedef {{kernel: string, core: string, place: string, text: string, cycles: number, kernel_cycles: number}} Line
 * @typedef {number[]} Strip The cycles of a cell, then each run's value and its number of cells.
 * @typedef {{cores: Record<string, Strip>, units: Strip[], buffers: Record<string, Strip>}} Timeline
 * @typedef {{tiles: Tile[], links: Link[], dram: Channel[], lines: Line[], focus: number, timeline: Timeline}} Detail
 * @typedef {{kind: string, tile: Pair | null, channel: number | null}} Place
 * @typedef {{totals: {arch: string, cycles: number | null}, floor: {width: number, places: Place[], clock_mhz: number},
 *   groups: string[], launches: number, launch_cycles: number, dram_bytes_per_cycle: number}} Run
 */

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** The value of an input or a menu. @param {string} id */
const chosen = (id) => /** @type {HTMLInputElement} */ (byId(id)).value;

/** A block of the page's data; null if the page had no room for it. @param {string} id */
const block = (id) => JSON.parse(document.getElementById(id)?.textContent ?? "null");

/** @type {Run} */
const run = block("run");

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
  dram: "#c2410c", link: "#be185d", math: "#15803d", unpack: "#0f766e", pack: "#4d7c0f", buffer: "#1d4ed8",
  issue: "#a16207", core: "#78583c", latency: "#0e7490", coprocessor: "#6d4fd0", semaphore: "#a21caf", mixed: "#64748b",
  instant: "#71717a",
};

const ACCENT = "var(--accent)";
const DRAM_COLOUR = "#0f766e";

/** @param {number} number */
const whole = (number) => Math.round(number).toLocaleString("en-US");

/** @param {number} share */
const percent = (share) => `${(100 * share).toFixed(share > 0 && share < 0.1 ? 1 : 0)}%`;

/** @param {number} cycles */
function duration(cycles) {
  const micro = cycles / run.floor.clock_mhz;
  return micro < 1000 ? `${micro.toFixed(2)} µs` : `${(micro / 1000).toFixed(2)} ms`;
}

/** The name and the colour of a cause such as `cb3_data`. @param {string} cause @returns {[string, string]} */
function causeLook(cause) {
  const [, index, end] = cause.match(/^cb(\d+)_(.*)/) ?? [];
  return index ? [CAUSES[`cb_${end}`][0].replace("a buffer", `buffer ${index}`), CAUSES[`cb_${end}`][1]] : CAUSES[cause];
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

/** @param {string} tag @param {string} className @param {...(Node | string)} children */
function html(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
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

/** @param {string} kind */
function chip(kind) {
  const element = html("span", "chip", kind);
  element.style.background = VERDICTS[kind];
  return element;
}

document.addEventListener("mousemove", (event) => {
  const [box, tip] = [byId("tip"), event.composedPath().map((target) => tips.get(target)).find(Boolean)];
  box.textContent = (typeof tip === "function" ? tip(event) : tip) ?? "";
  box.hidden = !box.textContent;
  box.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - box.offsetWidth - 8))}px`;
  box.style.top = `${Math.min(event.clientY + 16, innerHeight - box.offsetHeight - 8)}px`;
});
