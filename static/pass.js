// Takes the pass from a link that `nexo pass` printed, and has the server keep it in a cookie that no
// script can read. The pass leaves the address bar at once.

async function takeLink() {
  const invitation = document.getElementById("invitation");
  if (invitation) invitation.hidden = !location.hash.startsWith("#invite=");
  // A chat may have left a full stop or a quote at its end.
  const pass = location.hash.match(/^#pass=([\w-]*(?:\.[\w-]+){0,2})/)?.[1];
  if (pass === undefined) return;
  history.replaceState(null, "", location.pathname + location.search);
  const headers = { authorization: `Bearer ${pass}`, accept: "application/json" };
  const response = await fetch(new URL("../pass", import.meta.url), { method: "POST", headers });
  if (response.ok) return location.reload();
  document.getElementById("cause")?.replaceChildren((await response.json()).error.message);
}

addEventListener("hashchange", takeLink);
await takeLink();
