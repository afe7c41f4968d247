// The viewer's controls, and keeping its scene in step with the chosen item and the settings.
import { $, guarded, sentence } from "../dom.js";
import { isBusy, queue } from "../queue.js";
import { settings } from "../settings.js";
import { listen } from "./gestures.js";
import { paint } from "./paint.js";
import { Scene } from "./scene.js";
import { View } from "./view.js";

const WIGGLE_MILLISECONDS = 150;
const KEPT_SCENES = 4;
const DEPTH_REACH = 8; // In per cent of the width, either way.
const SAVED_AS = { parallel: "sbs", cross: "cross", anaglyph: "anaglyph", wiggle: "wiggle" };

const state = { mode: "single", divider: 0.5, wiggledEye: 0, view: null };
const places = new Map(); // Each item's view and frame.
const scenes = new Map();
const loading = { before: false, after: false };
let scene = null;
let draggedDepth = null;
let problem = "";
let shownKey = null;
let isDrawDue = false;

const mode = () => (queue.chosen.facts.isStereo ? state.mode : "single");

function shownSettings() {
  const converge = draggedDepth ?? queue.chosen.converge;
  return { ...settings(), ...(converge === null ? {} : { converge }) };
}

// A finished result takes the preview's place, if it is what the present settings give.
function shownResult() {
  const wanted = draggedDepth === null && queue.outlook[queue.chosen.id]?.result;
  return queue.chosen.results.find((each) => each.id === wanted && each.to_views);
}

function caption() {
  if (problem || !scene.label) return sentence(problem) || (scene.geometry ? "Making a preview…" : "Opening…");
  const { geometry } = scene;
  const isPartial = !scene.isResult && scene.tilesInView(state.view).length > scene.wantedTiles(state.view).length;
  const isUnsaved = geometry.isAligned && mode() !== "single" && queue.outlook[queue.chosen.id]?.aligns === false;
  return [
    `After: ${scene.isResult ? "the result" : "a preview"}, ${scene.label}.`,
    loading.after && !scene.isResult && "It is filling in from the middle.",
    isPartial && "It covers the middle; zoom in on any spot to compare that.",
    isUnsaved && "It is shown aligned; “Save this view” keeps that.",
    geometry.canMove && !geometry.depths && mode() !== "single" && "The eyes have too little in common to be aligned.",
  ].filter(Boolean).join(" ");
}

function draw() {
  isDrawDue = false;
  if (!scene || $("viewer").hidden) return;
  const { facts, converge } = queue.chosen;
  const { geometry } = scene;
  $("mode").hidden = !facts.isStereo;
  $("time").hidden = !facts.video;
  $("depth-row").hidden = mode() === "single" || geometry?.canMove === false;
  $("depth-auto").disabled = converge === null;
  $("save-view").hidden = mode() === "single" || (mode() === "wiggle" && Boolean(facts.video));
  $("save-view").disabled = isBusy(queue.chosen);
  for (const input of $("compare").elements) input.checked = Number(input.value) === (state.divider % 1 ? 0.5 : state.divider);
  if (geometry && draggedDepth === null) {
    const { middle = 0, near = 0 } = geometry.depths ?? {};
    const value = converge ?? (settings().converge === "near" ? near : middle);
    const reach = geometry.depths ? DEPTH_REACH + near - middle : 3 * DEPTH_REACH;
    Object.assign($("depth"), { min: (middle - reach).toFixed(1), max: (middle + reach).toFixed(1), value });
  }
  paint($("canvas"), scene, state.view, { ...state, mode: mode() });
  if ($("caption").textContent !== caption()) $("caption").textContent = caption();
  $("canvas").ariaBusy = loading.before || loading.after;
}

function redraw() {
  if (!isDrawDue) requestAnimationFrame(draw);
  isDrawDue = true;
}

