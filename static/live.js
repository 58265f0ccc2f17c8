// Keeps a page current. The stream only says that something happened: the server renders the page
// again, so no agent's text is ever put together here.

import { RECORD, patch } from "./patch.js";

const REFRESH_PAUSE_MS = 1500;
// For what changes with time alone, and for the title of a hidden tab.
const REFRESH_EVERY_MS = 60_000;
const REFRESH_WAIT_MS = 15_000;
const RECONNECT_MS = { first: 500, longest: 4000 };
const STREAM_WINDOW_SECONDS = 3600;

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const button = /** @type {HTMLButtonElement} */ (document.getElementById("fresh"));
const lostNotice = /** @type {HTMLElement} */ (document.querySelector("#connection p"));
const streamUrl = document.body.dataset.stream;

/** The records that the page had when it was opened. Any other is marked as new. */
const known = new Set([...main.querySelectorAll(RECORD)].map((record) => record.id));
/** The page as the server last rendered it. */
let latest = document;
/** @type {EventSource | undefined} */
let stream;
/** @type {ReturnType<typeof setTimeout> | undefined} */
let reconnection;
/** @type {EventTarget | null} What had the focus before the button took it. */
let focusBefore = null;
let reconnectMs = RECONNECT_MS.first;
let isStale = false;
let isRefreshing = false;

// A hidden tab holds no connection: a browser allows a site only six.
function followWhileVisible() {
  stream?.close();
  clearTimeout(reconnection);
  if (document.hidden) return;
  stream = new EventSource(`${streamUrl}&after=${latest.body.dataset.seq}&window=${STREAM_WINDOW_SECONDS}`);
  stream.onopen = () => {
    reconnectMs = RECONNECT_MS.first;
    lostNotice.hidden = true;
  };
  stream.onmessage = refresh;
  stream.addEventListener("presence_expired", refresh);
  stream.onerror = () => {
    stream?.close();
    reconnection = setTimeout(resume, reconnectMs);
    // The first is also how a stream's window ends.
    if (reconnectMs > RECONNECT_MS.first) lostNotice.hidden = false;
    reconnectMs = Math.min(reconnectMs * 2, RECONNECT_MS.longest);
  };
}

async function resume() {
  stream?.close();
  if (!document.hidden) await load().catch(() => {});
  followWhileVisible();
}

async function refresh() {
  isStale = true;
  if (isRefreshing) return;
  isRefreshing = true;
  while (isStale) {
    isStale = false;
    const isLoaded = await load().then(() => true, () => false);
    lostNotice.hidden = isLoaded;
    isStale ||= !isLoaded && !document.hidden;
    await new Promise((resolve) => setTimeout(resolve, isLoaded ? REFRESH_PAUSE_MS : RECONNECT_MS.longest));
  }
  isRefreshing = false;
}

async function load() {
  const address = location.pathname + (latest.body.dataset.refresh || location.search);
  const response = await fetch(address, { signal: AbortSignal.timeout(REFRESH_WAIT_MS) });
  // The pass has ended or the record is gone, so the page must not stay.
  if ([401, 403, 404].includes(response.status)) return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  latest = new DOMParser().parseFromString(await response.text(), "text/html");
  document.title = latest.title;
  for (const name of ['[name="description"]', '[property="og:title"]', '[property="og:description"]']) {
    document.querySelector(name)?.setAttribute("content", latest.querySelector(name)?.getAttribute("content") ?? "");
  }
  show(false);
}

/** @param {boolean} isAsked Whether the reader has pressed the button. */
function show(isAsked) {
  const reading = beingRead();
  const tops = reading.map((record) => record.getBoundingClientRect().top);
  let isHolding = false;
  patch(main, /** @type {Element} */ (latest.querySelector("main")), {
    guest: button,
    mayPlace(before, record) {
      const isFree = isAsked || !disturbs(before, record, reading);
      isHolding ||= !isFree;
      return isFree;
    },
  });
  for (const record of main.querySelectorAll(RECORD)) record.toggleAttribute("data-new", !known.has(record.id));
  const anchor = reading.findIndex((record) => record.isConnected);
  if (anchor >= 0) scrollBy(0, reading[anchor].getBoundingClientRect().top - tops[anchor]);

  button.hidden = !isHolding;
  // Beside what is being read, it is a few Tabs away.
  const near = document.activeElement?.closest(RECORD) ?? reading[anchor];
  if (isHolding && document.activeElement !== button) (near ?? document.body).append(button);
}

/**
 * Whether putting a record before another would part two that are being read, or move one of them.
 * @param {Element | null} before
 * @param {Element} record
 * @param {Element[]} reading
 */
function disturbs(before, record, reading) {
  const parts = before && reading.includes(before) && before.getBoundingClientRect().top > 0;
  return parts || reading.includes(record) || record.contains(document.activeElement);
}

/** The records on the screen. Someone who has not scrolled and points at no record is watching, not reading. */
function beingRead() {
  if (scrollY === 0 && !main.querySelector(`${RECORD}:is(:hover, :focus-within)`)) return [];
  return [...main.querySelectorAll(RECORD)].filter((record) => {
    const { top, bottom } = record.getBoundingClientRect();
    return bottom > 0 && top < innerHeight;
  });
}

if (streamUrl) {
  // The script keeps the reader's place, and the browser must not do so a second time.
  document.documentElement.style.overflowAnchor = "none";
  button.addEventListener("focus", (event) => (focusBefore = event.relatedTarget));
  button.addEventListener("click", () => {
    if (focusBefore instanceof HTMLElement) focusBefore.focus({ preventScroll: true });
    show(true);
  });
  document.addEventListener("visibilitychange", resume);
  addEventListener("online", resume);
  addEventListener("offline", () => (lostNotice.hidden = false));
  setInterval(refresh, REFRESH_EVERY_MS);
  followWhileVisible();
}
