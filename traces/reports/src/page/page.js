// @ts-check
// Shows the view that the address names.

/** The inputs and menus, each of which has the ID of its key in the address. @type {Key[]} */
const CONTROLS = ["filter", "order", "tiles", "links"];

/** @typedef {[Detail | null, Timeline[] | null]} Blocks */

/** The blocks of the launch that was shown last, by the endings of their names. @type {{index?: number, blocks: Map<string, Promise<Blocks>>}} */
const unpacked = { blocks: new Map() };

/** Those of a launch's slowest chip, or of another. @param {number} index @param {number} [otherChip] */
function blocksOf(index, otherChip) {
  if (unpacked.index !== index) Object.assign(unpacked, { index, blocks: new Map() });
  const name = otherChip === undefined ? `${index}` : `${index}-${otherChip}`;
  const blocks = unpacked.blocks.get(name) ?? Promise.all([block(`detail-${name}`), block(`timelines-${name}`)]);
  unpacked.blocks.set(name, blocks);
  return blocks;
}

/** A launch's parts, and the one on the chip that the address names, or else on the slowest, with its blocks. @param {Launch} launch */
async function unpack(launch) {
  /** @type {Part[]} */
  const parts = (await blocksOf(launch.index))[0]?.parts ?? [];
  const on = (/** @type {string} */ chip) => parts.find(([part]) => String(part.chip) === chip)?.[0];
  const shown = on(chosen("chip")) ?? on(String(launch.chip)) ?? launch;
  return { parts, shown, blocks: await blocksOf(launch.index, shown.chip === launch.chip ? undefined : shown.chip) };
}

/** The number of views that have been asked for, and what the last one shown was of. */
const views = { asked: 0, subject: /** @type {Launch | undefined} */ (undefined) };

async function show() {
  const [turn, launch] = [++views.asked, shownLaunch()];
  document.body.ariaBusy = "true";
  for (const key of CONTROLS) {
    const control = /** @type {HTMLInputElement | HTMLSelectElement} */ (byId(key));
    if (control.value !== chosen(key)) control.value = chosen(key);
    if (control instanceof HTMLSelectElement) control.selectedIndex = Math.max(control.selectedIndex, 0);
  }
  showList();
  const found = launch && (await unpack(launch));
  if (turn !== views.asked) return;

  const notice = !run.all.launches ? "The run had no launches." : chosen("launch") && !launch && `The page has no launch ${chosen("launch")}.`;
  Object.assign(byId("notice"), { textContent: notice || "", hidden: !notice });
  byId("launch-view").hidden = !launch;
  byId("totals-view").hidden = Boolean(launch) || !run.all.launches;
  byId("home").replaceChildren(launch && hasTotals() ? linkTo({ ...NO_GROUP, launch: "" }, "← Totals of the run") : "");
  if (launch && found) {
    showLaunchMesh(launch, found.shown, found.parts);
    showLaunch(found.shown, ...found.blocks);
  } else showTotals();
  // From one launch to the next the same part stays in sight, so that they can be compared.
  if (!launch !== !views.subject) [window, document.querySelector("main")].forEach((pane) => pane?.scrollTo(0, 0));
  views.subject = launch;
  document.title = [launch && `#${launch.index} ${launchName(launch)}`, "ttsim profile"].filter(Boolean).join(" · ");
  hideTip();
  document.body.ariaBusy = "false";
}

function showHeader() {
  const { chip: { name, clock_mhz, changes, jitter, mesh }, all, cycles } = run;
  const times = `${duration(cycles)} of device time${all.timed < all.launches ? ` in the ${whole(all.timed)} timed` : ""}`;
  const parts = [`${name} at ${whole(clock_mhz)} MHz`, counted(all.launches, "launch", "launches")];
  byId("totals").textContent = [...parts, all.launches && !all.timed ? "in instant mode, which counts no cycles" : times].join(" · ");
  const altered = changes.map(({ key, value, real }) => `${key} is ${whole(value)}, not ${whole(real)}`);
  altered.push(...(mesh?.links ?? []).filter(linkChange).map((link) => `${meshLinkName(link)} ${linkChange(link)}`));
  if (jitter !== null) altered.push(`timings vary at random (--jitter ${jitter})`);
  byId("altered").replaceChildren(html("b", "", `Differs from the real ${mesh ? "machine" : "chip"}: `), altered.join("; "));
  byId("altered").hidden = !altered.length;
}

async function start() {
  [run, launches] = await Promise.all([block("run"), block("launches")]);
  launches.sort((a, b) => a.index - b.index);
  showHeader();
  CONTROLS.forEach((key) => byId(key).addEventListener("input", () => go({ [key]: /** @type {HTMLInputElement} */ (byId(key)).value }, true)));
  ["hashchange", "resize"].forEach((kind) => addEventListener(kind, show));
  await show();
}

start();
