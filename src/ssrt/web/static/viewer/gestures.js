// The mouse, fingers and keys on the canvas. `state` has the view and the divider, and `changed` redraws.
import { clamp } from "./view.js";

const GRIP = 18;
const MOVES = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] };
const ZOOMS = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 };
const SLIDES = { "[": -0.1, "]": 0.1 };

const middleOf = (points) => [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);
const spreadOf = ([first, second = first]) => Math.hypot(first[0] - second[0], first[1] - second[1]);

export function listen(canvas, state, changed) {
  const pointers = new Map();
  let isSliding = false;
  const place = (event) => [event.offsetX, event.offsetY];
  const slide = (share) => (state.divider = clamp(state.divider + share, 0, 1));
  const isOnDivider = (event) => Math.abs(state.view.inPane(place(event))[0] - state.divider * state.view.panes[0][2]) < GRIP;
  const on = (type, handler) => canvas.addEventListener(type, (event) => state.view?.panes && handler(event), { passive: false });

  on("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, place(event));
    isSliding = pointers.size === 1 && isOnDivider(event);
  });
  canvas.addEventListener("lostpointercapture", (event) => pointers.delete(event.pointerId));
  on("pointermove", (event) => {
    canvas.style.cursor = (pointers.size ? isSliding : isOnDivider(event)) ? "ew-resize" : "";
    if (!pointers.has(event.pointerId)) return;
    const before = [...pointers.values()];
    const after = [...pointers.set(event.pointerId, place(event)).values()];
    const move = middleOf(after).map((at, axis) => at - middleOf(before)[axis]);
    if (isSliding) slide(move[0] / state.view.panes[0][2]);
    else state.view.pan(move);
    if (spreadOf(before) && spreadOf(after)) state.view.zoomBy(spreadOf(after) / spreadOf(before), middleOf(after));
    changed();
  });
  on("wheel", (event) => {
    event.preventDefault();
    state.view.zoomBy(2 ** (-event.deltaY / (event.ctrlKey ? 100 : 400)), place(event));
    changed();
  });
  on("dblclick", (event) => {
    state.view.zoomBy(3, place(event));
    changed();
  });
  on("keydown", (event) => {
    const { key } = event;
    if (event.metaKey || (event.ctrlKey && !event.altKey) || !(key in MOVES || key in ZOOMS || key in SLIDES || key === "0")) return;
    event.preventDefault();
    if (key in MOVES) state.view.pan(MOVES[key]);
    else if (key in ZOOMS) state.view.zoomBy(ZOOMS[key]);
    else if (key in SLIDES) slide(SLIDES[key]);
    else state.view.fit();
    changed();
  });
}
