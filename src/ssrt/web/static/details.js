// The chosen item's own settings: its layout, its eye order, and the file that it is joined with.
import { $, element, guarded, sentence } from "./dom.js";
import { thumbnail } from "./list.js";
import { isBusy, names, queue } from "./queue.js";

let layoutNames = {};
let choosingFor = null;
let drawn = null;

const reread = guarded(async (changes) => {
  const { id, layout, swap } = queue.chosen;
  choosingFor = null;
  await queue.act("POST", `/items/${id}/reading`, { layout, swap, ...changes });
});

// Each choice shows the left eye as that layout would give it.
function layoutChoices(item) {
  const image = element("img", { src: `${thumbnail(item)}&whole=true` });
  return Object.entries(layoutNames).map(([layout, words]) => {
    const canvas = element("canvas", { width: 320, height: 200 });
    image.addEventListener("load", () => {
      const [across, down] = [/sbs|cross/, /over-under/].map((kind) => (kind.test(layout) ? 2 : 1));
      const [width, height] = [image.width / across, image.height / down];
      const shown = layout.startsWith("half") ? [image.width, image.height] : [width, height];
      const [wide, high] = shown.map((side) => side * Math.min(canvas.width / shown[0], canvas.height / shown[1]));
      const place = [(canvas.width - wide) / 2, (canvas.height - high) / 2, wide, high];
      canvas.getContext("2d").drawImage(image, layout === "cross" ? width : 0, 0, width, height, ...place);
    });
    return element("button", { type: "button", value: layout, onclick: () => reread({ layout }) }, canvas, words);
  });
}

function title(item) {
  const [left, right] = names(item);
  if (right) return `Left eye: ${left}. Right eye: ${right}.`;
  const isUnsure = item.facts.isStereo && !item.facts.orderIsKnown;
  return left + (isUnsure ? ". Nothing says which eye comes first." : item.swap ? ", with its eyes swapped" : "");
}

function render() {
  const item = queue.chosen;
  const isChoosing = Boolean(item) && (["unclear", "skipped"].includes(item.state) || choosingFor === item.id);
  const isShown = Boolean(item?.facts.isClear) && !isChoosing;
  $("welcome").hidden = Boolean(item);
  $("details").hidden = !item;
  $("chooser").hidden = !isChoosing;
  $("viewer").hidden = !isShown;
  $("notice").hidden = !item || isChoosing || isShown;
  if (!item) return;
  const { facts } = item;
  const isPair = item.files.length === 2;
  $("notice").textContent = sentence(item.message) || "Reading…";
  $("title").textContent = title(item);
  const offered = {
    confirm: facts.isStereo && !facts.orderIsKnown,
    swap: facts.isStereo,
    relayout: facts.isClear && !isPair,
    part: isPair,
  };
  for (const [id, applies] of Object.entries(offered)) Object.assign($(id), { hidden: !applies, disabled: isBusy(item) });
  $("relayout").ariaExpanded = isChoosing;
  const partners = queue.all.filter((other) =>
    isChoosing && other !== item && other.files.length === 1 && !other.facts.isApart && `${other.facts.whole}` === `${facts.whole}`);
  const key = JSON.stringify([isChoosing && item.reading, partners.map((each) => each.id)]);
  if (key === drawn) return;
  drawn = key;
  $("layouts").replaceChildren(...(isChoosing ? layoutChoices(item) : []).filter((each) => !facts.isApart || each.value === "mono"));
  if (item.layout !== "auto") $("layouts").append(element("button", { type: "button", onclick: () => reread({ layout: "auto" }) }, "As the file says"));
  $("partner").replaceChildren(...partners.map((each) => element("option", { value: each.id }, names(each)[0])));
  $("join").parentNode.hidden = !partners.length || facts.isApart;
}

export function setUpDetails(choices) {
  layoutNames = choices.layouts;
  queue.addEventListener("change", render);
  $("swap").onclick = () => reread({ swap: !queue.chosen.swap });
  $("confirm").onclick = () => reread({ layout: queue.chosen.facts.layout });
  $("relayout").onclick = () => {
    choosingFor = choosingFor === queue.chosen.id ? null : queue.chosen.id;
    queue.announce();
  };
  $("part").onclick = guarded(() => queue.act("POST", `/items/${queue.chosen.id}/part`));
  $("join").onclick = guarded(() => {
    choosingFor = null;
    return queue.act("POST", "/join", { items: [queue.chosen.id, $("partner").value] });
  });
}
