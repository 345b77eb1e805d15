// What the server's HTML cannot do alone. A screen asks for it with attributes:
//
// form[method=post]  is sent in the background; an error appears in the form, which keeps its input
//   data-draft=KEY     keeps what is typed and chosen, files too; data-clear fields empty once sent
//   data-forget        drops the whole draft once sent
//   data-confirm=TEXT  asks first
//   data-scroll-end=S  scrolls S to its end once sent
// [data-region][id]  is redrawn after a form, or as work goes on; a data-final[id] child never changes
// [data-poll=URL]    shows running work, until the server has no more to say
// [data-stale]       says that work ended while the screen was written, so it is drawn again
// a[data-panel]      opens beside the screen, as do sources and documents; data-stay opens in place
// [data-key=K]       is clicked by that key; in a textarea[data-enter], Enter sends
// [data-add-row]     copies the last child of the form's [data-rows]; data-remove-row removes one
// [data-fill=NAME]   puts its text into that field; a[data-return=chat] goes back to the last thread
// [data-unchoose]    empties its form's choice of files
"use strict";

const POLL_MS = 600;
const REDRAW_MS = 4000;
const panel = document.getElementById("panel");
const panelBody = panel.querySelector(".panel-body");
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const keyOf = (name) => `${document.body.dataset.site} ${name}`;
const failure = (error) => (error instanceof TypeError ? document.body.dataset.offline : error.message);

// Drawing

async function load(address) {
  const response = await fetch(address);
  const text = await response.text();
  if (!response.headers.get("content-type").includes("html")) throw new Error(text);
  return new DOMParser().parseFromString(text, "text/html");
}

function stamp(region) {
  for (const child of region.children) child.version = child.matches("[data-final]") ? child.id : child.outerHTML;
  return region;
}

let redraws = 0;
async function redraw() {
  const turn = ++redraws;
  const fresh = await load(location.href);
  if (turn !== redraws) return;
  if (fresh.querySelector("[data-stale]")) return redraw();
  const problem = !fresh.querySelector("[data-region]") && fresh.querySelector("main [role=alert]");
  if (problem) throw new Error(problem.textContent);
  for (const region of all("main [data-region]")) {
    if (!fresh.getElementById(region.id)) continue;
    // A child that has not changed stays, with whatever is open, typed or being clicked in it.
    const drawn = new Map([...region.children].map((child) => [child.version, child]));
    const children = [...stamp(fresh.getElementById(region.id)).childNodes].map((child) => {
      const kept = child.version && drawn.get(child.version);
      return kept && drawn.delete(child.version) ? kept : child;
    });
    const focused = region.contains(document.activeElement) ? document.activeElement : null;
    for (const old of [...region.childNodes]) if (!children.includes(old)) old.remove();
    children.forEach((child, at) => {
      if (region.childNodes[at] !== child) region.insertBefore(child, region.childNodes[at] ?? null);
    });
    prepare(region);
    if (focused && !focused.isConnected) refocus(region, focused);
  }
}

function refocus(region, old) {
  const isSame = (each) => (old.id ? each.id === old.id : old.name && each.name === old.name);
  const twin = all(old.tagName, region).find(isSame);
  if (!twin || twin.type === "submit") return;
  twin.focus({ preventScroll: true });
  if (old.selectionStart != null) twin.setSelectionRange(old.selectionStart, old.selectionEnd);
}

async function openPanel(address) {
  const fresh = await load(address);
  panel.dataset.address = address;
  panelBody.replaceChildren(...fresh.querySelector("main").childNodes);
  if (!panel.open) panel.showModal();
  panelBody.scrollTop = 0;
  prepare(panelBody);
  await showHighlight(panelBody);
}

async function showHighlight(root) {
  await Promise.allSettled(all(".sheet img", root).map((image) => image.decode()));
  const mark = root.querySelector(".sheet mark");
  if (!mark) return;
  const sheet = mark.closest(".sheet");
  const [inner, outer] = [mark.getBoundingClientRect(), sheet.getBoundingClientRect()];
  sheet.scrollBy(inner.left - outer.left - 40, inner.top - outer.top - outer.height / 3);
}

function showError(place, text) {
  const message = document.getElementById("error").content.firstElementChild.cloneNode(true);
  message.firstElementChild.textContent = text;
  all(":scope > .message.error[data-own]", place).forEach((old) => old.remove());
  message.dataset.own = "";
  place.append(message);
  message.scrollIntoView({ block: "nearest" });
}

