// The console: it shows the page that the address asks for. Each page, and each view in it, lives until its signal.

import { empty } from "./core/dom.js";
import { refreshLinks, route } from "./core/route.js";
import { showEditorOrItsLink } from "./editor/entrance.js";
import { takeToken } from "./editor/requests.js";
import { resourcePage } from "./shell/resource_page.js";
import { rosterPage } from "./shell/roster_page.js";
import { setUpSearch, setUpTheme } from "./shell/controls.js";
import { clearFrame, pane, showPlace, showUnsure } from "./shell/frame.js";

const page = pane();

async function showPage({ resource, namespace, edit }, signal) {
  showPlace(resource, namespace);
  showUnsure();
  clearFrame(empty("Waiting for Tocsin to answer…"));
  if (await showEditorOrItsLink({ resource, namespace, edit }, signal)) return;
  if (resource) resourcePage({ resource, namespace }, signal);
  else rosterPage(signal);
}

function show() {
  takeToken();
  const { resource, namespace, edit } = route();
  page([resource, namespace, edit], (signal) => showPage({ resource, namespace, edit }, signal));
  refreshLinks();
}

setUpTheme();
setUpSearch();
addEventListener("hashchange", show);
// A hidden tab asks nothing, so it must not claim to know.
document.addEventListener("visibilitychange", showUnsure);
show();
