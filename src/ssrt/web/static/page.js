// Starts the page.
import { ask } from "./api.js";
import { setUpDetails } from "./details.js";
import { guarded } from "./dom.js";
import { setUpList } from "./list.js";
import { queue } from "./queue.js";
import { setUpSettings } from "./settings.js";
import { setUpUploads } from "./uploads.js";
import { setUpViewer } from "./viewer/controls.js";
import { setUpWork } from "./work.js";

await guarded(async () => {
  history.replaceState(null, "", location.pathname); // The secret is in a cookie now, and stays out of screenshots.
  queue.choices = await ask("GET", "/choices");
  setUpSettings();
  setUpUploads(queue.choices.limit);
  setUpList();
  setUpDetails();
  setUpWork();
  setUpViewer();
  await queue.act("POST", "/pair"); // A reload may have come between an upload and its pairing.
  document.body.dataset.ready = "";
})();
