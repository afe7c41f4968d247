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
  const choices = await ask("GET", "/choices");
  setUpSettings(choices);
  setUpUploads(choices.limit);
  setUpList();
  setUpDetails(choices);
  setUpWork();
  setUpViewer();
  await queue.refresh();
  document.body.dataset.ready = "";
})();
