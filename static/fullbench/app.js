// Every page works without this. It keeps live updates, and slips of the hand, from undoing what a person is doing.
const all = (selector) => [...document.querySelectorAll(selector)];
const hasUnsavedText = () => all("textarea").some((box) => box.value !== box.defaultValue);
const isTick = (field) => ["checkbox", "radio"].includes(field.type);
const keyOf = (field) => (isTick(field) && field.name ? `${field.name} ${field.value}` : field.id || field.name);
const FIELDS = ":is(input:not([type=hidden]), select, textarea)";

// Live updates

let restore = () => {};
let textThatWasSent = "";

// Returns what puts the typing, ticks, open sections, scrolling and focus back into a fresh copy of the page.
function remember() {
  const fields = () => all("#live :is(input:not([type=hidden]), select)");
  const values = new Map(fields().map((field) => [keyOf(field), [field.value, field.checked]]));
  const opened = new Set(all("#live details[open] > summary").map((summary) => summary.textContent));
  const scrolled = all(".scrolls, .attempts").map((box) => [box.scrollLeft, box.scrollTop]);
  const nameOf = (element) => `${element.tagName} ${element.href ?? element.value ?? element.textContent} ${element.name}`;
  const focusable = (name) => all("#live :is(a, button, input, summary)").filter((each) => nameOf(each) === name);
  const focused = nameOf(document.activeElement);
  const place = focusable(focused).indexOf(document.activeElement);
  return () => {
    for (const field of fields()) if (values.has(keyOf(field))) [field.value, field.checked] = values.get(keyOf(field));
    for (const summary of all("#live summary")) if (opened.has(summary.textContent)) summary.parentElement.open = true;
    all(".scrolls, .attempts").forEach((box, at) => box.scrollTo(...(scrolled[at] ?? [0, 0])));
    if (place >= 0) (focusable(focused)[place] ?? focusable(focused)[0])?.focus({ preventScroll: true });
  };
}

// Returns what puts back the words that were typed while a save was under way.
function rememberNewerText() {
  const { value, selectionStart, selectionEnd } = document.querySelector("#live textarea");
  if (value === textThatWasSent) return () => {};
  return () => {
    const box = document.querySelector("#live textarea");
    box.value = value;
    box.setSelectionRange(selectionStart, selectionEnd);
    document.querySelector("#messages .success")?.append(" What you have typed since is not saved yet.");
  };
}

document.addEventListener("htmx:beforeRequest", ({ detail }) => {
  if (detail.requestConfig.verb === "post") textThatWasSent = document.querySelector("#live textarea").value;
});

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  restore = () => {};
  if (detail.xhr.status !== 200) return;
  if (detail.requestConfig.verb === "post") {
    restore = rememberNewerText();
  } else if (detail.requestConfig.elt.id !== "live") {
    return;
  } else if (!hasUnsavedText() && !document.activeElement.matches("textarea, select, [type=search]")) {
    restore = remember();
  } else {
    // Only the stepper moves on, so that an editor keeps both its text and the version that it started from.
    detail.shouldSwap = false;
    const fresh = new DOMParser().parseFromString(detail.xhr.responseText, "text/html").getElementById("progress");
    if (fresh) document.getElementById("progress").replaceWith(fresh);
  }
});
document.addEventListener("htmx:afterSwap", () => restore());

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

// Sending one form keeps what was typed into the page's others

function isChanged(field) {
  if (isTick(field)) return field.checked !== field.defaultChecked;
  if (!field.options) return field.value !== field.defaultValue;
  return field.selectedIndex !== Math.max(0, [...field.options].findIndex((option) => option.defaultSelected));
}

// A secret is never stored: neither a password, nor a field that a key may have been pasted into by mistake.
function keepOtherForms(sentForm) {
  const others = all(`form ${FIELDS}:not([type=password], [autocomplete=off])`).filter((each) => each.form !== sentForm);
  const typed = others.filter(isChanged).map((field) => [keyOf(field), [field.value, field.checked]]);
  sessionStorage.setItem(location.pathname, JSON.stringify(typed));
}

function restoreOtherForms() {
  const typed = new Map(JSON.parse(sessionStorage.getItem(location.pathname) ?? "[]"));
  sessionStorage.removeItem(location.pathname);
  for (const field of all(`form ${FIELDS}`).filter((each) => typed.has(keyOf(each)))) {
    [field.value, field.checked] = typed.get(keyOf(field));
    field.closest("details")?.setAttribute("open", "");
  }
}

// A second click is ignored for this long. The site would act once anyway, but only its first answer shows a new token.
const DOUBLE_CLICK_MILLISECONDS = 5000;
let sent = null;

document.addEventListener("submit", (event) => {
  const { target: form, submitter: button } = event;
  const isRepeat = sent?.button === button && event.timeStamp - sent.at < DOUBLE_CLICK_MILLISECONDS;
  if (isRepeat || (button?.matches(".danger") && !confirm(`${button.textContent.trim()}?`))) event.preventDefault();
  const staysOnThePage = form.matches("[data-downloads]") || button?.formTarget;
  if (event.defaultPrevented || staysOnThePage) return;
  sent = { button, at: event.timeStamp };
  if (form.matches("[data-signs-out]")) sessionStorage.clear();
  else keepOtherForms(form);
});
addEventListener("pageshow", () => (sent = null));
addEventListener("beforeunload", (event) => hasUnsavedText() && !sent && event.preventDefault());

document.addEventListener("change", ({ target }) => {
  if (!target.matches("[data-ticks-all]")) return;
  for (const box of target.form.querySelectorAll("input[name=chosen]")) box.checked = target.checked;
});

restoreOtherForms();
