// The upload page. Each change to the form is a dry run of POST /imports, and the Import button is the real one.

import { fetchDocument, refreshRegion, reportErrors, sendRequest, throwProblem } from "./requests.js";

// The state is not kept in the DOM, which a new preview or a change of language replaces.
const state = {
  file: null,
  mapping: [], // [name, value] pairs of `column`, `set` and `skip_bad`
  outcome: null, // the last body posted to /ui/upload
  activity: null, // "preview" or "import" while a request is running
  abortController: null,
};
const getElement = (id) => document.getElementById(id);
const listOptionControls = () => [...getElement("options").querySelectorAll("[name]")];

// FormData would omit the controls while they are disabled.
function readControls(controls) {
  return controls
    .filter((control) => (control.type === "checkbox" ? control.checked : control.value.trim()))
    .map(({ name, value, dataset }) => (dataset.constant ? ["set", `${dataset.constant}=${value}`] : [name, value]));
}

function readMapping() {
  const controls = readControls([...getElement("outcome").querySelectorAll("input, select")]);
  // Some errors are rendered without the column controls, whose values must then survive.
  return getElement("mapping") ? controls : [...state.mapping.filter(([name]) => name !== "skip_bad"), ...controls];
}

async function postFile(url, signal) {
  // A browser cannot read a file that was modified after it was chosen.
  await state.file.slice(0, 1).arrayBuffer().catch(() => {
    throw new Error(document.forms.upload.dataset.fileChanged);
  });
  const body = new FormData();
  for (const [name, value] of [...readControls(listOptionControls()), ...state.mapping]) body.append(name, value);
  body.append("file", state.file);
  return sendRequest(url, { method: "POST", body, signal });
}

async function requestOutcome(dryRun, signal) {
  const response = await postFile(`imports?dry_run=${dryRun}`, signal);
  const { status, statusText } = response;
  // A proxy that rejects a large file responds with HTML.
  const proxyProblem = { type: "about:blank", title: statusText, status, detail: `HTTP ${status} ${statusText}` };
  const getValues = (expectedName) => state.mapping.filter(([name]) => name === expectedName).map(([, value]) => value);
  return {
    [response.ok ? "response" : "problem"]: await response.json().catch(() => proxyProblem),
    column: getValues("column"),
    set: getValues("set"),
    skip_bad: getValues("skip_bad").length > 0,
  };
}

async function renderOutcome() {
  const { outcome } = state;
  const cards = outcome ? (await fetchDocument("POST", "ui/upload", JSON.stringify(outcome))).body.children : [];
  if (outcome !== state.outcome) return;
  const focusedId = document.activeElement.id;
  getElement("outcome").replaceChildren(...cards);
  getElement(focusedId)?.focus({ preventScroll: true });
}

function renderActivity() {
  if (state.file) getElement("file-name").textContent = state.file.name;
  getElement("progress").hidden = !state.activity;
  getElement("controls").disabled = state.activity === "import";
  getElement("import")?.toggleAttribute("disabled", Boolean(state.activity));
}

async function runImport(activity) {
  state.abortController?.abort();
  state.abortController = new AbortController();
  const { signal } = state.abortController;
  state.activity = activity;
  renderActivity();
  try {
    const outcome = await requestOutcome(activity === "preview", signal);
    if (signal.aborted) return;
    state.outcome = outcome;
    await renderOutcome();
    if (activity === "import") await refreshRegion("imports");
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    if (!signal.aborted) {
      state.activity = null;
      renderActivity();
    }
  }
}

function clearOutcome() {
  state.outcome = null;
  getElement("outcome").replaceChildren();
}

function selectFile(input) {
  const [file] = input.files;
  // Options belong to one file. They are kept only for a corrected version of a file that is not yet imported.
  const isImported = state.outcome?.response?.dry_run === false;
  if (state.file && (isImported || file.name !== state.file.name)) {
    document.forms.upload.reset();
    state.mapping = [];
  }
  state.file = file;
  input.value = ""; // choosing the same file again then fires a change event too
  clearOutcome();
}

async function handleChange({ target }) {
  if (target.type === "file") {
    if (!target.files.length) return;
    selectFile(target);
  } else if ("clearsMapping" in target.dataset) {
    state.mapping = [];
    clearOutcome();
  } else if (target.closest("#outcome")) {
    state.mapping = readMapping();
  }
  if (state.file) await runImport("preview");
}

async function downloadRejects() {
  const response = await postFile("imports/rejects");
  if (!response.ok) await throwProblem(response);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await response.blob());
  link.download = response.headers.get("Content-Disposition").match(/filename="(.*)"/)[1];
  link.click();
  URL.revokeObjectURL(link.href);
}

// Following the link would discard the file, which a script cannot select again.
async function switchLanguage(url) {
  const translated = await fetchDocument("GET", url);
  const options = new Map(readControls(listOptionControls()));
  const areOptionsOpen = getElement("options").open;
  document.title = translated.title;
  document.documentElement.lang = translated.documentElement.lang;
  document.body.replaceWith(translated.body);
  history.replaceState(null, "", url);
  getElement("options").open = areOptionsOpen;
  for (const control of listOptionControls()) {
    if (control.type === "checkbox") control.checked = options.has(control.name);
    else control.value = options.get(control.name) ?? "";
  }
  renderActivity();
  await renderOutcome();
  renderActivity();
}

async function handleClick(event) {
  const control = event.target.closest("a, button");
  if (control?.id === "import") await runImport("import");
  else if (control?.id === "download-rejects") await downloadRejects();
  else if (control?.hreflang) {
    event.preventDefault();
    await switchLanguage(control.href);
  }
}

document.addEventListener("change", reportErrors(handleChange));
document.addEventListener("click", reportErrors(handleClick));
document.addEventListener("submit", (event) => event.target.id === "upload" && event.preventDefault());
