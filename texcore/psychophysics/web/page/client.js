// The API client. Responses are buffered in the browser's storage until the server acknowledges them.

import { generateId } from "./storage.js";

const SLOW_REPLY_MS = 10000;
const TIMEOUT_MS = 60000;

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** A request that the server rejected permanently. `reason` is the key of a text that explains it, if there is one. */
export class RequestRejectedError extends Error {
  constructor(message, reason = null) {
    super(message);
    this.reason = reason;
  }
}

// style.css shows the elements of class "connection-lost" only while this attribute is set.
const setConnectionLost = (isLost) => document.documentElement.toggleAttribute("data-connection-lost", isLost);

/** Fetch `url` and return `parseBody`'s result, retrying with exponential backoff through any outage. */
export async function fetchWithRetry(url, parseBody, options = {}) {
  for (let delayMs = 250; ; delayMs = Math.min(2 * delayMs, 4000)) {
    const slowReplyTimer = setTimeout(setConnectionLost, SLOW_REPLY_MS, true);
    try {
      const response = await fetch(url, { ...options, signal: AbortSignal.timeout(TIMEOUT_MS) });
      clearTimeout(slowReplyTimer);
      if ([403, 413, 415, 422].includes(response.status)) {
        throw new RequestRejectedError(await response.text(), response.headers.get("Texcore-Reason"));
      }
      if (response.ok) {
        const body = await parseBody(response);
        setConnectionLost(false);
        return body;
      }
    } catch (error) {
      clearTimeout(slowReplyTimer);
      if (error instanceof RequestRejectedError) throw error;
    }
    setConnectionLost(true);
    await sleep(delayMs * (0.5 + Math.random()));
  }
}

/** The requests of one run, whose key is `ids`. */
export class ApiClient {
  #studyKey;
  #storage;
  #pageId = generateId();
  #pendingResponses = [];
  #uploadQueue = Promise.resolve();

  constructor(studyKey, storage, ids) {
    this.#studyKey = studyKey;
    this.#storage = storage;
    this.ids = ids;
    addEventListener("beforeunload", (event) => this.#pendingResponses.length && event.preventDefault());
  }

  #postJson(path, fields) {
    const body = JSON.stringify({ ...this.ids, study_key: this.#studyKey, page: this.#pageId, ...fields });
    const headers = { "Content-Type": "application/json" };
    return fetchWithRetry(`api/${path}`, (response) => response.json(), { method: "POST", headers, body });
  }

  /** Return the trials and the position in them; `trials` is null if the participant has not started. */
  async fetchSession(consented = false) {
    const state = await this.#postJson("session", { consented });
    const storedResponses = state.trials ? this.#storage.getUnsentResponses(this.ids) : [];
    const unsentResponses = storedResponses.filter((response) => response.trial >= state.position);
    this.#storage.saveUnsentResponses(this.ids, state.trials ? unsentResponses : null);
    if (!unsentResponses.length) return state;
    await this.sendResponses(...unsentResponses);
    return this.#postJson("session", {});
  }

  /** Queue `responses`. Resolves once the server has stored every response so far. */
  sendResponses(...responses) {
    this.#pendingResponses.push(...responses);
    this.#storage.saveUnsentResponses(this.ids, this.#pendingResponses);
    return (this.#uploadQueue = this.#uploadQueue.then(() => this.#uploadPendingResponses()));
  }

  async #uploadPendingResponses() {
    let isReplaced = false;
    while (this.#pendingResponses.length) {
      const batch = this.#pendingResponses.slice(0, 50);
      const { position, replaced } = await this.#postJson("responses", { responses: batch });
      if (position <= batch[0].trial) {
        throw new RequestRejectedError("The server has lost this session's earlier answers.");
      }
      const isUnsent = (response) => response.trial >= position;
      this.#pendingResponses = this.#pendingResponses.filter(isUnsent);
      // The stored list is filtered, not replaced, because a later tab may have appended to it.
      this.#storage.saveUnsentResponses(this.ids, this.#storage.getUnsentResponses(this.ids).filter(isUnsent));
      isReplaced ||= replaced;
    }
    if (isReplaced) throw new RequestRejectedError("A later page has opened this run.", "other_tab");
  }
}
