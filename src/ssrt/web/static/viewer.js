// Before and after, for one eye or both. Places are in pixels of the input; both eyes share one zoom and pan.

const WIGGLE_MILLISECONDS = 150;
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

export class Viewer {
  before = [];
  after = [];
  stretch = [1, 1];
  mode = "single";
  split = 0.5;
  shift = 0; // Of the right eye, as a share of the width.
  centre = [0, 0];
  zoom = 1;
  #wiggledEye = 0;

  constructor(canvas, onDraw) {
    this.canvas = canvas;
    this.onDraw = onDraw;
    new ResizeObserver(() => this.draw()).observe(canvas);
    setInterval(() => {
      this.#wiggledEye ^= 1;
      if (this.mode === "wiggle") this.draw();
    }, WIGGLE_MILLISECONDS);
    this.#listen();
  }

  get size() {
    return [this.before[0].image.width, this.before[0].image.height];
  }

  get #eyes() {
    return { parallel: [0, 1], cross: [1, 0], wiggle: [this.#wiggledEye] }[this.mode] ?? [0];
  }

  get #pane() {
    return [this.canvas.clientWidth / this.#eyes.length, this.canvas.clientHeight];
  }

  #zoomToFit(size) {
    return Math.min(...size.map((length, axis) => this.#pane[axis] / length / this.stretch[axis]));
  }

  fit([x, y, width, height] = [0, 0, ...this.size]) {
    this.centre = [x + width / 2, y + height / 2];
    this.zoom = this.#zoomToFit([width, height]);
    this.draw();
  }

  // `anchor`, in screen pixels from the middle of a pane, stays where it is.
  zoomBy(factor, anchor = [0, 0]) {
    const zoom = clamp(this.zoom * factor, this.#zoomToFit(this.size) / 4, Math.max(64, this.zoom));
    this.centre = this.centre.map((at, axis) => at + (anchor[axis] / this.stretch[axis]) * (1 / this.zoom - 1 / zoom));
    this.zoom = zoom;
    this.panBy([0, 0]);
  }

  panBy(move) {
    const moved = this.centre.map((at, axis) => at + move[axis] / this.zoom / this.stretch[axis]);
    this.centre = moved.map((at, axis) => clamp(at, 0, this.size[axis]));
    this.draw();
  }

  draw() {
    if (!this.before.length || !this.canvas.clientWidth) return;
    this.canvas.width = Math.round(this.canvas.clientWidth * devicePixelRatio);
    this.canvas.height = Math.round(this.canvas.clientHeight * devicePixelRatio);
    const pen = this.canvas.getContext("2d");
    this.#eyes.forEach((eye, pane) => {
      const picture = this.mode === "anaglyph" ? this.#anaglyph() : this.#paint(eye);
      pen.setTransform(1, 0, 0, 1, Math.round(pane * this.#pane[0] * devicePixelRatio), 0);
      pen.drawImage(picture, 0, 0);
      pen.scale(devicePixelRatio, devicePixelRatio);
      this.#annotate(pen, eye);
    });
    this.onDraw();
  }

  #paint(eye) {
    const [width, height] = this.#pane;
    const layer = new OffscreenCanvas(Math.ceil(width * devicePixelRatio), Math.ceil(height * devicePixelRatio));
    const pen = layer.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.fillRect(0, 0, width, height);
    pen.imageSmoothingQuality = "high";
    for (const view of [this.before[eye], this.after[eye]].filter(Boolean)) {
      pen.drawImage(view.image, ...this.#onScreen(view.place ?? [0, 0, ...this.size], eye));
      pen.rect(this.split * width, 0, width, height);
      pen.clip();
    }
    return layer;
  }

  #anaglyph() {
    const [red, cyan] = ["#f00", "#0ff"].map((colour, eye) => {
      const pen = this.#paint(eye).getContext("2d");
      const tinted = new OffscreenCanvas(pen.canvas.width, pen.canvas.height).getContext("2d");
      tinted.fillStyle = colour;
      tinted.fillRect(0, 0, pen.canvas.width, pen.canvas.height);
      tinted.globalCompositeOperation = "multiply";
      tinted.drawImage(pen.canvas, 0, 0);
      return tinted;
    });
    red.globalCompositeOperation = "lighter";
    red.drawImage(cyan.canvas, 0, 0);
    return red.canvas;
  }

  #onScreen([x, y, width, height], eye) {
    const [across, down] = this.stretch.map((factor) => factor * this.zoom);
    const left = x + eye * this.shift * this.size[0] - this.centre[0];
    return [this.#pane[0] / 2 + left * across, this.#pane[1] / 2 + (y - this.centre[1]) * down, width * across, height * down];
  }

  #annotate(pen, eye) {
    const [width, height] = this.#pane;
    const label = (text, x, y, side) => {
      pen.font = "13px system-ui, sans-serif";
      const length = pen.measureText(text).width + 16;
      pen.fillStyle = "#000a";
      pen.beginPath();
      pen.roundRect(x - length * side, y, length, 24, 6);
      pen.fill();
      pen.fillStyle = "#fff";
      pen.fillText(text, x - length * side + 8, y + 17);
    };
    pen.save();
    pen.beginPath();
    pen.rect(0, 0, width, height);
    pen.clip();
    if (this.#eyes.length === 2) label(eye ? "Right eye" : "Left eye", 10, height - 34, 0);
    if (this.after.length) {
      const x = this.split * width;
      pen.strokeStyle = "#4fd8e8";
      if (this.after[eye].place) pen.strokeRect(...this.#onScreen(this.after[eye].place, eye));
      label("Before", x - 10, 10, 1);
      label("After", x + 10, 10, 0);
      pen.fillRect(x - 1, 0, 2, height);
      pen.beginPath();
      pen.arc(x, height / 2, 9, 0, 2 * Math.PI);
      pen.fill();
    }
    pen.restore();
  }

  #listen() {
    const { canvas } = this;
    const inPane = (event) => [event.offsetX % this.#pane[0], event.offsetY];
    const onSplit = (event) => this.after.length && Math.abs(inPane(event)[0] - this.split * this.#pane[0]) < 14;
    let drag = null;
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      drag = { splits: onSplit(event), at: [event.clientX, event.clientY] };
    });
    canvas.addEventListener("lostpointercapture", () => (drag = null));
    canvas.addEventListener("pointermove", (event) => {
      canvas.style.cursor = drag?.splits || onSplit(event) ? "ew-resize" : "";
      if (!drag) return;
      const back = [drag.at[0] - event.clientX, drag.at[1] - event.clientY];
      drag.at = [event.clientX, event.clientY];
      if (drag.splits) this.split = clamp(this.split - back[0] / this.#pane[0], 0, 1);
      this.panBy(drag.splits ? [0, 0] : back);
    });
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.zoomBy(2 ** (-event.deltaY / 400), inPane(event).map((at, axis) => at - this.#pane[axis] / 2));
    }, { passive: false });
    canvas.addEventListener("keydown", (event) => {
      const move = { ArrowLeft: [-60, 0], ArrowRight: [60, 0], ArrowUp: [0, -60], ArrowDown: [0, 60] }[event.key];
      const factor = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 }[event.key];
      if (event.ctrlKey || event.metaKey || event.altKey || !(move || factor || event.key === "0")) return;
      event.preventDefault();
      if (move) this.panBy(move);
      else if (factor) this.zoomBy(factor);
      else this.fit();
    });
  }
}
