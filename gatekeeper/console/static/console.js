// The server renders every page, and each works without this script. It saves reloading them.
"use strict";

const main = document.querySelector("main");
let timer, newest = 0, isTyping = false;

function schedule(seconds) {
  clearTimeout(timer);
  if (!(seconds > 0 && main.querySelector("[data-live]"))) return;
  timer = setTimeout(() => (document.hidden ? waitUntilSeen() : refresh()), seconds * 1000);
}

function waitUntilSeen() {
  // What it shows is old by then, and must not pass for current.
  main.classList.add("stale");
  document.addEventListener("visibilitychange", refresh, { once: true });
}

// Fetches this page again, and takes over its live parts.
async function refresh() {
  const own = ++newest;
  let fresh, isOk;
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(20_000) });
    if (response.status === 401 || response.status > 500) throw new Error(response.statusText);
    [fresh, isOk] = [new DOMParser().parseFromString(await response.text(), "text/html"), response.ok];
  } catch {
    fresh = null;
  }
  if (own !== newest) return;
  document.getElementById("lost").hidden = Boolean(fresh);
  main.classList.toggle("stale", !fresh);
  if (!fresh) return schedule(5);
  const parts = [...main.querySelectorAll("[data-live]")].map((part) => [part, fresh.getElementById(part.id)]);
  if (!isOk || parts.some(([, next]) => !next)) {
    // It has become another page. What is being typed matters more.
    return isTyping || location.replace(location.href.split("#")[0]);
  }
  for (const [part, next] of parts) swap(part, next);
  schedule(Number(fresh.querySelector("main").dataset.reload));
}

function swap(part, next) {
  if (part.isEqualNode(next)) return;
  const focused = part.contains(document.activeElement) ? document.activeElement : null;
  const twin = (old, tag) => [...next.querySelectorAll(tag)].find((each) => identity(each) === identity(old));
  for (const old of part.querySelectorAll("input:not([type=hidden]), select, textarea")) {
    const kept = twin(old, old.tagName);
    if (kept) kept.value = old.value;
  }
  const refocused = focused && twin(focused, focused.tagName);
  part.replaceWith(next);
  refocused?.focus({ preventScroll: true });
}

const identity = (element) => element.id || element.getAttribute("href") || element.textContent;

for (const form of document.querySelectorAll("form[data-instant]")) {
  form.addEventListener("input", () => {
    history.replaceState(null, "", `?${new URLSearchParams(new FormData(form))}`);
    schedule(0.15);
  });
}

for (const box of document.querySelectorAll("[data-filters]")) {
  box.hidden = false;
  box.addEventListener("input", () => {
    for (const row of document.querySelectorAll(box.dataset.filters)) {
      row.hidden = !row.textContent.toLowerCase().includes(box.value.trim().toLowerCase());
    }
  });
}

for (const picker of document.querySelectorAll("[data-most-bytes]")) {
  picker.addEventListener("change", () => {
    const most = Number(picker.dataset.mostBytes);
    picker.setCustomValidity(picker.files[0]?.size > most ? `The file has over ${most / 2 ** 20} MiB.` : "");
    picker.reportValidity();
  });
}

document.addEventListener("input", (event) => (isTyping ||= event.target.type !== "search"));

// What is saved is what was previewed, so a form that has changed since can't be saved.
document.getElementById("rule")?.addEventListener("input", () => main.classList.add("edited"));

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.ariaBusy) return event.preventDefault();
  if (!form.dataset.busy) return;
  clearTimeout(timer);
  form.ariaBusy = "true";
  const note = Object.assign(document.createElement("p"), { className: "loading busy", role: "status" });
  note.append(Object.assign(document.createElement("span"), { className: "spinner" }), form.dataset.busy);
  form.append(note);
  if (form.id === "sample") tryFile(event);
});

// In place, so that the file stays chosen for another try, and Back asks to send nothing again.
async function tryFile(event) {
  event.preventDefault();
  const form = event.target;
  const answer = await fetch(form.action, { method: "POST", body: new FormData(form) }).then((it) => it.text(), () => "");
  const fresh = new DOMParser().parseFromString(answer, "text/html");
  if (!fresh.getElementById("on-file")) return form.submit();
  for (const id of ["on-file", "about-sample"]) {
    document.getElementById(id).replaceChildren(...fresh.getElementById(id).childNodes);
  }
  document.getElementById("two-ways").open ||= fresh.getElementById("two-ways").open;
  settle();
}

// After Back, the page is as it was left.
function settle() {
  for (const form of document.querySelectorAll("form[aria-busy]")) form.ariaBusy = null;
  for (const note of document.querySelectorAll(".busy")) note.remove();
  schedule(Number(main.dataset.reload));
}
addEventListener("pageshow", settle);

document.addEventListener("keydown", (event) => {
  const box = document.querySelector("input[type=search]");
  if (event.key === "/" && box && !event.target.closest("input, textarea, select")) {
    event.preventDefault();
    box.focus();
  }
});

const preview = document.querySelector("#preview:has(section)");
if (preview) history.replaceState(null, "", location.href); // A refused save is then not sent again by Back.
const isInView = innerWidth >= 900 || main.querySelector("[role=alert]:not([hidden])");
preview?.focus({ preventScroll: Boolean(isInView) });
document.querySelector("[aria-invalid]")?.focus();
