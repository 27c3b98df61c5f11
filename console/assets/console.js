// What pages cannot do without a script: live updates, forms that keep what was typed, keys, and the choice of theme.
// All markup comes from the server, and the script only moves it into place.

const THEME_KEY = "bcs-theme";
const REGULAR_PAUSE_MS = 10000;
const SHORTEST_PAUSE_MS = 500;
/** After an update, the page rests this many times as long as the update took, so that a heavy page stays cheap. */
const REST_FACTOR = 4;

/**
 * @param {string} selector
 * @param {ParentNode} [root]
 * @returns {HTMLElement | null}
 */
function one(selector, root = document) {
  return root.querySelector(selector);
}

/**
 * @param {string} selector
 * @param {ParentNode} [root]
 * @returns {HTMLElement[]}
 */
function all(selector, root = document) {
  return Array.from(root.querySelectorAll(selector));
}

/**
 * @param {number} milliseconds
 * @returns {Promise<void>}
 */
function pause(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/**
 * @param {Response} response
 * @returns {Promise<Document>}
 */
async function pageIn(response) {
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

// The theme

/** @returns {void} */
function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME_KEY) ?? "";
}

/** @returns {void} */
function switchTheme() {
  const usual = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (document.documentElement.dataset.theme || usual) === "dark" ? "light" : "dark";
  // Switching back to the system's theme follows the system again.
  localStorage.setItem(THEME_KEY, next === usual ? "" : next);
  applyTheme();
}

// Live updates

/** @typedef {"live" | "paused" | "offline" | "ended"} Liveness */

/**
 * @param {Liveness} state
 * @returns {void}
 */
function showLiveness(state) {
  const badge = one("#liveness");
  if (badge && badge.className !== state) {
    badge.className = state;
    badge.textContent = { live: "Live", paused: "Paused", offline: "Not updating", ended: "Signed out" }[state];
  }
}

/**
 * Replaces a part of the page, and keeps its focus and how far its tables are scrolled.
 * @param {string} selector
 * @param {Document} page
 * @returns {void}
 */
function updatePart(selector, page) {
  const old = one(selector);
  const fresh = one(selector, page);
  if (!old || !fresh || old.isEqualNode(fresh)) {
    return;
  }
  const focused = old.contains(document.activeElement) ? document.activeElement : null;
  const scrolled = all(".scroll, pre", old).map((part) => part.scrollLeft);
  old.replaceWith(fresh);
  all(".scroll, pre", fresh).forEach((part, index) => {
    part.scrollLeft = scrolled[index] ?? 0;
  });
  if (focused) {
    const twin = all(focused.localName, fresh).find((other) => other.getAttribute("href") === focused.getAttribute("href"));
    twin?.focus({ preventScroll: true });
  }
}

/** @returns {boolean} */
function isSelecting() {
  return getSelection()?.type === "Range";
}

/**
 * Waits while nobody looks at the page. An update would unselect text, so it also waits for a while for that.
 * @returns {Promise<void>}
 */
async function untilUpdateIsWelcome() {
  const began = performance.now();
  while (document.hidden || (isSelecting() && performance.now() - began < REGULAR_PAUSE_MS)) {
    showLiveness("paused");
    await pause(SHORTEST_PAUSE_MS);
  }
}

/**
 * Loads the page again, and takes over its live parts.
 * @param {HTMLElement} main
 * @returns {Promise<Liveness>}
 */
async function update(main) {
  const response = await fetch(location.href);
  if (response.status === 401 || response.redirected) {
    return "ended";
  }
  if (isSelecting()) {
    return "paused";
  }
  const page = await pageIn(response);
  const fresh = one("main", page);
  // Without the right to it, or with the cluster down, the page says so in place of what it showed.
  if (fresh?.dataset.failure !== undefined) {
    one("#live")?.replaceChildren(...all(".notice", fresh));
  }
  for (const selector of ["#live", "#warnings", "#actions"]) {
    updatePart(selector, page);
  }
  main.dataset.updates = fresh?.dataset.updates ?? "";
  return fresh?.dataset.updates === undefined ? "offline" : "live";
}

/**
 * `data-updates` is a URL that answers once the page is out of date, or is empty for a page that updates regularly.
 * @param {HTMLElement} main
 * @returns {Promise<void>}
 */
