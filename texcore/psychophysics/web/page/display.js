// The size of the discs on the current screen. Lengths are in CSS pixels unless their name says otherwise.

const CALIBRATION_SCREEN = { width: 920, height: 600 }; // the virtual chinrest's page is 900 pixels wide
const toDegrees = (radians) => (radians * 180) / Math.PI;
const floorToEven = (length) => 2 * Math.floor(length / 2);

/** Return the width of the window in device pixels. In full screen it changes with the monitor, but not the zoom. */
const getDeviceWidth = () => innerWidth * devicePixelRatio;

export class Display {
  #settings;
  #calibration = null;

  constructor(settings) {
    this.#settings = settings;
    this.usesCalibration = settings.calibrate || settings.disc_deg !== null;
  }

  /** The side of the square that holds the three discs, in diameters. */
  get #extent() {
    return 2 * this.#settings.eccentricity + 1.05;
  }

  get #minDiameter() {
    return Math.max(2, floorToEven(this.#settings.min_disc_scale * this.#settings.disc_px));
  }

  /** Return the smallest usable screen, as far as it is known before a calibration. */
  getMinScreenSize() {
    const side = this.#settings.disc_deg === null ? Math.ceil(this.#minDiameter * this.#extent) : 0;
    const { width, height } = this.usesCalibration ? CALIBRATION_SCREEN : { width: 0, height: 0 };
    return { width: Math.max(side, width), height: Math.max(side, height) };
  }

  isScreenUsable() {
    const { width, height } = this.getMinScreenSize();
    return Boolean(document.fullscreenEnabled) && screen.width >= width && screen.height >= height;
  }

  /** Return whether the current full screen has yet to be measured. */
  needsCalibration() {
    if (!this.#calibration) return this.usesCalibration;
    return Math.abs(getDeviceWidth() / this.#calibration.deviceWidth - 1) > 0.01;
  }

  /** Keep the scale in device pixels, so that it stays valid when the browser's zoom changes. */
  setCalibration(pxPerMm, distanceMm) {
    this.#calibration = { devicePxPerMm: pxPerMm * devicePixelRatio, distanceMm, deviceWidth: getDeviceWidth() };
  }

  hasCalibration() {
    return this.#calibration !== null;
  }

  clearCalibration() {
    this.#calibration = null;
  }

  get #pxPerMm() {
    return this.#calibration.devicePxPerMm / devicePixelRatio;
  }

  /** Return the discs' diameter and eccentricity in the current window, or null if they do not fit. */
  getLayout() {
    if (this.needsCalibration() || visualViewport.scale > 1.01) return null; // a pinch zoom hides part of the window
    const maxDiameter = Math.min(innerWidth, innerHeight) / this.#extent;
    let [diameter, minDiameter] = [floorToEven(Math.min(this.#settings.disc_px, maxDiameter)), this.#minDiameter];
    if (this.#settings.disc_deg !== null) {
      const radiusMm = this.#calibration.distanceMm * Math.tan((this.#settings.disc_deg * Math.PI) / 360);
      diameter = minDiameter = (2 * Math.round(radiusMm * this.#calibration.devicePxPerMm)) / devicePixelRatio;
    }
    if (diameter < minDiameter || diameter > maxDiameter) return null;
    return { diameter, minDiameter, eccentricity: this.#settings.eccentricity * diameter };
  }

  isReady() {
    return Boolean(document.fullscreenElement && this.getLayout());
  }

  /** Return the fields of a response that need a calibration, for a disc of `diameter` at `eccentricity`. */
  getVisualAngles(diameter, eccentricity) {
    if (!this.#calibration) return {};
    const distancePx = this.#calibration.distanceMm * this.#pxPerMm;
    return {
      disc_deg: 2 * toDegrees(Math.atan(diameter / 2 / distancePx)),
      eccentricity_deg: toDegrees(Math.atan(eccentricity / distancePx)),
      viewing_distance_mm: this.#calibration.distanceMm,
      px_per_mm: this.#pxPerMm,
    };
  }
}
