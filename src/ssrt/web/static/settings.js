// The settings form. A change fires "settings" on the queue, and updates the queue's outlook.
import { ask } from "./api.js";
import { $, complain, element, guarded } from "./dom.js";
import { queue } from "./queue.js";

const TEXTS = ["screen", "to", "model", "converge", "codec"];
const NUMBERS = ["quality", "baseline", "fov", "start", "end"];

const form = $("settings");
const fields = form.elements;
let detailModel = null;
let outlookIsFor = null;
let isAsking = false;

// The settings under the names of the server's request. Those left as they are by default are left out.
export function settings() {
  const chosen = {};
  for (const name of TEXTS) if (fields[name].value) chosen[name] = fields[name].value;
  for (const name of NUMBERS) if (fields[name].value) chosen[name] = Number(fields[name].value);
  const sizing = fields.sizing.value;
  if (sizing === "box") chosen.size = [fields.width, fields.height].map((each) => Number(each.value));
  else if (sizing.includes("x")) chosen.size = sizing.split("x").map(Number);
  else if (sizing) chosen.scale = Number(sizing === "factor" ? fields.scale.value : sizing);
  if (fields.denoise.value !== "1") chosen.denoise = Number(fields.denoise.value);
  const strength = Number(fields.detail_strength.value);
  if (detailModel && strength > 0) Object.assign(chosen, { detail: detailModel.digest, detail_strength: strength });
  if (fields.align.value) chosen.align = fields.align.value === "true";
  if (fields.match_colour.checked) chosen.match_colour = true;
  if (!fields.stereo_tag.checked) chosen.stereo_tag = false;
  return chosen;
}

export async function updateOutlook() {
  const clear = queue.all.filter((item) => item.facts.isClear && item.state !== "reading");
  const key = JSON.stringify([settings(), clear.map((item) => [item.reading, item.converge])]);
  if (key === outlookIsFor || isAsking) return;
  [outlookIsFor, isAsking] = [key, true];
  queue.outlook = await ask("POST", "/outlook", { settings: settings() }).catch((error) => (complain(error.message), {}));
  isAsking = false;
  queue.announce();
}

function reveal() {
  for (const part of form.querySelectorAll("[data-for]")) part.hidden = part.dataset.for !== fields.sizing.value;
  fields.sizing.options[0].text = fields.screen.value ? "Right for that screen" : "The largest";
}

function restore(saved) {
  for (const field of [...fields].filter((each) => each.name)) {
    if (field.type === "checkbox") field.checked = field.name in saved;
    else if (field.type === "radio") field.checked = field.value === (saved[field.name] ?? "");
    else field.value = saved[field.name] ?? field.value;
    if (field.selectedIndex < 0) field.selectedIndex = 0;
  }
}

export function setUpSettings(choices) {
  fields.model.append(...choices.models.map(({ title, model }) => element("option", { value: model ?? "" }, title)));
  detailModel = choices.detail;
  $("detail").hidden = !detailModel;
  $("detail-name").textContent = detailModel?.title ?? "";
  fields.to.append(...Object.entries(choices.forms).map(([value, words]) => element("option", { value }, words)));
  if (localStorage.getItem("settings")) restore(JSON.parse(localStorage.getItem("settings")));
  reveal();
  form.onsubmit = (event) => event.preventDefault();
  form.onchange = guarded(async () => {
    reveal();
    if (!form.reportValidity()) return;
    complain("");
    localStorage.setItem("settings", JSON.stringify(Object.fromEntries(new FormData(form))));
    queue.dispatchEvent(new Event("settings"));
    await updateOutlook();
  });
  queue.addEventListener("change", updateOutlook);
}
