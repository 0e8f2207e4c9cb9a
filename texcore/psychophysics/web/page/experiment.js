// The experiment's timeline: the device check, consent, screening, instructions, blocks and completion.

import { createCalibrationSteps, loadChinrestPlugin } from "./calibration.js";
import { ApiClient, fetchWithRetry } from "./client.js";
import { Display } from "./display.js";
import { runTrial } from "./oddity.js";
import {
  createButton,
  createButtonScreen,
  createCard,
  createConditionalStep,
  createElement,
  createFullscreenScreen,
  createLoadingStep,
  createLoopStep,
  createTaskStep,
  createTitledCard,
  endScreenWhen,
  endStudy,
  hasEnded,
  jsPsych,
  settings,
  showCardDuring,
  showError,
  showOtherTab,
  texts,
} from "./screens.js";
import { StudyStorage } from "./storage.js";

const REFUSAL_READING_MS = 3000;

const storage = new StudyStorage(settings);
const display = new Display(settings);
let client;
/** The server's last reply about the run. Its `trials` is null until the run exists. */
let session;
let bitmaps = new Map();

/** End on the card `key`, and after `delayMs` go to `url`. Without a URL, the card ends with `fallbackText`. */
function leaveStudy(key, url, fallbackText, delayMs) {
  if (hasEnded()) return;
  const card = createCard(key, {}, url ? "" : fallbackText);
  if (url) card.append(createElement("p", { dir: "auto" }, createElement("a", { href: url }, texts.redirect)));
  endStudy(card);
  if (url) setTimeout(() => location.replace(url), delayMs);
}

/** `refusal` is "no_consent" or "screen_out". */
function refuseParticipant(refusal) {
  storage.saveRefusal(refusal);
  leaveStudy(refusal, settings[`${refusal}_url`], texts.return_study, REFUSAL_READING_MS);
}

/** Open the first of `candidates` that the server accepts. It rejects another session of a participant with a run. */
async function openRun(...candidates) {
  const [ids, ...others] = candidates.filter(Boolean);
  client = new ApiClient(settings.study_key, storage, ids);
  try {
    session = await client.fetchSession();
  } catch (error) {
    if (error.reason !== "taken_part" || !others.length) throw error;
    await openRun(...others);
  }
}

/** Create the steps that find this person's run. A guest in a new tab may be another person, and is asked. */
function createIdentificationSteps() {
  const [tabIds, browserIds] = [storage.getTabIds(), storage.getBrowserIds()];
  const openKnownRun = () => openRun(storage.getLinkIds(), tabIds, browserIds, storage.generateIds());
  let isOtherPerson = false;
  const question = createButtonScreen(
    () => createCard("same_person"),
    ["same_person_button", "other_person_button"],
    (choice) => (isOtherPerson = choice === "other_person_button"),
  );
  return [
    createLoadingStep("connecting", openKnownRun),
    createConditionalStep(() => !storage.owner && !tabIds && session.trials, question),
    createConditionalStep(
      () => isOtherPerson,
      createLoadingStep("connecting", () => openRun(storage.generateIds())),
    ),
  ];
}

/** Create a screen that waits for `isDone`. Before the run exists, its last button screens the participant out. */
function createRequirementStep(isDone, getCard, choices = [], onChoice = () => {}) {
  const handleChoice = (choice) => (choice === "no_device_button" ? refuseParticipant("screen_out") : onChoice());
  const createStep = (hasRun, ...extraChoices) =>
    createConditionalStep(
      () => !isDone() && !hasEnded() && Boolean(session.trials) === hasRun,
      endScreenWhen(isDone, createButtonScreen(getCard, [...choices, ...extraChoices], handleChoice)),
    );
  return { timeline: [createStep(true), createStep(false, "no_device_button")] };
}

function createDeviceSteps() {
  // A browser does not report keyboards. A device without a touch screen has one; any other must show it.
  let hasKeyboard = !navigator.maxTouchPoints && !matchMedia("(pointer: coarse)").matches;
  addEventListener("keydown", (event) => (hasKeyboard ||= event.key.startsWith("Arrow")));
  return [
    createRequirementStep(
      () => display.isScreenUsable(),
      () => createCard("device", display.getMinScreenSize()),
    ),
    createRequirementStep(
      () => hasKeyboard,
      () => createCard("keyboard"),
    ),
  ];
}

function createScreeningSteps() {
  const createQuestion = (getCard, choices, requiredChoice, refusal) =>
    createButtonScreen(getCard, choices, (choice) => choice === requiredChoice || refuseParticipant(refusal));
  const createConsentCard = () => createTitledCard(texts.consent_title, settings.consent);
  return [
    createQuestion(createConsentCard, ["agree_button", "disagree_button"], "agree_button", "no_consent"),
    createQuestion(() => createCard("vision"), ["yes_button", "no_button"], "yes_button", "screen_out"),
    createQuestion(() => createCard("epilepsy"), ["yes_button", "no_button"], "no_button", "screen_out"),
  ];
}

/** Create a step that lasts until the page is in full screen, is calibrated if need be, and has room for the discs. */
function createDisplayStep() {
  const isFullscreen = () => Boolean(document.fullscreenElement);
  const isResolved = () => !isFullscreen() || display.needsCalibration() || display.isReady();
  const steps = [];
  if (display.usesCalibration) {
    const introduction = createFullscreenScreen(() => createCard("calibration"), "continue_button");
    const isNeeded = () => display.needsCalibration() && (isFullscreen() || !display.hasCalibration());
    // It is tested again after the introduction, because a window may still be growing to the calibrated screen.
    const calibration = createConditionalStep(isNeeded, ...createCalibrationSteps(display));
    steps.push(createConditionalStep(isNeeded, introduction, calibration));
  }
  const pause = createFullscreenScreen(() => createCard("paused"), "paused_button");
  steps.push(createConditionalStep(() => !isFullscreen(), pause));
  if (settings.disc_deg === null) {
    steps.push(createRequirementStep(isResolved, () => createCard("too_small")));
  } else {
    const [choices, onChoice] = [["calibration_repeat_button"], () => display.clearCalibration()];
    steps.push(createRequirementStep(isResolved, () => createCard("too_far"), choices, onChoice));
  }
  const yieldStep = createTaskStep(async () => {}); // stops the loop once the study has ended
  return createConditionalStep(
    () => !display.isReady(),
    createLoopStep(() => display.isReady(), yieldStep, ...steps),
  );
}

