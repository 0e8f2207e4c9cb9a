// Measures the pixel size with a card, and the viewing distance with the blind spot (Li, Joo, Yeatman and Reinecke 2020).

import {
  createButtonScreen,
  createCard,
  createConditionalStep,
  createElement,
  createParagraphs,
  escapeHtml,
  texts,
} from "./screens.js";

const PLAUSIBLE_DISTANCE_MM = [200, 1500];

/** Load jsPsych's plug-in, which only a calibrated study has. */
export function loadChinrestPlugin() {
  return new Promise((onload, reject) => {
    const onerror = () => reject(new Error("Cannot load jspsych-chinrest.js. Reload the page."));
    document.head.append(createElement("script", { src: "jspsych-chinrest.js", onload, onerror }));
  });
}

/** Create the steps of one attempt. They call `display.setCalibration` only if the participant accepts the result. */
export function createCalibrationSteps(display) {
  const formatHtml = (key) => createElement("div", {}, ...createParagraphs(texts[key])).outerHTML;
  let pxPerMm, distanceMm;
  const isPlausible = () => distanceMm >= PLAUSIBLE_DISTANCE_MM[0] && distanceMm <= PLAUSIBLE_DISTANCE_MM[1];
  const measurement = {
    type: jsPsychVirtualChinrest,
    css_classes: ["calibration"],
    adjustment_prompt: formatHtml("calibration_card"),
    adjustment_button_prompt: escapeHtml(texts.calibration_card_button),
    blindspot_prompt: formatHtml("calibration_distance"),
    blindspot_measurements_prompt: escapeHtml(texts.calibration_remaining),
    viewing_distance_report: "none", // after its own report, the plug-in would repeat only one of the 5 measurements
    on_finish: (data) => {
      pxPerMm = data.item_width_px / data.item_width_mm;
      distanceMm = data.view_dist_mm;
    },
  };
  const confirmation = createButtonScreen(
    () => createCard("calibration_result", { centimetres: Math.round(distanceMm / 10) }),
    ["yes_button", "calibration_repeat_button"],
    (choice) => choice === "yes_button" && document.fullscreenElement && display.setCalibration(pxPerMm, distanceMm),
  );
  const failure = createButtonScreen(() => createCard("calibration_failed"), ["calibration_repeat_button"]);
  return [
    measurement,
    createConditionalStep(isPlausible, confirmation),
    createConditionalStep(() => !isPlausible(), failure),
  ];
}