function stay(address, from) {
  if (panel.contains(from)) return openPanel(address);
  if (!from.closest("[data-region]")) return location.assign(address);
  history.replaceState(null, "", address);
  return redraw();
}

// Work

let lastRedraw = Date.now();
async function poll() {
  for (const place of document.hidden ? [] : all("[data-poll]")) {
    try {
      const response = await fetch(place.dataset.poll);
      if (response.status !== 200) {
        await redraw();
        break;
      }
      place.innerHTML = await response.text();
      const step = place.firstElementChild.dataset.step;
      place.step ??= step;
      // A redraw would close an open menu under the pointer.
      const isDue = Date.now() - lastRedraw > REDRAW_MS && !document.querySelector(".menu[open]");
      if (step !== place.step && isDue) {
        [place.step, lastRedraw] = [step, Date.now()];
        await redraw();
      }
    } catch (error) {
      place.textContent = failure(error);
    }
  }
  setTimeout(poll, POLL_MS);
}

// Drafts. Texts are in localStorage, which is written at once; files need IndexedDB.

const fileStore = new Promise((resolve) => {
  const opening = indexedDB.open("drafts");
  opening.onupgradeneeded = () => opening.result.createObjectStore("files");
  opening.onsuccess = () => resolve(opening.result);
});
const openFiles = async () => (await fileStore).transaction("files", "readwrite").objectStore("files");
const fileKey = (field) => keyOf(`${field.form.dataset.draft} ${field.name}`);
const isChoice = (field) => ["checkbox", "radio"].includes(field.type);
const listFields = (form) =>
  [...form.elements].filter((each) => each.name && !["hidden", "submit", "file"].includes(each.type));

function saveDraft(form) {
  const values = {};
  for (const field of listFields(form)) {
    values[field.name] ??= [];
    if (!isChoice(field) || field.checked) values[field.name].push(field.value);
  }
  localStorage.setItem(keyOf(form.dataset.draft), JSON.stringify(values));
}

async function saveFiles(field) {
  const [key, files] = [fileKey(field), [...field.files]];
  const store = await openFiles();
  files.length ? store.put(files, key) : store.delete(key);
}

function setFiles(field, files) {
  const transfer = new DataTransfer();
  files.forEach((file) => transfer.items.add(file));
  field.files = transfer.files;
}

function restoreDraft(form) {
  const values = JSON.parse(localStorage.getItem(keyOf(form.dataset.draft))) ?? {};
  const rows = form.querySelector("[data-rows]");
  const wanted = values[rows?.querySelector("[name]").name]?.length;
  while (wanted && rows.children.length < wanted) addRow(form);
  while (wanted && rows.children.length > wanted) rows.lastElementChild.remove();
  for (const field of listFields(form).filter((each) => values[each.name])) {
    if (isChoice(field)) field.checked = values[field.name].includes(field.value);
    else if (values[field.name].length) field.value = values[field.name].shift();
    if (field.selectedIndex < 0) field.selectedIndex = 0;
  }
  for (const field of all("input[type=file]", form)) {
    openFiles().then((store) => {
      store.get(fileKey(field)).onsuccess = ({ target }) => {
        if (target.result && !field.files.length) setFiles(field, target.result);
      };
    });
  }
}

function addRow(form) {
  const rows = form.querySelector("[data-rows]");
  const row = rows.appendChild(rows.lastElementChild.cloneNode(true));
  all("input, textarea", row).forEach((field) => (field.value = ""));
  all("select", row).forEach((field) => (field.selectedIndex = 0));
  return row;
}

function prepare(root) {
  for (const form of all("form[data-draft]", root).filter((each) => !each.isRestored)) {
    form.isRestored = true;
    restoreDraft(form);
  }
}

// Sending