async function decodeImages(trials) {
  bitmaps.forEach((bitmap) => bitmap.close());
  const names = [...new Set(trials.flatMap((trial) => trial.images))].sort();
  const loadBitmap = (name) =>
    fetchWithRetry(`images/${name}`, async (response) => createImageBitmap(await response.blob()));
  bitmaps = new Map(await Promise.all(names.map(async (name) => [name, await loadBitmap(name)])));
}

function createBlockIntroduction(block, isResumed) {
  const createScreen = (choice, ...content) => createFullscreenScreen(() => createCard(...content), choice);
  if (isResumed) return createScreen("continue_button", "resume", {}, texts.keys);
  if (block === 0) return createScreen("practice_button", "practice");
  if (block === 1) return createScreen("start_button", "start", { blocks: settings.blocks });
  if ((block - 1) % settings.blocks_between_breaks) return { timeline: [] };
  return createScreen("continue_button", "break", { done: block - 1, blocks: settings.blocks });
}

function createRemainingSteps({ trials, position }) {
  // Unless this browser showed the last answered trial, another one may have shown the next.
  const storedIndex = storage.getLastShown(client.ids);
  let lastShownIndex = storedIndex !== null && storedIndex >= position - 1 ? storedIndex : position;
  const displayStep = createDisplayStep();

  function createTrialStep({ images, answer, index }) {
    let isRepeated, isAnswered;
    const onOnset = () => {
      isRepeated = index <= lastShownIndex;
      lastShownIndex = Math.max(lastShownIndex, index);
      storage.saveLastShown(client.ids, lastShownIndex);
    };
    const onResponse = (result) => {
      isAnswered = true;
      client.sendResponses({ trial: index, repeated: isRepeated, ...result }).catch(showError);
      jsPsych.progressBar.progress = (index + 1) / trials.length;
    };
    const showTrial = async (element) => {
      const options = { settings, display, answer, onOnset, onResponse };
      if (display.isReady()) await runTrial(element, { ...options, images: images.map((name) => bitmaps.get(name)) });
    };
    return createLoopStep(() => isAnswered, displayStep, createTaskStep(showTrial));
  }

  const steps = [];
  if (position === 0) {
    steps.push(createFullscreenScreen(() => createCard("instructions", {}, texts.keys), "fullscreen_button"));
  }
  jsPsych.progressBar.progress = position / trials.length;
  const remainingTrials = trials.map((trial, index) => ({ ...trial, index })).slice(position);
  for (const block of new Set(remainingTrials.map((trial) => trial.block))) {
    const blockTrials = remainingTrials.filter((trial) => trial.block === block);
    steps.push(createLoadingStep("loading", () => decodeImages(blockTrials)));
    steps.push(createBlockIntroduction(block, position > 0 && blockTrials[0] === remainingTrials[0]));
    steps.push(...blockTrials.map(createTrialStep));
  }
  return steps;
}

/** Create the run, unless it exists. The ids are saved first, so that a lost reply cannot orphan it. */
async function startRun() {
  storage.saveIds(client.ids);
  if (session.trials) return;
  storage.saveLastShown(client.ids, -1);
  session = await client.fetchSession(true);
}

async function finishStudy() {
  await client.sendResponses();
  const { completion_url: completionUrl } = await client.fetchSession();
  leaveStudy("finished", completionUrl, texts.close_page, 0);
}

function showPreviewBanner() {
  const restart = createButton("Start again", () => {
    storage.clear();
    location.replace(location.pathname);
  });
  const banner = createElement("div", { id: "preview" }, "Preview: nothing is saved, and nobody is redirected. ", restart);
  document.documentElement.append(banner);
}

async function main() {
  document.documentElement.lang = texts.language;
  document.title = texts.title;
  addEventListener("pageshow", (event) => event.persisted && location.reload()); // the restored state may be stale
  if (settings.preview) showPreviewBanner();
  storage.claimTab(showOtherTab);
  if (storage.getRefusal()) return refuseParticipant(storage.getRefusal());
  if (display.usesCalibration) await showCardDuring(document.body, "connecting", loadChinrestPlugin);

  const isNew = () => !session.trials;
  const isUnfinished = () => isNew() || session.position < session.trials.length;
  const runSteps = [];
  runSteps.push(
    createLoadingStep("connecting", async () => {
      await startRun();
      runSteps.push(...createRemainingSteps(session));
    }),
  );
  const timeline = [
    ...createIdentificationSteps(),
    createConditionalStep(isUnfinished, ...createDeviceSteps()),
    createConditionalStep(isNew, ...createScreeningSteps()),
    // A participant whose screen proves too small is screened out before they have a run.
    createConditionalStep(() => isNew() && display.usesCalibration, createDisplayStep()),
    { timeline: runSteps },
    createLoadingStep("saving", finishStudy),
  ];
  if (document.readyState !== "complete") await new Promise((resolve) => addEventListener("load", resolve));
  if (hasEnded()) return;
  document.body.replaceChildren();
  await jsPsych.run(timeline);
}

main().catch(showError);