// Each kind of picture is fetched one at a time, always for the scene and the settings of that moment.
async function keepLoading(kind, loadNext) {
  if (loading[kind]) return;
  loading[kind] = true;
  for (let more = true; more && scene && !problem; redraw()) {
    const asked = [scene, shownKey];
    more = await loadNext().catch((error) => ((problem = asked[1] === shownKey ? error.message : ""), true));
    more ||= asked[0] !== scene;
  }
  loading[kind] = false;
}

function load() {
  redraw();
  keepLoading("before", async () => (await scene.loadBefore(shownSettings())) && (draw(), load(), true));
  if (scene?.geometry && state.view.panes) {
    keepLoading("after", async () => Boolean(scene.geometry && state.view.panes) && scene.loadAfter(shownSettings(), shownResult(), state.view));
  }
}

function chooseScene(item) {
  const { video } = item.facts;
  if (!places.has(item.id)) places.set(item.id, { view: new View(), frame: Math.floor((video?.frames ?? 0) / 3) });
  const { view, frame } = places.get(item.id);
  const key = `${item.reading} ${frame}`;
  const at = video ? Math.max(frame - 0.25, 0) / video.frames : 0;
  [scene, state.view] = [scenes.get(key) ?? new Scene(item, at), view];
  scenes.delete(key);
  scenes.set(key, scene);
  if (scenes.size > KEPT_SCENES) scenes.delete(scenes.keys().next().value);
  if (video) Object.assign($("frame"), { max: video.frames - 1, value: frame }).oninput();
}

function follow() {
  const item = queue.chosen;
  const isShown = !$("viewer").hidden && item.state !== "reading";
  const key = isShown && JSON.stringify([item.reading, places.get(item.id)?.frame, shownSettings(), shownResult()?.id, isBusy(item), queue.outlook[item.id]]);
  if (key === shownKey) return;
  [shownKey, problem, scene] = [key, "", null];
  if (!isShown) return;
  chooseScene(item);
  scene.forgetAfterUnless(shownSettings(), shownResult());
  load();
}

const saveDepth = guarded(async (converge) => {
  await queue.act("POST", `/items/${queue.chosen.id}/depth`, { converge }).finally(() => (draggedDepth = null));
  follow();
  redraw();
});

export function setUpViewer() {
  const acting = (action) => (event) => {
    action(event);
    draw();
    load();
  };
  for (const type of ["change", "settings"]) queue.addEventListener(type, follow);
  listen($("canvas"), state, () => (redraw(), requestAnimationFrame(load)));
  new ResizeObserver(acting(() => {})).observe($("canvas"));
  setInterval(() => {
    state.wiggledEye ^= 1;
    if (state.mode === "wiggle") redraw();
  }, WIGGLE_MILLISECONDS);
  $("mode").onchange = acting((event) => (state.mode = event.target.value));
  $("compare").onchange = acting((event) => (state.divider = Number(event.target.value)));
  $("zoom-in").onclick = acting(() => state.view?.panes && state.view.zoomBy(1.5));
  $("zoom-out").onclick = acting(() => state.view?.panes && state.view.zoomBy(1 / 1.5));
  $("fit").onclick = acting(() => state.view?.fit());
  $("frame").oninput = () => {
    const { seconds, frames } = queue.chosen.facts.video;
    const time = ($("frame").value * seconds) / frames;
    $("clock").value = `${Math.floor(time / 60)}:${(time % 60).toFixed(2).padStart(5, "0")}`;
  };
  $("frame").onchange = () => {
    places.get(queue.chosen.id).frame = Number($("frame").value);
    follow();
  };
  $("depth").oninput = () => {
    draggedDepth = Number($("depth").value);
    follow();
  };
  $("depth").onchange = () => saveDepth(Number($("depth").value));
  $("depth-auto").onclick = () => saveDepth(null);
  $("save-view").onclick = guarded(() => {
    const { screen, ...others } = settings();
    return queue.act("POST", "/start", { items: [queue.chosen.id], settings: { align: true, ...others, to: SAVED_AS[mode()] } });
  });
}
