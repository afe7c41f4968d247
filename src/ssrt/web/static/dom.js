// Small helpers for the document. Names and messages reach it only as text nodes.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export const sentence = (text) => text && text[0].toUpperCase() + text.slice(1) + (/[.?!]$/.test(text) ? "" : ".");

export function complain(message) {
  $("problem").firstChild.textContent = sentence(message);
  $("problem").hidden = !message;
}

export function tell(message) {
  $("news").textContent = message;
  $("news").hidden = !message;
}

// Wraps a handler so that its failure is shown.
export const guarded = (action) => async (...values) => {
  try {
    await action(...values);
  } catch (error) {
    complain(error.message);
  }
};

$("problem").lastChild.onclick = () => complain("");