async function keepUpdated(main) {
  showLiveness("live");
  let rest = 0;
  for (;;) {
    try {
      await pause(rest);
      const waited = main.dataset.updates ? await fetch(main.dataset.updates) : null;
      if (!waited || waited.status >= 400) {
        await pause(REGULAR_PAUSE_MS);
      }
      await untilUpdateIsWelcome();
      const began = performance.now();
      const state = await update(main);
      showLiveness(state);
      if (state === "ended") {
        // The server then asks the visitor to sign in, and nothing of the page stays on the screen.
        location.reload();
        return;
      }
      rest = Math.max(SHORTEST_PAUSE_MS, REST_FACTOR * (performance.now() - began));
    } catch {
      showLiveness("offline");
      rest = REGULAR_PAUSE_MS;
    }
  }
}

// Forms

/**
 * @param {HTMLFormElement} form
 * @param {string} text
 * @returns {void}
 */
function showFailure(form, text) {
  one(".failure", form)?.remove();
  const notice = document.createElement("p");
  notice.className = "notice bad failure";
  notice.setAttribute("role", "alert");
  notice.tabIndex = -1;
  notice.textContent = text;
  form.prepend(notice);
  notice.focus();
}

/**
 * Sends a form without leaving its page. So a failure loses nothing that was typed, and the back button never sends a
 * form again.
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 * @returns {Promise<void>}
 */
async function send(form, button) {
  const body = new URLSearchParams();
  for (const [name, value] of new FormData(form, button)) {
    body.append(name, String(value));
  }
  // The property `action` would be the form's button of that name.
  const url = button?.getAttribute("formaction") ?? form.getAttribute("action") ?? "";
  form.setAttribute("aria-busy", "true");
  try {
    const response = await fetch(url, { method: "POST", body });
    if (response.redirected) {
      delete form.dataset.changed;
      location.replace(response.url);
      return;
    }
    const fresh = one("main", await pageIn(response));
    if (fresh && fresh.dataset.failure === undefined) {
      showAnswer(fresh);
    } else {
      adoptFormToken(fresh);
      const cause = fresh && one(".notice.bad", fresh)?.textContent;
      showFailure(form, cause ?? `The gateway answered ${response.status}. Look whether it was done before you try again.`);
    }
  } catch {
    showFailure(form, "No answer came from the gateway. Look whether it was done before you try again.");
  }
  form.removeAttribute("aria-busy");
}

/**
 * After the visitor has signed in again in another tab, a refusal brings the new session's token.
 * @param {HTMLElement | null} refusal
 * @returns {void}
 */
function adoptFormToken(refusal) {
  const token = refusal && one("[name=form-token]", refusal)?.getAttribute("value");
  if (token) {
    all("[name=form-token]").forEach((field) => field.setAttribute("value", token));
  }
}

/**
 * @param {HTMLElement} fresh The `main` of the page that a form was answered with.
 * @returns {void}
 */
function showAnswer(fresh) {
  const text = one("#text");
  const freshText = one("#text", fresh);
  // The editor stays where it is if its text does, with its cursor and its own undo, and with what was typed meanwhile.
  if (text instanceof HTMLTextAreaElement && freshText && !fresh.querySelector("[data-converted]")) {
    text.form?.setAttribute("action", freshText.closest("form")?.getAttribute("action") ?? "");
    one(".failure")?.remove();
    one(".feedback")?.replaceWith(one(".feedback", fresh) ?? "");
    one("#warnings")?.replaceWith(one("#warnings", fresh) ?? "");
  } else {
    one("main")?.replaceWith(fresh);
  }
  numberLines();
  (one("[data-focus]") ?? one("#text") ?? one("main"))?.focus();
}

/**
 * @param {SubmitEvent} event
 * @returns {void}
 */
function onSubmit(event) {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || form.getAttribute("method") !== "post" || "native" in form.dataset) {
    return;
  }
  event.preventDefault();
  if (!form.hasAttribute("aria-busy")) {
    void send(form, event.submitter);
  }
}

/**
 * @param {number} number Counted from 1.
 * @returns {void}
 */
