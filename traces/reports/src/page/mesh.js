// @ts-check
// The chips of a machine that has several, and their Ethernet links: in one launch, and over the whole run.

/**
 * @typedef {{chip: number, channel: number, place: Pair}} LinkEnd
 * @typedef {{ends: [LinkEnd, LinkEnd], gbit: number | null, delay: number, down_at: number | null}} MeshLink
 * @typedef {{chips: Pick<Chip, "places" | "dram_channels" | "dram_bytes_per_cycle">[], links: MeshLink[], columns: number,
 *   order: number[]}} Mesh
 * @typedef {{bytes: number, busy_cycles: number}} Flow
 * @typedef {{channel: number, peer: number, sent: Flow, received: Flow, lost_packets: number}} EthernetLink
 * @typedef {[TimedLaunch, EthernetLink[]]} Part A launch on one chip.
 * @typedef {{launches: number, cycles: number, slowest: number, sent: Record<string, Pair>}} ChipTotals
 * @typedef {{text: string, share: number, tip: string, isShown: boolean, changes: Changes}} ChipLook
 * @typedef {{bytes: number, load: number}} Sending
 */

/** The chip that a launch's figures are of, with its own harvesting. @param {Launch} launch @returns {Chip} */
const floorOf = (launch) => ({ ...run.chip, ...run.chip.mesh?.chips[launch.chip ?? 0] });

/** @param {MeshLink} link */
const meshLinkName = ({ ends }) => `link ${ends.map(({ chip, channel }) => `${chip}:${channel}`).join("–")}`;

/** What `--link` has changed of it; empty if nothing. @param {MeshLink} link */
const linkChange = ({ gbit, delay, down_at }) =>
  [gbit && `carries ${whole(gbit)} Gbit/s`, delay && `takes ${whole(delay)} cycles longer`, down_at !== null && `is down from cycle ${whole(down_at)}`]
    .filter(Boolean).join(" and ");

const [CELL, BOX, STRAND] = [[124, 96], [68, 46], 8];

/**
 * The halves of a link as paths, each from its own chip to the middle, and that middle. A link that passes other chips is bent,
 * and one between opposite edges leaves the picture at both.
 * @param {number[][]} centres @param {number} side Its distance from the line between them. @param {number[]} size The picture's.
 */
function linkHalves([[x0, y0], [x1, y1]], side, [width, height]) {
  if (y0 === y1 && x1 - x0 > CELL[0] && x1 - x0 === width - CELL[0]) {
    return { halves: [`M${x0} ${y0 + side}H0`, `M${x1} ${y0 + side}H${width}`], middle: [STRAND, y0 + side] };
  }
  if (x0 === x1 && y1 - y0 > CELL[1] && y1 - y0 === height - CELL[1]) {
    return { halves: [`M${x0 + side} ${y0}V0`, `M${x0 + side} ${y1}V${height}`], middle: [x0 + side, STRAND] };
  }
  const length = Math.hypot(x1 - x0, y1 - y0);
  const isStraight = Math.abs(x1 - x0) / CELL[0] + Math.abs(y1 - y0) / CELL[1] === 1 || (x0 !== x1 && y0 !== y1);
  const [nx, ny, bend] = [(y1 - y0) / length, (x0 - x1) / length, isStraight ? 0 : 38];
  const middle = [(x0 + x1) / 2 + nx * (bend + side / (bend ? 2 : 1)), (y0 + y1) / 2 + ny * (bend + side / (bend ? 2 : 1))];
  const half = (/** @type {number} */ x, /** @type {number} */ y) =>
    `M${x + nx * side} ${y + ny * side}Q${x + nx * (bend + side)} ${y + ny * (bend + side)} ${middle.join(" ")}`;
  return { halves: [half(x0, y0), half(x1, y1)], middle };
}

/**
 * @param {string} id @param {Mesh} mesh @param {string} meaning That of a chip's colour.
 * @param {(chip: number) => ChipLook | undefined} look @param {(from: LinkEnd, to: LinkEnd) => Sending} sending
 */