async function send(form, submitter) {
  const sent = all("[data-clear]", form).map((field) => [field, field.value]);
  const address = submitter?.getAttribute("formaction") ?? form.getAttribute("action");
  const response = await fetch(address, { method: "POST", body: new FormData(form, submitter) });
  if (!response.ok) throw new Error(await response.text());
  const { go, reload } = await response.json();
  all(".message.error[data-own]", form).forEach((old) => old.remove());
  // What was typed while the form was on its way stays.
  for (const [field, value] of sent) if (field.value === value) field.value = "";
  if (form.dataset.draft) {
    form.matches("[data-forget]") ? localStorage.removeItem(keyOf(form.dataset.draft)) : saveDraft(form);
    await Promise.all(all("input[type=file][data-clear]", form).map(saveFiles));
  }
  if (reload) location.reload();
  else if (go && panel.contains(form) && form.matches("[data-stay]")) await Promise.all([openPanel(go), redraw()]);
  else if (go) location.assign(go);
  else await Promise.all([redraw(), panel.contains(form) && openPanel(panel.dataset.address)]);
  if (form.dataset.scrollEnd) document.querySelector(form.dataset.scrollEnd).scrollTop = 0;
  return reload || (go && !form.matches("[data-stay]"));
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  const method = form.getAttribute("method");
  if (!method && form.matches("[data-stay]")) {
    event.preventDefault();
    stay(`${form.getAttribute("action")}?${new URLSearchParams(new FormData(form))}`, form);
  }
  if (method !== "post") return;
  event.preventDefault();
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  form.ariaBusy = "true";
  try {
    if (await send(form, event.submitter)) return; // It stays busy while the browser leaves.
  } catch (error) {
    showError(form.isConnected ? form : document.querySelector("main"), failure(error));
  }
  form.ariaBusy = null;
});

// Pointer and keys

document.addEventListener("click", (event) => {
  const find = (selector) => event.target.closest(selector);
  all(".menu[open]").forEach((menu) => (menu.open = menu.contains(event.target) && !find("a")));
  // The second click of a double click would land on whatever the first has brought.
  if (event.detail > 1 && find("form[method=post] button:not([type])")) return event.preventDefault();
  if (event.target === panel) panel.close();
  find("[data-dismiss]")?.parentElement.remove();
  if (find("[data-unchoose]")) {
    const field = find("form").querySelector("input[type=file]");
    setFiles(field, []);
    saveFiles(field);
  }
  if (find("[data-fill]")) {
    const field = document.querySelector(`textarea[name=${find("[data-fill]").dataset.fill}]`);
    field.value = event.target.textContent;
    field.form.requestSubmit();
  }
  if (find("[data-add-row], [data-remove-row]")) {
    const [form, row] = [find("form"), find("[data-rows] > *")];
    if (!row || row.parentElement.children.length === 1) addRow(form).querySelector("[name]").focus();
    row?.remove();
    saveDraft(form);
  }
  const link = find("a[href]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const isPanel = link.matches("[data-panel], [href^='/answer/source?'], [href^='/document?']");
  if (new URL(link.href).searchParams.has("download") || !(isPanel || link.matches("[data-stay]"))) return;
  event.preventDefault();
  const opening = link.matches("[data-stay]") ? stay(link.href, link) : openPanel(link.href);
  opening?.catch((error) => showError(link.parentElement, failure(error)));
});

document.addEventListener("keydown", (event) => {
  if (event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Enter" && !event.shiftKey && event.target.matches("[data-enter]")) {
    event.preventDefault();
    event.target.form.requestSubmit();
  }
  const typed = "textarea, select, input:not([type=checkbox], [type=radio])";
  if (event.repeat || event.target.matches(typed)) return;
  const keys = all("[data-key]", panel.open ? panel : document.querySelector("main"));
  const target = keys.find((each) => each.dataset.key === event.key.toLowerCase());
  if (target) event.preventDefault();
  target?.click();
});

document.addEventListener("input", ({ target }) => {
  if (target.matches(".zoom")) showHighlight(target.closest(".document"));
  if (target.form?.dataset.draft) target.type === "file" ? saveFiles(target) : saveDraft(target.form);
});

document.addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
document.addEventListener("drop", (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  const field = (event.target.closest("form") ?? document).querySelector("input[type=file]");
  if (!field) return;
  setFiles(field, field.multiple ? [...field.files, ...event.dataTransfer.files] : [event.dataTransfer.files[0]]);
  field.dispatchEvent(new Event("input", { bubbles: true }));
});

// Start

const here = new URL(location.href);
here.searchParams.delete("token");
history.replaceState(null, "", here);
const chatLink = document.querySelector("[data-return=chat]");
if (chatLink.ariaCurrent) sessionStorage.setItem(keyOf("chat"), here.href);
chatLink.href = sessionStorage.getItem(keyOf("chat")) ?? chatLink.href;
addEventListener("pageshow", (event) => event.persisted && location.reload());
all("[data-region]").forEach(stamp);
prepare(document);
showHighlight(document);
if (document.querySelector("[data-stale]")) redraw();
poll();
