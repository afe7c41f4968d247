// The controls. Names and messages reach the page only as text nodes.
import { ask, loadViews, order } from "./server.js";
import { Viewer } from "./viewer.js";

const KINDS = {
  mpo: "MPO", jps: "JPS", pns: "PNS", cardboard: "Cardboard", spatial: "spatial photo", separate: "spatial",
  sbs: "side by side", cross: "cross-eyed", mono: "not stereo",
};

const $ = (id) => document.getElementById(id);
const viewer = new Viewer($("canvas"), () => {
  $("zoom").value = `${Math.round(100 * viewer.zoom)}%`;
  $("split").value = 100 * viewer.split;
  $("shift").value = 400 * viewer.shift;
  $("compare").hidden = !viewer.after.length;
  $("depth").hidden = viewer.mode === "single";
});
let choices, drop, items = [], chosen = 0, work = null;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const complain = (message) => $("problems").append(element("li", {}, message));
const scale = () => Number($("scale").querySelector(":checked").value);
const details = (item, kind) => ({
  item, kind, scale: scale(), model: $("model").selectedIndex, to: $("to").value, swap: $("swap").checked,
});

function refresh() {
  const { scales } = choices.models[$("model").selectedIndex];
  for (const input of $("scale").elements) {
    input.disabled = !scales.includes(Number(input.value));
    if (!scales.includes(scale()) && !input.disabled) input.checked = true;
  }
  for (const id of ["choose", "example", "layout", "swap"]) $(id).disabled = Boolean(work);
  $("preview").disabled = $("upscale").disabled = Boolean(work) || !items.length;
  $("upscale").textContent = items.length > 1 ? `Upscale all ${items.length}` : "Upscale";
  $("work").hidden = !work;
  $("welcome").hidden = viewer.before.length > 0;
  $("viewer").hidden = !viewer.before.length;
  items.forEach((item, index) => {
    const sizes = [1, scale()].map((factor) => item.size.map((length) => length * factor).join("×"));
    const kind = (KINDS[item.kind] ?? item.kind) + (item.video ? " video" : "");
    item.button.lastChild.textContent = `${kind}, ${sizes.join(" → ")}`;
    item.button.setAttribute("aria-pressed", index === chosen);
  });
  $("downloads").replaceChildren(
    ...items.flatMap((item) => item.result?.files ?? []).map(({ name, address }) =>
      element("li", {}, element("a", { href: address, download: name }, `Download ${name}`))),
  );
}

// One thing at a time, with its progress and a way to cancel it. It returns what to say afterwards.
async function working(words, task) {
  if (work) return;
  const focused = document.activeElement;
  work = new AbortController();
  $("problems").replaceChildren();
  $("progress").removeAttribute("value");
  $("status").textContent = words;
  refresh();
  if (focused.disabled) $("cancel").focus();
  const outcome = await task(work.signal).catch((error) => complain(error.message));
  $("status").textContent = work.signal.aborted ? "Cancelled." : outcome ?? "";
  const returnsFocus = document.activeElement === $("cancel");
  work = null;
  refresh();
  if (returnsFocus) focused.focus();
}

function showProgress(name) {
  const start = performance.now();
  return ({ share, words }) => {
    const seconds = (((performance.now() - start) / 1000) * (1 - share)) / share;
    const left = seconds > 90 ? `${Math.round(seconds / 60)} min` : `${Math.ceil(seconds)} s`;
    $("progress").value = share;
    $("status").textContent = `${name}: ${words || (share > 0.03 ? `about ${left} left` : "starting")}`;
  };
}

async function show(index) {
  const item = items[(chosen = index)];
  item.original ??= await order(drop, details(index, "original"));
  const [before, after] = await Promise.all([item.original, item.result].map((each) => loadViews(each?.views ?? [])));
  if (items[chosen] !== item) return;
  Object.assign(viewer, { before, after, stretch: item.stretch, shift: 0 });
  refresh();
  if (before.length) viewer.fit();
  else complain(item.original.words);
}