function drawMesh(id, { links, columns, order }, meaning, look, sending) {
  const [picture, width, height] = [byId(id), columns * CELL[0], Math.ceil(order.length / columns) * CELL[1]];
  const centreOf = (/** @type {number} */ chip) =>
    [order.indexOf(chip) % columns, Math.floor(order.indexOf(chip) / columns)].map((nth, axis) => (nth + 0.5) * CELL[axis]);
  picture.setAttribute("viewBox", `0 0 ${width} ${height}`);
  picture.style.maxWidth = `${1.15 * width}px`;
  picture.closest(".mesh")?.classList.toggle("large", columns > 4);
  picture.replaceChildren();
  /** The links between each two chips. @type {Map<string, MeshLink[]>} */
  const cables = new Map();
  for (const link of links) {
    const key = link.ends.map((end) => end.chip).join();
    cables.set(key, [...(cables.get(key) ?? []), link]);
  }
  for (const cable of cables.values()) {
    const centres = cable[0].ends.map((end) => centreOf(end.chip)).sort((a, b) => a[0] - b[0] || a[1] - b[1]);
    const isTurned = centres[0].join() !== centreOf(cable[0].ends[0].chip).join();
    cable.forEach((link, nth) => {
      const side = (nth - (cable.length - 1) / 2) * Math.min(STRAND, (BOX[1] - 8) / cable.length);
      const { halves, middle: [x, y] } = linkHalves(centres, side, [width, height]);
      (isTurned ? halves.reverse() : halves).forEach((d, end) => {
        const [from, to] = [link.ends[end], link.ends[1 - end]];
        const { bytes, load } = sending(from, to);
        const style = `stroke: ${load ? heat(load) : linkChange(link) ? "var(--soft)" : "var(--rule)"}; stroke-width: ${load ? 3 + 3 * load : 2}`;
        const lines = [`Chip ${from.chip}, channel ${from.channel}, to chip ${to.chip}`, `${size(bytes)}, ${percent(load)} busy`];
        const tip = [...lines, ...(linkChange(link) ? [`This link ${linkChange(link)}`] : [])].join("\n");
        picture.append(tipped(svg("path", { d, style, class: link.gbit || link.delay ? "changed" : "" }), tip));
      });
      if (link.down_at !== null) picture.append(svg("text", { class: "down", x, y }, "✕"));
    });
  }
  for (const chip of order) {
    const [[x, y], own] = [centreOf(chip), look(chip)];
    const box = svg("rect", { x: x - BOX[0] / 2, y: y - BOX[1] / 2, width: BOX[0], height: BOX[1], rx: 6 });
    if (own) {
      box.setAttribute("class", own.isShown ? "used shown" : "used");
      box.style.fill = tint(ACCENT, 0.45 * own.share);
      box.addEventListener("click", () => go(own.changes));
    }
    const name = svg("text", { class: "number", x, y: y - 8 }, `Chip ${chip}`);
    picture.append(tipped(box, `Chip ${chip}\n${own?.tip ?? "No kernel"}`), name, svg("text", { x, y: y + 9 }, own?.text ?? "idle"));
  }
  const notes = [
    "Each half of a link shows what the chip at that end sends",
    "The table has each chip's busiest link",
    links.some((link) => link.gbit || link.delay) && "Dashed: rate or latency changed by --link",
    links.some((link) => link.down_at !== null) && "✕ taken down",
  ];
  const ramps = [ramp(`Chips, ${meaning}:`, (share) => tint(ACCENT, 0.45 * share)), ramp("Links:", heat)];
  byId(`${id}-legend`).replaceChildren(...ramps, ...notes.flatMap((note) => (note ? [html("span", "", note)] : [])));
}

/** @param {number} load */
const linkMeter = (load) => meter(load, heat(Math.max(load, 0.4)));

