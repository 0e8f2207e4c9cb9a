// What the browser remembers of one study, and which participant is using it.

// An unfilled placeholder of a recruiting site, such as {{%PROLIFIC_PID%}}, would be the same id for everyone.
const PLACEHOLDER = /[{}]|^[%<[].*[%>\]]$|^\$?(PROLIFIC_PID|STUDY_ID|SESSION_ID|null|undefined)$/i;
// Format 1 pages wrote a generated id to the URL, from which it can be copied.
const GENERATED_GUEST_ID = /^guest-[0-9a-z]{12,}$/;

export const generateId = () =>
  Array.from(crypto.getRandomValues(new Uint32Array(3)), (n) => n.toString(36).padStart(7, "0")).join("");

// If the browser blocks storage, only the state that would survive a reload is lost.
function readItem(key) {
  try {
    return JSON.parse(localStorage.getItem(JSON.stringify(key)));
  } catch {
    return null;
  }
}

function writeItem(key, value) {
  try {
    if (value === null) localStorage.removeItem(JSON.stringify(key));
    else localStorage.setItem(JSON.stringify(key), JSON.stringify(value));
  } catch {}
}

/** Return the FNV-1a hash of `text`, so that a refusal is not stored beside a readable id. */
const hashText = (text) => [...text].reduce((hash, c) => Math.imul(hash ^ c.codePointAt(0), 16777619), 2166136261);

/** Return the URL's ids. A missing or unfilled one is an empty string. */
function parseLink() {
  const parameters = new URLSearchParams(location.search);
  const getId = (name) => [parameters.get(name)?.trim() ?? ""].find((id) => !PLACEHOLDER.test(id)) ?? "";
  return { participant: getId("PROLIFIC_PID"), session: getId("SESSION_ID"), study: getId("STUDY_ID") };
}

export class StudyStorage {
  #link = parseLink();
  #studyKey;
  #readsFormat1Keys;
  /** The participant id that the link assigns, or an empty string for a guest. */
  owner = GENERATED_GUEST_ID.test(this.#link.participant) ? "" : this.#link.participant;

  constructor({ study_key: studyKey, format }) {
    this.#studyKey = studyKey;
    this.#readsFormat1Keys = format === 1;
  }

  #read(...key) {
    return readItem([this.#studyKey, ...key]);
  }

  #write(value, ...key) {
    writeItem([this.#studyKey, ...key], value);
  }

  /** Return the ids of the run that this tab has opened. `history.state` survives a reload, and is not in the URL. */
  getTabIds() {
    const { studyKey, owner, ids } = history.state ?? {};
    return studyKey === this.#studyKey && owner === this.owner ? ids : null;
  }

  /** Return the ids of the last run that this browser opened for `owner`. */
  getBrowserIds() {
    const { participant, study } = this.#link;
    const session = this.#readsFormat1Keys && readItem(["session", location.pathname, participant]);
    return this.#read("ids", this.owner) ?? (session ? { participant, session, study } : null);
  }

  /** Return the link's ids, or null if it lacks one. */
  getLinkIds() {
    return this.owner && this.#link.session ? this.#link : null;
  }

  generateIds() {
    return { participant: this.owner || `guest-${generateId()}`, session: generateId(), study: this.#link.study };
  }

  saveIds(ids) {
    history.replaceState({ studyKey: this.#studyKey, owner: this.owner, ids }, "");
    this.#write(ids, "ids", this.owner);
  }

  /** Return "no_consent", "screen_out" or null. */
  getRefusal() {
    return this.getTabIds() ? null : this.#read("refusal", hashText(this.owner));
  }

  /** Remember `refusal` for `owner`, and for guests, so that removing the id from the link does not undo it. */
  saveRefusal(refusal) {
    for (const owner of [this.owner, ""]) this.#write(refusal, "refusal", hashText(owner));
    history.replaceState(null, "");
  }

  getUnsentResponses({ participant, session }) {
    const format1Responses = this.#readsFormat1Keys && readItem(["unsent", location.pathname, participant, session]);
    return this.#read("unsent", participant, session) ?? (format1Responses || []);
  }

  saveUnsentResponses({ participant, session }, responses) {
    this.#write(responses, "unsent", participant, session);
  }

  /** Return the index of the last trial whose discs this browser drew: -1 for none, and null if it has no record. */
  getLastShown({ participant, session }) {
    return this.#read("shown", participant, session);
  }

  saveLastShown({ participant, session }, index) {
    this.#write(index, "shown", participant, session);
  }

  /** Make this the active tab of `owner`. `onReplaced` is called when a later tab does the same. */
  claimTab(onReplaced) {
    const channel = new BroadcastChannel(JSON.stringify([this.#studyKey, this.owner]));
    channel.onmessage = onReplaced;
    channel.postMessage("opened");
  }

  /** Forget everything about this study. */
  clear() {
    history.replaceState(null, "");
    try {
      const keys = Object.keys(localStorage).filter((key) => key.includes(this.#studyKey));
      keys.forEach((key) => localStorage.removeItem(key));
    } catch {}
  }
}