async function read() {
  const found = await ask("POST", `drops/${drop}/reading?layout=${$("layout").value}`);
  found.problems.forEach(complain);
  items = found.items;
  viewer.before = [];
  $("items").replaceChildren(...items.map((item, index) => {
    const onclick = () => show(index).catch((error) => complain(error.message));
    item.button = element("button", { type: "button", onclick }, item.name, element("small", {}));
    return element("li", {}, item.button);
  }));
  if (items.length) await show(0);
}

const forget = () => drop && ask("DELETE", `drops/${drop}`).catch(() => {});

// Without files, this opens the example.
function open(files) {
  if (work) return complain("ssrt is still working. Wait for it or cancel it, and then drop the files again.");
  return working("Opening…", async (stop) => {
    await forget();
    [items, viewer.before, $("layout").value] = [[], [], "auto"];
    $("items").replaceChildren();
    drop = await ask("POST", `drops?example=${!files.length}`);
    for (const file of files) {
      if (stop.aborted) return;
      if (file.size > choices.limit) complain(`${file.name}: the page takes up to ${choices.limit / 2 ** 30} GB; use “ssrt upscale”.`);
      else await ask("PUT", `drops/${drop}/files?name=${encodeURIComponent(file.name)}`, file);
    }
    await read();
    if (!files.length) return "From Middlebury 2014, by Scharstein and colleagues.";
  });
}

async function preview(stop) {
  if (!viewer.before.length) return;
  const item = items[chosen], [x, y] = viewer.centre.map((at, axis) => at / viewer.size[axis]);
  const result = await order(drop, { ...details(chosen, "preview"), x, y }, stop, showProgress("Preview"));
  if (result.state === "failed") throw new Error(result.words);
  if (result.state !== "done" || items[chosen] !== item) return;
  viewer.after = await loadViews(result.views);
  const [left, right] = result.views.map((view) => view.place);
  viewer.shift = (left[0] - right[0]) / viewer.size[0];
  viewer.fit(left);
  return "To preview another part, move the picture there.";
}

async function upscale(stop) {
  let done = 0;
  for (const [index, item] of items.entries()) {
    const result = await order(drop, details(index, "whole"), stop, showProgress(item.name));
    if (result.state === "cancelled") return;
    if (result.state === "failed") complain(result.words);
    else done += 1;
    if (result.files.length) item.result = result;
    if (index === chosen && result.views.length) viewer.after = await loadViews(result.views);
    refresh();
    viewer.draw();
  }
  return done === items.length ? "Done. Download it before you close this page." : `${done} of ${items.length} done.`;
}

choices = await ask("GET", "choices");
$("model").append(...choices.models.map(({ title }) => element("option", {}, title)));
refresh();

$("choose").onclick = () => $("files").click();
$("files").onchange = () => {
  const files = [...$("files").files];
  $("files").value = "";
  if (files.length) open(files);
};
$("example").onclick = () => open([]);
$("layout").onchange = $("swap").onchange = () => drop && working("Opening…", read);
$("scale").onchange = $("model").onchange = refresh;
$("preview").onclick = () => working("Previewing…", preview);
$("upscale").onclick = () => working("Upscaling…", upscale);
$("cancel").onclick = () => work?.abort();
$("in").onclick = () => viewer.zoomBy(1.5);
$("out").onclick = () => viewer.zoomBy(1 / 1.5);
$("fit").onclick = () => viewer.fit();
$("mode").onchange = (event) => Object.assign(viewer, { mode: event.target.value }).draw();
$("split").oninput = () => Object.assign(viewer, { split: $("split").value / 100 }).draw();
$("shift").oninput = () => Object.assign(viewer, { shift: $("shift").value / 400 }).draw();

addEventListener("dragover", (event) => {
  event.preventDefault();
  document.body.classList.add("dropping");
});
addEventListener("dragleave", () => document.body.classList.remove("dropping"));
addEventListener("drop", (event) => {
  event.preventDefault();
  document.body.classList.remove("dropping");
  if ([...event.dataTransfer.items].some((each) => each.webkitGetAsEntry()?.isDirectory)) {
    complain("The page takes files, not folders. Drop the files that are in the folder.");
  } else if (event.dataTransfer.files.length) open([...event.dataTransfer.files]);
});
addEventListener("beforeunload", (event) => work && event.preventDefault());
addEventListener("pagehide", forget);
