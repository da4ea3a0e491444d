// Requests to the server, and the toast that reports their outcome.

const MIN_TOAST_MILLISECONDS = 2000;
const TOAST_MILLISECONDS_PER_CHARACTER = 120;
const getToast = () => document.getElementById("toast");
let toastTimer;

export function showToast(message, isError = false) {
  const toast = getToast();
  toast.textContent = message;
  toast.className = isError ? "error" : "";
  clearTimeout(toastTimer);
  const duration = MIN_TOAST_MILLISECONDS + message.length * TOAST_MILLISECONDS_PER_CHARACTER;
  toastTimer = setTimeout(() => (toast.textContent = ""), duration);
}

export async function sendRequest(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error(getToast().dataset.unreachable);
  });
  // The session has ended, so a reload shows the login page.
  if (response.status === 401) location.reload();
  return response;
}

export async function throwProblem(response) {
  const problem = await response.json().catch(() => ({ detail: getToast().dataset.unreachable }));
  throw new Error(problem.detail);
}

export async function sendJson(method, url, json) {
  const response = await sendRequest(url, { method, body: json, headers: { "Content-Type": "application/json" } });
  return response.ok ? response.text() : throwProblem(response);
}

// Only text that the server rendered, and therefore escaped, is parsed as HTML.
export async function fetchDocument(method, url, json) {
  return new DOMParser().parseFromString(await sendJson(method, url, json), "text/html");
}

export function findRegion(name, root = document) {
  return root.querySelector(`[data-region="${name}"]`);
}

const latestRefreshIds = new Map();

// Reload a region from its data-source, and keep the focus. An earlier request never overwrites a later one.
export async function refreshRegion(name) {
  const refreshId = Symbol(name);
  latestRefreshIds.set(name, refreshId);
  const replacement = findRegion(name, await fetchDocument("GET", findRegion(name).dataset.source));
  const region = findRegion(name);
  if (latestRefreshIds.get(name) !== refreshId || !region || replacement.isEqualNode(region)) return;
  const focusedId = document.activeElement.id;
  region.replaceWith(replacement);
  document.getElementById(focusedId)?.focus({ preventScroll: true });
}

export function reportErrors(handler) {
  return (event) => handler(event).catch((error) => showToast(error.message, true));
}
