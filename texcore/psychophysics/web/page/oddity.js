// One trial: the fixation cross, three discs for an integer number of frames, and a key press.

import { sleep } from "./client.js";

const KEYS = { ArrowLeft: "left", ArrowRight: "right", ArrowDown: "bottom" };
// Unit vectors from the cross to each disc, in the order of a trial's images: an equilateral triangle.
const DIRECTIONS = {
  left: [-Math.sqrt(3) / 2, -0.5],
  right: [Math.sqrt(3) / 2, -0.5],
  bottom: [0, 1],
};

const waitForFrame = () => new Promise(requestAnimationFrame);
const roundLength = (length) => Math.round(100 * length) / 100;

/** Return the mean of the intervals without a dropped frame. Some browsers round timestamps, so one is not enough. */
function estimateFramePeriod(timestamps) {
  const intervals = timestamps.slice(1).map((time, index) => time - timestamps[index]);
  const median = [...intervals].sort((a, b) => a - b)[(intervals.length - 1) >> 1];
  const regular = intervals.filter((interval) => interval <= 1.5 * median);
  return Math.max(1, regular.reduce((sum, interval) => sum + interval) / regular.length);
}

class StimulusCanvas {
  /** Fill the window as it is now. The CSS size is fixed too, so that a later resize cannot stretch the drawing. */
  constructor(parent, { diameter, eccentricity }) {
    const [width, height] = [innerWidth, innerHeight].map((length) => Math.round(length * devicePixelRatio));
    this.element = Object.assign(document.createElement("canvas"), { id: "stage", width, height });
    this.element.style.width = `${width / devicePixelRatio}px`;
    this.element.style.height = `${height / devicePixelRatio}px`;
    parent.replaceChildren(this.element);
    this.context = this.element.getContext("2d", { alpha: false });
    this.context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, width >> 1, height >> 1);
    this.context.imageSmoothingQuality = "high";
    this.diameter = diameter;
    this.eccentricityPx = eccentricity;
    this.window = { width: innerWidth, height: innerHeight, pixelRatio: devicePixelRatio };
  }

  matchesWindow() {
    const { width, height, pixelRatio } = this.window;
    return width === innerWidth && height === innerHeight && pixelRatio === devicePixelRatio;
  }

  /** Return the size of a disc on the screen, from the canvas's laid-out size. */
  measureDisc() {
    const { width, height } = this.element.getBoundingClientRect();
    return {
      disc_px: this.diameter,
      disc_width_px: roundLength((this.diameter * this.window.pixelRatio * width) / this.element.width),
      disc_height_px: roundLength((this.diameter * this.window.pixelRatio * height) / this.element.height),
      eccentricity_px: roundLength((this.eccentricityPx * this.window.pixelRatio * height) / this.element.height),
      viewport_width_px: innerWidth,
      viewport_height_px: innerHeight,
      pixel_ratio: devicePixelRatio,
    };
  }

  drawFixation(crossColour) {
    this.context.fillStyle = "#808080";
    this.context.fillRect(-innerWidth, -innerHeight, 2 * innerWidth, 2 * innerHeight);
    this.context.fillStyle = crossColour;
    this.context.fillRect(-10, -1, 20, 2);
    this.context.fillRect(-1, -10, 2, 20);
  }

  getCentre(position) {
    return DIRECTIONS[position].map((component) => Math.round(component * this.eccentricityPx));
  }

  drawDiscs(images) {
    Object.keys(DIRECTIONS).forEach((position, index) => {
      const [x, y] = this.getCentre(position);
      this.context.save();
      this.context.beginPath();
      this.context.arc(x, y, this.diameter / 2 + 1, 0, 2 * Math.PI);
      this.context.clip(); // an image's grey corners must not cover its neighbour or the cross
      this.context.drawImage(images[index], x - this.diameter / 2, y - this.diameter / 2, this.diameter, this.diameter);
      this.context.restore();
    });
  }

  drawFeedback(images, answer, text) {
    this.drawDiscs(images);
    Object.assign(this.context, { strokeStyle: "white", fillStyle: "white", lineWidth: 5, textAlign: "center" });
    this.context.beginPath();
    this.context.arc(...this.getCentre(answer), this.diameter / 2 + 4, 0, 2 * Math.PI);
    this.context.stroke();
    this.context.font = "bold 24px sans-serif";
    this.context.fillText(text, 0, -(this.eccentricityPx + this.diameter) / 2 - 24);
  }
}

/**
 * Show one trial in `parent`, and call `onResponse` with its measurements. `onOnset` is called as the discs appear.
 * If the page leaves full screen or the window changes first, the trial ends without a response.
 */
export async function runTrial(parent, { settings, display, images, answer, onOnset, onResponse }) {
  const layout = display.getLayout();
  const canvas = new StimulusCanvas(parent, layout);
  const isIntact = () => canvas.element.isConnected && canvas.matchesWindow() && display.isReady();
  const listeners = new AbortController();
  const addListener = (target, type, handler) => target.addEventListener(type, handler, { signal: listeners.signal });
  try {
    let focusLost = !document.hasFocus() || document.hidden;
    addListener(window, "blur", () => (focusLost = true));
    addListener(document, "visibilitychange", () => (focusLost = true));
    addListener(window, "keydown", (event) => event.key in KEYS && event.preventDefault());

    canvas.drawFixation("#808080");
    await sleep(settings.gap_ms);
    const timestamps = [await waitForFrame()];
    canvas.drawFixation("red");
    do {
      timestamps.push(await waitForFrame());
      if (!isIntact()) return;
    } while (timestamps.at(-1) - timestamps[0] < settings.fixation_ms - estimateFramePeriod(timestamps) / 2);

    canvas.drawDiscs(images);
    onOnset();
    const [onset, interval] = [timestamps.at(-1), estimateFramePeriod(timestamps)];
    const isResponse = (event) => event.key in KEYS && !event.repeat && event.timeStamp >= onset;
    const keyPressOrExit = new Promise((resolve) => {
      addListener(window, "keydown", (event) => isResponse(event) && resolve(event));
      addListener(document, "fullscreenchange", () => document.fullscreenElement || resolve(null));
    });
    // Frames are counted by their timestamps, so one that the browser skips does not lengthen the exposure.
    const exposureFrames = Math.max(1, Math.round(settings.exposure_ms / interval));
    let offset = onset;
    while (Math.round((offset - onset) / interval) < exposureFrames) {
      offset = await waitForFrame();
      if (!isIntact()) return;
    }
    canvas.drawFixation("black");
    const disc = canvas.measureDisc();
    const measurements = {
      exposure_ms: offset - onset,
      frames: Math.round((offset - onset) / interval),
      refresh_hz: 1000 / interval,
      fixation_ms: onset - timestamps[0],
      fullscreen: Boolean(document.fullscreenElement),
      min_disc_px: layout.minDiameter,
      ...disc,
      ...display.getVisualAngles(disc.disc_width_px, disc.eccentricity_px),
    };

    const keyEvent = await keyPressOrExit;
    if (!keyEvent || !canvas.element.isConnected) return;
    const response = KEYS[keyEvent.key];
    onResponse({ ...measurements, response, rt_ms: keyEvent.timeStamp - onset, focus_lost: focusLost });
    if (answer) {
      canvas.drawFeedback(images, answer, settings.texts[response === answer ? "feedback_correct" : "feedback_wrong"]);
      await sleep(settings.feedback_ms);
    }
  } finally {
    listeners.abort();
  }
}
