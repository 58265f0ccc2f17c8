// Keeps a page current. The stream only says that something happened: the server renders the page
// again, so no agent's text is ever put together here.

const REFRESH_PAUSE_MS = 1500;
// For what changes with time alone, and for what the page's part of the stream does not carry.
const REFRESH_EVERY_MS = 60_000;
const REFRESH_WAIT_MS = 15_000;
const RECONNECT_MS = { first: 1000, longest: 30_000 };
const STREAM_WINDOW_SECONDS = 3600;

const button = /** @type {HTMLButtonElement} */ (document.getElementById("fresh"));
const streamUrl = document.body.dataset.stream;

/** Each region as the server last rendered it, without what the reader has opened since. */
const rendered = new Map([...regionsOf(document)].map((region) => [region.id, region.innerHTML]));
/** @type {Map<string, Element>} Newer regions that would move what is being read. */
const held = new Map();
/** @type {EventSource | undefined} */
let stream;
let seq = document.body.dataset.seq;
let reconnectMs = RECONNECT_MS.first;
let isStale = false;
let isRefreshing = false;

/** @param {Document} page */
function regionsOf(page) {
  return page.querySelectorAll("[data-live]");
}

// A hidden tab holds no connection: a browser allows a site only six.
function followWhileVisible() {
  stream?.close();
  if (document.hidden) return;
  const source = new EventSource(`${streamUrl}&after=${seq}&window=${STREAM_WINDOW_SECONDS}`);
  stream = source;
  source.onopen = () => (reconnectMs = RECONNECT_MS.first);
  source.onmessage = refresh;
  source.addEventListener("presence_expired", refresh);
  source.onerror = () => {
    // The browser resumes a dropped stream by itself, but not one that was refused.
    if (source.readyState !== EventSource.CLOSED) return;
    setTimeout(() => refresh().then(followWhileVisible), reconnectMs);
    reconnectMs = Math.min(reconnectMs * 2, RECONNECT_MS.longest);
  };
}

async function refresh() {
  isStale = true;
  if (isRefreshing) return;
  isRefreshing = true;
  while (isStale && !document.hidden) {
    isStale = false;
    // After a failure the page stays as it is, until the next event or the next minute.
    await load().catch(() => {});
    await new Promise((resolve) => setTimeout(resolve, REFRESH_PAUSE_MS));
  }
  isRefreshing = false;
}

async function load() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(REFRESH_WAIT_MS) });
  // The pass has ended, so the page must not stay.
  if (response.status === 401 || response.status === 403) return location.reload();
  if (!response.ok) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  seq = page.body.dataset.seq;
  held.clear();
  for (const region of regionsOf(page)) {
    if (rendered.get(region.id) !== region.innerHTML) held.set(region.id, region);
  }
  show(false);
}

/** @param {boolean} isAsked Whether the reader has pressed the button. */
function show(isAsked) {
  for (const [id, fresh] of held) {
    const region = document.getElementById(id);
    if (region && (isAsked || !isInUse(region)) && replace(region, fresh, isAsked)) {
      rendered.set(id, fresh.innerHTML);
      held.delete(id);
    }
  }
  button.hidden = held.size === 0;
}

/** @param {Element} region */
function isInUse(region) {
  const selection = getSelection();
  const isSelected = selection && !selection.isCollapsed && selection.containsNode(region, true);
  return isSelected || region.contains(document.activeElement);
}

/**
 * Puts the fresh region in place, and takes it back if that has moved anything that was being read.
 * @param {Element} region
 * @param {Element} fresh
 * @param {boolean} mayMove
 */
function replace(region, fresh, mayMove) {
  const [before, scrolled] = [beingRead(), scrollY];
  const next = /** @type {Element} */ (document.importNode(fresh, true));
  const folds = [...region.querySelectorAll("details")];
  next.querySelectorAll("details").forEach((fold, index) => (fold.open = folds[index]?.open ?? fold.open));
  region.replaceWith(next);
  const shifts = before.map(([id, top]) => (document.getElementById(id)?.getBoundingClientRect().top ?? NaN) - top);
  const shift = shifts.find(Number.isFinite) ?? 0;
  if (mayMove || shifts.every((other) => Math.abs(other - shift) < 1)) {
    if (!mayMove) scrollBy(0, shift);
    return true;
  }
  next.replaceWith(region);
  scrollTo(scrollX, scrolled);
  return false;
}

/**
 * The records on the screen, each with its place. Someone who has not scrolled and points at no
 * record is watching, not reading.
 * @returns {[string, number][]}
 */
function beingRead() {
  const records = ":is(li, article)[id]";
  if (scrollY === 0 && !document.querySelector(`${records}:hover`)) return [];
  return [...document.querySelectorAll(records)].flatMap((record) => {
    const { top, bottom } = record.getBoundingClientRect();
    return bottom > 0 && top < innerHeight ? [[record.id, top]] : [];
  });
}

if (streamUrl) {
  button.addEventListener("click", () => show(true));
  document.addEventListener("visibilitychange", () => {
    stream?.close();
    if (!document.hidden) refresh().then(followWhileVisible);
  });
  setInterval(refresh, REFRESH_EVERY_MS);
  followWhileVisible();
}
