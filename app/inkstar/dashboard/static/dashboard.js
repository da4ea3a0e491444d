// Buttons that call the API, polling of the rebuild status, and the text analysis form.

import { fetchDocument, findRegion, refreshRegion, reportErrors, sendJson, showToast } from "./requests.js";

const BUSY_POLL_MILLISECONDS = 700;
const IDLE_POLL_MILLISECONDS = 2500;
const DEBOUNCE_MILLISECONDS = 350;

async function runAction({ target }) {
  const button = target.closest("button[data-method]");
  if (!button) return;
  const { method, url, body, message, confirmation } = button.dataset;
  if (confirmation && !confirm(confirmation)) return;
  const regionName = button.closest("[data-region]").dataset.region;
  await sendJson(method, url, body);
  await refreshRegion(regionName);
  showToast(message);
}

// The page is reloaded for each new model and, while there is none, whenever the backlog changes.
function getDataVersion() {
  const { version, lastPublished, backlog } = findRegion("rebuilds").dataset;
  return version === "0" ? `backlog ${backlog}` : `${version} ${lastPublished}`;
}

async function pollRebuilds() {
  let renderedVersion = getDataVersion();
  for (let elapsed = 0; ; elapsed += BUSY_POLL_MILLISECONDS) {
    await new Promise((resolve) => setTimeout(resolve, BUSY_POLL_MILLISECONDS));
    const isBusy = "busy" in findRegion("rebuilds").dataset;
    if (document.hidden || (!isBusy && elapsed < IDLE_POLL_MILLISECONDS)) continue;
    elapsed = 0;
    try {
      await refreshRegion("rebuilds");
      if (getDataVersion() !== renderedVersion) await refreshRegion("page");
      renderedVersion = getDataVersion();
    } catch (error) {
      showToast(error.message, true);
    }
  }
}

function initializeAnalysisForm(form) {
  const textArea = form.elements.text;
  let debounceTimer;
  const analyzeText = reportErrors(async () => {
    const text = textArea.value;
    const cards = text.trim() ? (await fetchDocument("POST", "ui/try", JSON.stringify({ text }))).body.children : [];
    if (textArea.value === text) document.getElementById("prediction").replaceChildren(...cards);
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    analyzeText();
  });
  form.addEventListener("click", ({ target }) => {
    if (!target.dataset.example) return;
    textArea.value = target.dataset.example;
    analyzeText();
  });
  textArea.addEventListener("input", () => {
    clearTimeout(debounceTimer);
    debounceTimer = setTimeout(analyzeText, DEBOUNCE_MILLISECONDS);
  });
}

document.addEventListener("click", reportErrors(runAction));
if (findRegion("rebuilds")) pollRebuilds();
if (document.forms.analysis) initializeAnalysisForm(document.forms.analysis);
