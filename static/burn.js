// Opens a burn link in the browser. Its fragment is sent to no server, and leaves the address bar at once.
// Until it is opened it waits in this tab's history entry, so that a reload does not lose it.

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} base64url */
const bytesOf = (base64url) => Uint8Array.from(atob(base64url.replaceAll("-", "+").replaceAll("_", "/")), (it) => it.charCodeAt(0));

/** @returns {string} */
const heldLink = () => history.state?.link ?? "";

/** @param {{link?: string, isSpent?: boolean}} state */
const hold = (state) => history.replaceState(state, "", location.pathname + location.search);

/** @param {string} state */
function enter(state, secret = "") {
  element("secret").textContent = secret;
  for (const part of document.querySelectorAll("[data-state]")) part.toggleAttribute("hidden", part.getAttribute("data-state") !== state);
}

function takeLink() {
  if (!isSecureContext) return enter("insecure");
  // A chat may have left a full stop or a quote at its end.
  if (location.hash) hold({ link: location.hash.match(/^#[\w-]+\.[\w-]+/)?.[0].slice(1) });
  enter(heldLink() ? "sealed" : history.state?.isSpent ? "spent" : "broken");
}

async function reveal() {
  const link = heldLink();
  try {
    const [key, text] = link.split(".").map(bytesOf);
    const cipher = await crypto.subtle.importKey("raw", key, "AES-GCM", false, ["decrypt"]);
    const secret = await crypto.subtle.decrypt({ name: "AES-GCM", iv: new Uint8Array(12) }, cipher, text);
    const mark = `burnt ${new Uint8Array(await crypto.subtle.digest("SHA-256", key))}`;
    if (link !== heldLink()) return;
    hold({ isSpent: true });
    if (localStorage.getItem(mark)) return enter("spent");
    localStorage.setItem(mark, "1");
    enter("shown", new TextDecoder().decode(secret));
  } catch {
    enter("broken");
  }
}

element("reveal").addEventListener("click", reveal);
document.querySelector(".skip")?.addEventListener("click", (event) => {
  // Its fragment would begin a history entry that holds no link.
  event.preventDefault();
  element("reveal").focus();
});
element("language").addEventListener("click", (event) => {
  if (!heldLink()) return;
  event.preventDefault();
  location.replace(`${element("language").getAttribute("href")}#${heldLink()}`);
});
addEventListener("hashchange", takeLink);
addEventListener("pageshow", takeLink);
addEventListener("pagehide", () => enter("spent"));
takeLink();
