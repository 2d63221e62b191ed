// One sample on screen, with zoom, pan, window and level, and a volume's three planes.
// It shows a reduced picture at once, and the original values when the source has sent them.
class Viewer {
  constructor(source, sample, { small = false, caption = [], onSlice = () => {} } = {}) {
    Object.assign(this, { source, sample, small, onSlice, planes: [], zoom: 1 });
    this.position = [0.5, 0.5, 0.5]; // Along each axis, as a share of its length.
    this.centre = [0.5, 0.5, 0.5];
    this.node = element("figure", { className: small ? "viewer small" : "viewer" },
      caption.length && element("figcaption", {}, ...caption),
      element("div", { className: "planes" }),
      element("div", { className: "bar foot muted" }, element("span", { className: "bar tools" }), element("span", { className: "note" })));
    this.resizing = new ResizeObserver(() => this.draw());
    this.resizing.observe($(".planes", this.node));
    this.ready = this.load(source.preview(sample));
    if (!small) this.sharpen();
  }

  async load(coming) {
    try {
      this.show(await coming);
    } catch (error) {
      $(".note", this.node).textContent = `Cannot show the image in full: ${error.message}`;
    }
  }

  sharpen() {
    this.sharpened ??= this.ready.then(() =>
      this.source.original && this.node.isConnected && this.load(this.source.original(this.sample)));
  }

  close() {
    this.resizing.disconnect();
  }

  show(scan) {
    this.scan = scan;
    const depth = scan.size[0];
    const axes = depth > 1 && scan.shape[0] === depth && this.isLarge ? [0, 1, 2] : [0];
    this.planes = axes.map((axis) => this.plane(axis));
    $(".planes", this.node).replaceChildren(...this.planes.map((plane) => plane.node));
    $(".tools", this.node).replaceChildren(...this.tools());
    $(".note", this.node).textContent = this.whatIsMissing();
    this.setWindow(scan.window);
  }

  whatIsMissing() {
    const { size: [depth, , width], shape, url } = this.scan;
    if (this.source.original) return url ? "Loading the original…" : "";
    const losses = [
      shape[0] < depth && `Only ${shape[0]} of ${depth} slices are shown.`,
      shape[2] < width && `Reduced to ${shape[2]} × ${shape[1]} pixels.`,
    ].filter(Boolean);
    return losses.length ? `${losses.join(" ")} labelaudit review shows all.` : "";
  }

  get isLarge() {
    return !this.small || this.node.classList.contains("enlarged");
  }

  enlarge(on = !this.node.classList.contains("enlarged")) {
    if (on === this.node.classList.contains("enlarged")) return;
    this.node.classList.toggle("enlarged", on);
    if (this.small && this.scan) this.show(this.scan);
    this.sharpen();
  }

  tools() {
    const button = (text, onclick) => element("button", { onclick }, text);
    const number = (name) => element("label", {}, `${name} `, element("input", {
      type: "number", step: "any", name, onchange: () => this.setLevel(...["Level", "Width"].map(typed)),
    }));
    const typed = (name) => Number($(`[name=${name}]`, this.node).value);
    const presets = Object.entries(this.scan.hounsfield ? data.presets : {});
    return [
      button("Enlarge", () => this.enlarge()),
      button("−", () => this.zoomBy(1 / 1.5)),
      button("+", () => this.zoomBy(1.5)),
      number("Level"),
      number("Width"),
      ...presets.map(([name, text]) => button(name, () => this.setLevel(...text.split(",").map(Number)))),
    ];
  }

  plane(axis) {
    const length = this.scan.shape[axis];
    const canvas = element("canvas", { role: "img", ariaLabel: "Image of the sample" });
    const slider = element("input", { type: "range", min: 0, max: length - 1 });
    const label = element("span", {});
    const plane = { axis, canvas, slider, label };
    plane.node = element("div", { className: "plane" }, canvas,
      length > 1 && element("label", { className: "muted" }, slider, label));
    slider.oninput = () => this.moveTo(axis, (Number(slider.value) + 0.5) / length);
    let dragged;
    canvas.onpointerdown = (event) => {
      dragged = false;
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      if (!event.buttons || !this.isLarge || !(event.movementX || event.movementY)) return;
      dragged = true;
      this.drag(plane, event);
    };
    canvas.onclick = (event) => {
      if (!this.isLarge) this.enlarge();
      else if (!dragged && this.planes.length > 1) {
        for (const [other, share] of this.pointAt(plane, event)) this.moveTo(other, share);
      }
    };
    canvas.oncontextmenu = (event) => event.preventDefault();
    canvas.onwheel = (event) => {
      if (!this.isLarge) return;
      event.preventDefault();
      this.zoomBy(event.deltaY < 0 ? 1.25 : 0.8, this.pointAt(plane, event));
    };
    return plane;
  }

