// The script of the signed-in pages, all of which also work without it.
// It stops live updates, double clicks and other forms from losing what a person has typed.

const FIELDS = ":is(input:not([type=hidden]), select, textarea)";

const all = (selector) => [...document.querySelectorAll(selector)];
const hasUnsavedText = () => all("textarea").some((box) => box.value !== box.defaultValue);
const isCheckable = (field) => ["checkbox", "radio"].includes(field.type);

// Returns a key that finds the same field in a fresh copy of the page. Checkboxes share a name, so theirs has the value.
function fieldKey(field) {
  if (isCheckable(field) && field.name) return `${field.name} ${field.value}`;
  return field.id || field.name;
}

// Live updates: HTMX replaces #live whenever the server has something new.

let restoreAfterSwap = () => {};
let textBeingSaved = "";

// Returns a function that restores the fields, open sections, scroll positions and focus in a fresh copy of #live.
function capturePageState() {
  const restorers = [captureFields(), captureOpenSections(), captureScrolling(), captureFocus()];
  return () => restorers.forEach((restore) => restore());
}

function captureFields() {
  const fields = () => all("#live :is(input:not([type=hidden]), select)");
  const states = new Map(fields().map((field) => [fieldKey(field), [field.value, field.checked]]));
  return () => {
    for (const field of fields()) {
      if (states.has(fieldKey(field))) [field.value, field.checked] = states.get(fieldKey(field));
    }
  };
}

function captureOpenSections() {
  const titles = new Set(all("#live details[open] > summary").map((summary) => summary.textContent));
  return () => {
    for (const summary of all("#live summary")) {
      if (titles.has(summary.textContent)) summary.parentElement.open = true;
    }
  };
}

function captureScrolling() {
  const boxes = () => all(".scrolls, .attempts");
  const positions = boxes().map((box) => [box.scrollLeft, box.scrollTop]);
  return () => boxes().forEach((box, index) => box.scrollTo(...(positions[index] ?? [0, 0])));
}

function captureFocus() {
  const describe = (element) => `${element.tagName} ${element.href ?? element.value ?? element.textContent} ${element.name}`;
  const focused = describe(document.activeElement);
  const lookalikes = () => all("#live :is(a, button, input, summary)").filter((element) => describe(element) === focused);
  const index = lookalikes().indexOf(document.activeElement);
  return () => {
    if (index >= 0) (lookalikes()[index] ?? lookalikes()[0])?.focus({ preventScroll: true });
  };
}

// Returns a function that puts back whatever was typed into the editor while its save was under way.
function captureNewerText() {
  const { value, selectionStart, selectionEnd } = document.querySelector("#live textarea");
  if (value === textBeingSaved) return () => {};
  return () => {
    const box = document.querySelector("#live textarea");
    box.value = value;
    box.setSelectionRange(selectionStart, selectionEnd);
    document.querySelector("#messages .success")?.append(" What you have typed since is not saved yet.");
  };
}

function replaceOnlyTheSteps(html) {
  const steps = new DOMParser().parseFromString(html, "text/html").getElementById("progress");
  if (steps) document.getElementById("progress").replaceWith(steps);
}

document.addEventListener("htmx:beforeRequest", ({ detail }) => {
  if (detail.requestConfig.verb === "post") textBeingSaved = document.querySelector("#live textarea").value;
});

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  restoreAfterSwap = () => {};
  if (detail.xhr.status !== 200) return;
  if (detail.requestConfig.verb === "post") {
    restoreAfterSwap = captureNewerText();
    return;
  }
  if (detail.requestConfig.elt.id !== "live") return;
  const isEditing = hasUnsavedText() || document.activeElement.matches("textarea, select, [type=search]");
  if (isEditing) {
    // An editor must keep both its text and the id of the spec that it started from.
    detail.shouldSwap = false;
    replaceOnlyTheSteps(detail.xhr.responseText);
  } else {
    restoreAfterSwap = capturePageState();
  }
});

document.addEventListener("htmx:afterSwap", () => restoreAfterSwap());

// Shows a notice while requests fail. A failed save's notice stays, even when polling works again.
document.addEventListener("htmx:afterRequest", ({ detail }) => {
  const reasons = { 0: "The site cannot be reached", 401: "You are signed out", 403: "You may not do that" };
  const notice = document.getElementById("trouble");
  const isSave = detail.requestConfig.verb === "post";
  if (!notice || (detail.successful && notice.dataset.isSave === "true")) return;
  notice.hidden = Boolean(detail.successful);
  notice.dataset.isSave = isSave && !detail.successful;
  const loss = isSave ? "nothing was saved" : "this page is not being updated";
  notice.textContent = `${reasons[detail.xhr.status] ?? "Something went wrong"}, so ${loss}. What you typed is still here.`;
});

// Sending one form keeps what was typed into the page's other forms.

function isChanged(field) {
  if (isCheckable(field)) return field.checked !== field.defaultChecked;
  if (!field.options) return field.value !== field.defaultValue;
  const defaultIndex = [...field.options].findIndex((option) => option.defaultSelected);
  return field.selectedIndex !== Math.max(0, defaultIndex);
}

// A secret is never stored: neither a password, nor a field that a key may have been pasted into by mistake.
function saveOtherForms(sentForm) {
  const others = all(`form ${FIELDS}:not([type=password], [autocomplete=off])`).filter((field) => field.form !== sentForm);
  const typed = others.filter(isChanged).map((field) => [fieldKey(field), [field.value, field.checked]]);
  sessionStorage.setItem(location.pathname, JSON.stringify(typed));
}

function restoreOtherForms() {
  const typed = new Map(JSON.parse(sessionStorage.getItem(location.pathname) ?? "[]"));
  sessionStorage.removeItem(location.pathname);
  for (const field of all(`form ${FIELDS}`).filter((field) => typed.has(fieldKey(field)))) {
    [field.value, field.checked] = typed.get(fieldKey(field));
    field.closest("details")?.setAttribute("open", "");
  }
}

// Double clicks, dangerous buttons and unsaved text.

// A second click is ignored for this long. The site would act once anyway, but only its first answer shows a new token.
const DOUBLE_CLICK_MILLISECONDS = 5000;
let lastSubmit = null;

document.addEventListener("submit", (event) => {
  const { target: form, submitter: button } = event;
  const isRepeat = lastSubmit?.button === button && event.timeStamp - lastSubmit.at < DOUBLE_CLICK_MILLISECONDS;
  const isDeclined = () => button?.matches(".danger") && !confirm(`${button.textContent.trim()}?`);
  if (isRepeat || isDeclined()) event.preventDefault();
  const staysOnThePage = form.matches("[data-downloads]") || button?.formTarget;
  if (event.defaultPrevented || staysOnThePage) return;
  lastSubmit = { button, at: event.timeStamp };
  if (form.matches("[data-signs-out]")) sessionStorage.clear();
  else saveOtherForms(form);
});
addEventListener("pageshow", () => (lastSubmit = null));
addEventListener("beforeunload", (event) => {
  if (hasUnsavedText() && !lastSubmit) event.preventDefault();
});

// The box in a list's heading ticks every row.
document.addEventListener("change", ({ target }) => {
  if (!target.matches("[data-ticks-all]")) return;
  for (const box of target.form.querySelectorAll("input[name=chosen]")) box.checked = target.checked;
});

restoreOtherForms();
