// Adding files, by the buttons or by dropping. Files can be added while others are still on their way.
import { ask } from "./api.js";
import { $, guarded, tell } from "./dom.js";
import { queue } from "./queue.js";

const REFRESH_EVERY = 10;
const byName = new Intl.Collator(undefined, { numeric: true }).compare;

let remaining = 0;
let latest = Promise.resolve();

function count(change) {
  remaining += change;
  $("uploading").hidden = !remaining;
  $("uploading").textContent = `Adding ${remaining} ${remaining === 1 ? "file" : "files"}…`;
}

// Each of `found` is a file, and the folder that it lay in.
async function upload(found, limit) {
  const added = [];
  let left = found.length;
  try {
    for (const { file, folder } of found) {
      const query = new URLSearchParams({ name: file.name, folder, size: file.size });
      added.push(await ask("PUT", `/files?${query}`, file.size > limit ? new Blob() : file));
      count(-1);
      left -= 1;
      if (added.length === 1) queue.choose(added[0].id);
      if (added.length % REFRESH_EVERY === 1) queue.refresh();
    }
  } finally {
    count(-left);
  }
  const repeats = found.filter((_, index) => added[index].isRepeat).map(({ file }) => file.name);
  if (repeats.length) tell(repeats.length > 1 ? `${repeats.length} files were in the list already.` : `${repeats[0]} is in the list already.`);
  await queue.act("POST", "/pair");
}

async function* walk(entry, folder) {
  if (entry.isFile) yield { file: await new Promise((resolve, reject) => entry.file(resolve, reject)), folder };
  if (!entry.isDirectory) return;
  const reader = entry.createReader();
  for (;;) {
    const some = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!some.length) return;
    for (const inner of some) yield* walk(inner, `${folder}/${entry.name}`);
  }
}

export function setUpUploads(limit) {
  function add(found) {
    const path = ({ file, folder }) => `${folder}/${file.name}`;
    const shown = found.filter((each) => !each.folder || !path(each).includes("/."));
    shown.sort((first, second) => byName(path(first), path(second)));
    tell(shown.length ? "" : "There were no files in that.");
    count(shown.length);
    latest = latest.then(guarded(() => upload(shown, limit)));
  }

  for (const id of ["files", "folder"]) {
    $(`add-${id}`).onclick = () => $(id).click();
    $(id).oncancel = () => id === "folder" && tell("No files were added. An empty folder has none to add.");
    $(id).onchange = () => {
      add([...$(id).files].map((file) => ({ file, folder: file.webkitRelativePath.replace(/\/?[^/]*$/, "") })));
      $(id).value = "";
    };
  }
  $("example").onclick = guarded(async () => queue.choose(await queue.act("POST", "/example")));
  addEventListener("dragover", (event) => {
    event.preventDefault();
    document.body.classList.add("dropping");
  });
  addEventListener("dragleave", () => document.body.classList.remove("dropping"));
  addEventListener("drop", guarded(async (event) => {
    event.preventDefault();
    document.body.classList.remove("dropping");
    const dropped = [...event.dataTransfer.items].map((each) => [each.webkitGetAsEntry(), each.getAsFile()]);
    const found = [];
    for (const [entry, file] of dropped) {
      if (entry?.isDirectory) for await (const each of walk(entry, "")) found.push(each);
      else if (file) found.push({ file, folder: "" });
    }
    add(found);
  }));
  addEventListener("beforeunload", (event) => remaining && event.preventDefault());
}
