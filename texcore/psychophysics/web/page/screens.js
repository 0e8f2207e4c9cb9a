// The study's settings, and the kinds of screen that the timeline is made of. Text is never inserted as HTML.

import { RequestRejectedError, fetchWithRetry, sleep } from "./client.js";

export const settings = await fetchWithRetry("settings.json", (response) => response.json(), { cache: "no-store" });
export const texts = settings.texts;
export const jsPsych = initJsPsych({
  show_progress_bar: true,
  auto_update_progress_bar: false,
  message_progress_bar: escapeHtml(texts.progress),
});

const DOUBLE_CLICK_MS = 400;
const FULLSCREEN_TIMEOUT_MS = 3000;
let isEnded = false;
let fullscreenRequest = Promise.resolve();

export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function escapeHtml(text) {
  return createElement("span", {}, text).innerHTML;
}

export const createParagraphs = (text) => text.split(/\n\s*\n/).map((part) => createElement("p", { dir: "auto" }, part));

export function createTitledCard(title, ...bodies) {
  const heading = createElement("h2", { dir: "auto" }, title);
  return createElement("div", { className: "card" }, heading, ...bodies.filter(Boolean).flatMap(createParagraphs));
}

/** Create the card of the text `key`, whose first line is its title. `values` replace the names in braces. */
export function createCard(key, values = {}, ...extraBodies) {
  const [title, ...lines] = texts[key].replace(/\{(\w+)\}/g, (match, name) => values[name] ?? match).split("\n");
  return createTitledCard(title, lines.join("\n").trim(), ...extraBodies);
}

export const createButton = (label, onclick) => createElement("button", { className: "jspsych-btn", onclick }, label);

/** Replace the page by `card` for good. The timeline's elements are detached, so it can take no further response. */
export function endStudy(card) {
  if (isEnded) return;
  isEnded = true;
  document.body.replaceChildren(card);
  if (document.fullscreenElement) document.exitFullscreen().catch(() => {});
}

export const hasEnded = () => isEnded;

export function showOtherTab() {
  const card = createCard("other_tab");
  card.append(createButton(texts.other_tab_button, () => location.reload()));
  endStudy(card);
}

export function showError(error) {
  if (error.reason === "other_tab") return showOtherTab();
  if (error.reason in texts) return endStudy(createCard(error.reason));
  endStudy(createCard("error", { reason: error instanceof RequestRejectedError ? error.message : String(error) }));
}

/** Create a step that runs the asynchronous `task`, which receives jsPsych's display element. */
export function createTaskStep(task) {
  return {
    type: class {
      static info = { name: "task", version: "1", parameters: {}, data: {} };

      async trial(element) {
        if (!isEnded) await task(element).catch(showError);
        if (isEnded) await new Promise(() => {}); // no later step may run
      }
    },
  };
}

/** Create a step of `steps` that is skipped unless `isNeeded()` returns true. */
export const createConditionalStep = (isNeeded, ...steps) => ({ timeline: steps, conditional_function: isNeeded });

/** Create a step that repeats `steps` until `isDone()` returns true. */
export const createLoopStep = (isDone, ...steps) => ({ timeline: steps, loop_function: () => !isDone() });

/** Return `task`'s result. Until then, `parent` shows the card `key`, which also reports a lost connection. */
export async function showCardDuring(parent, key, task) {
  const card = createCard(key);
  card.append(createElement("p", { className: "connection-lost", dir: "auto", role: "alert" }, texts.connection_lost));
  const timer = setTimeout(() => isEnded || parent.replaceChildren(card), 300);
  return task().finally(() => clearTimeout(timer));
}

export const createLoadingStep = (key, task) => createTaskStep((element) => showCardDuring(element, key, task));

/** Create a screen with a button for each text key in `choices`. `onChoice` receives the key that is clicked. */
export function createButtonScreen(getCard, choices, onChoice = () => {}) {
  return {
    type: jsPsychHtmlButtonResponse,
    stimulus: () => getCard().outerHTML,
    choices: choices.map((key) => escapeHtml(texts[key])),
    enable_button_after: choices.length > 1 ? DOUBLE_CLICK_MS : 0, // a double click must not answer the next question
    on_finish: ({ response }) => choices[response] && onChoice(choices[response]),
  };
}

/** Create a screen whose button, also activated by the space bar, enters full screen. */
export function createFullscreenScreen(getCard, choice) {
  const screen = createButtonScreen(getCard, [choice]);
  screen.on_load = () => {
    const button = jsPsych.getDisplayElement().querySelector(".jspsych-btn");
    const requestFullscreen = () => (fullscreenRequest = document.documentElement.requestFullscreen().catch(() => {}));
    button.addEventListener("click", requestFullscreen, { capture: true });
    button.focus({ preventScroll: true });
  };
  return { timeline: [screen, createTaskStep(() => Promise.race([fullscreenRequest, sleep(FULLSCREEN_TIMEOUT_MS)]))] };
}

/** Make a button screen also end as soon as `isDone()` returns true. */
export function endScreenWhen(isDone, screen) {
  let timer;
  return {
    ...screen,
    on_load: () => (timer = setInterval(() => isDone() && jsPsych.finishTrial({ response: null }), 100)),
    on_finish: (data) => {
      clearInterval(timer);
      screen.on_finish(data);
    },
  };
}