function selectLine(number) {
  const text = one("#text");
  if (!(text instanceof HTMLTextAreaElement)) {
    return;
  }
  const lines = text.value.split("\n");
  const start = lines.slice(0, number - 1).reduce((sum, line) => sum + line.length + 1, 0);
  text.focus();
  text.setSelectionRange(start, start + (lines[number - 1]?.length ?? 0));
  text.scrollTop = (number - 1) * Number.parseFloat(getComputedStyle(text).lineHeight) - text.clientHeight / 2;
}

/**
 * Numbers the editor's lines, and keeps the numbers beside them.
 * @returns {void}
 */
function numberLines() {
  const text = one("#text");
  const gutter = one("#lines");
  if (!(text instanceof HTMLTextAreaElement) || !gutter) {
    return;
  }
  const count = text.value.split("\n").length;
  if (gutter.dataset.count !== String(count)) {
    gutter.dataset.count = String(count);
    gutter.textContent = Array.from({ length: count }, (_, index) => index + 1).join("\n");
  }
  gutter.scrollTop = text.scrollTop;
  text.onscroll = () => {
    gutter.scrollTop = text.scrollTop;
  };
}

/**
 * @param {string} wanted
 * @returns {void}
 */
function filterKinds(wanted) {
  for (const section of all(".kinds details")) {
    const links = all("a", section);
    for (const link of links) {
      link.hidden = !`${link.textContent} ${link.title}`.toLowerCase().includes(wanted.trim().toLowerCase());
    }
    section.hidden = links.every((link) => link.hidden);
    section.dataset.wasOpen ??= String(section.hasAttribute("open"));
    section.toggleAttribute("open", wanted !== "" || section.dataset.wasOpen === "true");
  }
}

/**
 * @param {Event} event
 * @returns {void}
 */
function onInput({ target }) {
  if (target instanceof HTMLInputElement && target.matches(".kind-filter")) {
    filterKinds(target.value);
  } else if (target instanceof HTMLElement && target.matches("#text, [name=apply]")) {
    target.closest("form")?.setAttribute("data-changed", "");
    numberLines();
    // The plan is no longer that of the text.
    one("#save")?.setAttribute("disabled", "");
  }
}

/**
 * @param {MouseEvent} event
 * @returns {void}
 */
function onClick({ target }) {
  if (!(target instanceof HTMLElement)) {
    return;
  }
  if (target.id === "theme") {
    switchTheme();
  } else if (target.dataset.line) {
    selectLine(Number(target.dataset.line));
  } else if (target.dataset.copy) {
    void navigator.clipboard.writeText(one(`#${target.dataset.copy}`)?.textContent ?? "").then(() => {
      target.textContent = "Copied";
    });
  }
}

// Keys

/**
 * @param {number} step 1 for the next row, and -1 for the one before.
 * @returns {void}
 */
function moveInRows(step) {
  const rows = all("main td.name > a, main th[scope=row] > a, main a.row");
  const index = rows.findIndex((row) => row.closest("tr, li")?.contains(document.activeElement));
  rows[Math.max(index + step, 0)]?.focus();
}

/**
 * @param {KeyboardEvent} event
 * @returns {void}
 */
function onKey(event) {
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  if (event.key === "Enter" && hasModifier) {
    one("#review")?.click();
  }
  if (hasModifier || (event.target instanceof Element && event.target.matches("input, textarea, select"))) {
    return;
  }
  if (event.key === "/") {
    event.preventDefault();
    one("#search")?.focus();
  } else if (event.key === "j" || event.key === "k") {
    moveInRows(event.key === "j" ? 1 : -1);
  }
}

/** @returns {void} */
function start() {
  numberLines();
  const menu = one("aside");
  const current = one(".kinds [aria-current]");
  if (menu && current && current.offsetTop > menu.clientHeight - current.offsetHeight) {
    menu.scrollTop = current.offsetTop - menu.clientHeight / 2;
  }
  const main = one("main[data-updates]");
  if (main) {
    void keepUpdated(main);
  }
}

document.addEventListener("DOMContentLoaded", start);
document.addEventListener("submit", onSubmit);
document.addEventListener("input", onInput);
document.addEventListener("click", onClick);
document.addEventListener("keydown", onKey);
addEventListener("beforeunload", (event) => {
  if (one("form[data-changed]")) {
    event.preventDefault();
  }
});
// This runs before the page is drawn, so that it never flashes in the other theme.
applyTheme();
