// From a scan to a canvas. A scan has `values` in the `shape` slices x rows x columns x channels,
// the `window` of values that it opens in, and the `size` and `extent` of the file's own pixels.

function newCanvas(width, height) {
  return element("canvas", { width, height });
}

// A picture from pictures.py: slices one above another, reduced and windowed already.
async function scanOfPicture(picture) {
  const image = element("img", { src: picture.url });
  await image.decode();
  const { naturalWidth: width, naturalHeight: height } = image;
  const context = newCanvas(width, height).getContext("2d", { willReadFrequently: true });
  context.drawImage(image, 0, 0);
  const depth = picture.slices.length;
  const values = context.getImageData(0, 0, width, height).data;
  return { ...picture, values, shape: [depth, height / depth, width, 4], window: [0, 255] };
}

// The axes that run down and across a plane.
const axesOf = (axis) => [0, 1, 2].filter((other) => other !== axis);

// Slices run from feet to head, and the head belongs at the top.
const isFlipped = (scan, axis) => axis > 0 && Boolean(scan.extent);

function planeOf(scan, axis, index, [black, white]) {
  const { values, shape } = scan;
  const strides = [shape[1] * shape[2] * shape[3], shape[2] * shape[3], shape[3]];
  const [down, across] = axesOf(axis);
  const [height, width, step] = [shape[down], shape[across], strides[across]];
  const image = new ImageData(width, height);
  const [rgba, gain, channel] = [image.data, 255 / (white - black), shape[3] > 1 ? 1 : 0];
  for (let y = 0, out = 0; y < height; y++) {
    let at = index * strides[axis] + (isFlipped(scan, axis) ? height - 1 - y : y) * strides[down];
    for (let x = 0; x < width; x++, at += step) {
      rgba[out++] = (values[at] - black) * gain;
      rgba[out++] = (values[at + channel] - black) * gain;
      rgba[out++] = (values[at + 2 * channel] - black) * gain;
      rgba[out++] = 255;
    }
  }
  const canvas = newCanvas(width, height);
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

// A browser that shrinks by over a half may skip pixels. Each halving averages them.
function reduced(canvas, width, height) {
  while (canvas.width > width || canvas.height > height) {
    const toward = (now, wanted) => Math.min(now, Math.max(Math.ceil(now / 2), wanted));
    const smaller = newCanvas(toward(canvas.width, width), toward(canvas.height, height));
    smaller.getContext("2d").drawImage(canvas, 0, 0, smaller.width, smaller.height);
    canvas = smaller;
  }
  return canvas;
}