/** @param {Launch} launch The whole of it. @param {Launch} shown Its part on the chip that is shown. @param {Part[]} parts */
function showLaunchMesh(launch, shown, parts) {
  const mesh = run.chip.mesh;
  byId("mesh-section").hidden = !mesh || !parts.length;
  if (!mesh || !parts.length || !isTimed(launch)) return;
  const byChip = new Map(parts.map((part) => [part[0].chip, part]));
  drawMesh("mesh", mesh, "time relative to the slowest", (chip) => {
    const timing = byChip.get(chip)?.[0].timing;
    if (!timing) return undefined;
    const [share, tip] = [shareOf(timing.cycles, launch.timing.cycles), `${whole(timing.cycles)} cycles, ${timing.verdict.kind}`];
    return { text: duration(timing.cycles), share, tip, isShown: chip === shown.chip, changes: { chip } };
  }, (from, to) => {
    // A chip that only forwards has no part, but its neighbour sees what it sends.
    const [end, direction] = byChip.has(from.chip) ? /** @type {const} */ ([from, "sent"]) : /** @type {const} */ ([to, "received"]);
    const [part, links] = byChip.get(end.chip) ?? [];
    const flow = links?.find((link) => link.channel === end.channel)?.[direction];
    return { bytes: flow?.bytes ?? 0, load: shareOf(flow?.busy_cycles ?? 0, part?.timing.cycles ?? 0) };
  });
  const first = Math.min(...parts.map(([part]) => part.timing.start));
  const rows = parts.map(([{ chip: number = 0, timing: { start, cycles, verdict, ethernet } }]) => {
    const name = number === shown.chip ? html("b", "", `Chip ${number}`) : linkTo({ chip: number }, `Chip ${number}`);
    const links = ethernet ? [size(ethernet.sent_bytes), size(ethernet.received_bytes), linkMeter(ethernet.hottest_link)] : [];
    return [name, `+${whole(start - first)}`, whole(cycles), chip(verdict.kind), ...links];
  });
  fillTable("chips", ["Chip", "Starts|number wide", "Cycles|number", "Verdict", "Sent|number wide", "Received|number wide", "Ethernet|share"], rows);
  const isElsewhere = chosen("chip") && chosen("chip") !== String(shown.chip);
  const which = shown.chip === launch.chip ? `chip ${shown.chip}, the slowest` : `chip ${shown.chip}; chip ${launch.chip} is the slowest`;
  byId("mesh-note").textContent = `${isElsewhere ? `This launch does not run on chip ${chosen("chip")}. ` : ""}The rest of the page shows ${which}. Click a chip to see another`;
}

function showRunMesh() {
  const [mesh, totals] = [run.chip.mesh, Object.entries(run.chips)];
  byId("run-mesh-section").hidden = !mesh || !totals.length;
  if (!mesh) return;
  const longest = (/** @type {number | string} */ chip) => ({ chip, launch: run.all.longest?.[0] ?? "" });
  drawMesh("run-mesh", mesh, "time in kernels", (chip) => {
    const own = run.chips[chip];
    if (!own) return undefined;
    const tip = `${counted(own.launches, "launch", "launches")}, and the slowest chip in ${whole(own.slowest)}`;
    return { text: duration(own.cycles), share: shareOf(own.cycles, run.cycles), tip, isShown: false, changes: longest(chip) };
  }, (from) => {
    const [bytes, busy] = run.chips[from.chip]?.sent[from.channel] ?? [0, 0];
    return { bytes, load: shareOf(busy, run.cycles) };
  });
  const rows = totals.map(([chip, { launches, cycles, slowest, sent }]) => {
    const [bytes, busy] = [0, 1].map((nth) => Object.values(sent).map((pair) => pair[nth]));
    return [linkTo(longest(chip), `Chip ${chip}`), whole(launches), whole(slowest), duration(cycles), size(sum(bytes)), linkMeter(shareOf(Math.max(0, ...busy), run.cycles))];
  });
  fillTable("by-chip", ["Chip", "Launches|number wide", "Slowest in|number", "In kernels|number", "Sent|number wide", "Ethernet|share"], rows);
}