  // For the axes down and across a plane: the length of the whole scan on screen, signed.
  spans({ axis, canvas }) {
    const [height, width] = axesOf(axis).map((other) => (this.scan.extent ?? this.scan.size)[other]);
    const scale = this.zoom * Math.min(canvas.clientHeight / height, canvas.clientWidth / width);
    return [(isFlipped(this.scan, axis) ? -height : height) * scale, width * scale];
  }

  pointAt(plane, { offsetX, offsetY }) {
    const offsets = [offsetY - plane.canvas.clientHeight / 2, offsetX - plane.canvas.clientWidth / 2];
    const spans = this.spans(plane);
    return axesOf(plane.axis).map((axis, side) => [axis, this.centre[axis] + offsets[side] / spans[side]]);
  }

  drag(plane, { movementX, movementY, shiftKey, buttons }) {
    if (shiftKey || buttons === 2) {
      const width = Math.abs(this.window[1] - this.window[0]);
      const level = (this.window[0] + this.window[1]) / 2;
      return this.setLevel(level + width * movementY / 300, width * Math.exp(movementX / 200));
    }
    const [moves, spans] = [[movementY, movementX], this.spans(plane)];
    axesOf(plane.axis).forEach((axis, side) => {
      this.centre[axis] = clamp(this.centre[axis] - moves[side] / spans[side], 0, 1);
    });
    this.draw();
  }

  // The point under the cursor stays where it is.
  zoomBy(factor, point = []) {
    const zoom = clamp(this.zoom * factor, 1, 64);
    for (const [axis, share] of point) this.centre[axis] = share + (this.centre[axis] - share) * this.zoom / zoom;
    if (zoom === 1) this.centre.fill(0.5);
    this.zoom = zoom;
    this.draw();
  }

  // Where low values are bright, as on some X-rays, they stay so.
  setLevel(level, width) {
    const half = Math.sign(this.window[1] - this.window[0]) * width / 2;
    this.setWindow(width > 0 ? [level - half, level + half] : this.window);
  }

  setWindow([black, white]) {
    this.window = [black, white];
    $("[name=Level]", this.node).value = Number(((black + white) / 2).toPrecision(4));
    $("[name=Width]", this.node).value = Number(Math.abs(white - black).toPrecision(4));
    for (const plane of this.planes) plane.index = null;
    this.draw();
  }

  reset() {
    this.enlarge(false);
    this.zoomBy(0);
    if (this.scan) this.setWindow(this.scan.window);
  }

  step(slices) {
    const depth = this.scan?.shape[0];
    if (depth > 1) this.moveTo(0, (this.indexAlong(0) + slices + 0.5) / depth);
  }

  moveTo(axis, share) {
    this.position[axis] = clamp(share, 0, 1);
    this.draw();
    if (axis === 0) this.onSlice(share);
  }

  indexAlong(axis) {
    return Math.min(Math.floor(this.position[axis] * this.scan.shape[axis]), this.scan.shape[axis] - 1);
  }

  draw() {
    for (const plane of this.planes) {
      const { axis, canvas } = plane;
      const index = this.indexAlong(axis);
      if (plane.index !== index) Object.assign(plane, { index, image: planeOf(this.scan, axis, index, this.window) });
      plane.slider.value = index;
      plane.label.textContent = axis ? `${index + 1} of ${this.scan.shape[axis]}`
        : `Slice ${this.scan.slices?.[index] ?? index + 1} of ${this.scan.size[0]}`;
      canvas.width = canvas.clientWidth * devicePixelRatio;
      canvas.height = canvas.clientHeight * devicePixelRatio;
      if (!canvas.width || !canvas.height) continue;
      const spans = this.spans(plane).map((span) => span * devicePixelRatio);
      const [top, left] = axesOf(axis).map((other, side) =>
        (0.5 - this.centre[other]) * spans[side] - Math.abs(spans[side]) / 2);
      const [height, width] = spans.map((span) => Math.ceil(Math.abs(span)));
      canvas.getContext("2d").drawImage(reduced(plane.image, width, height),
        canvas.width / 2 + left, canvas.height / 2 + top, width, height);
    }
  }
}
