// Talking to the server. What goes wrong is thrown as an error whose message is fit to show.

export async function ask(method, path, body) {
  const isJson = body !== undefined && !(body instanceof Blob);
  let response;
  try {
    response = await fetch(`api/${path}`, {
      method,
      body: isJson ? JSON.stringify(body) : body,
      headers: isJson ? { "Content-Type": "application/json" } : {},
      keepalive: method === "DELETE",
    });
  } catch {
    throw new Error("ssrt does not answer. If it has stopped, run “ssrt ui” again.");
  }
  const answer = await response.json().catch(() => null);
  if (response.ok) return answer;
  throw new Error(typeof answer?.detail === "string" ? answer.detail : "ssrt could not do that.");
}

// Place an order and follow it to its end. `stop` is an AbortSignal that cancels it.
export async function order(drop, details, stop, onProgress = () => {}) {
  const path = `drops/${drop}/orders/${await ask("POST", `drops/${drop}/orders`, details)}`;
  for (;;) {
    if (stop?.aborted) await ask("DELETE", path);
    const answer = await ask("GET", path);
    if (answer.state !== "waiting" && answer.state !== "running") {
      return {
        ...answer,
        views: answer.places.map((place, index) => ({ place, address: `api/${path}/views/${index}` })),
        files: answer.files.map((name, index) => ({ name, address: `api/${path}/files/${index}` })),
      };
    }
    onProgress(answer);
    await new Promise((resolve) => setTimeout(resolve, 150));
  }
}

export function loadViews(views) {
  return Promise.all(
    views.map(({ place, address }) => new Promise((resolve, reject) => {
      const image = new Image();
      image.onload = () => resolve({ image, place });
      image.onerror = () => reject(new Error("The browser cannot show this picture."));
      image.src = address;
    })),
  );
}
