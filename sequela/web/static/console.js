// What every page needs: forms that post in place, parts that refresh themselves, and a place for each refusal.
//
//   form[data-send], [data-post=URL]   post, and then load the page afresh
//     data-ask=QUESTION                ask first
//     data-into=ID                     show the answer there instead
//   [data-live=URL][data-every-s]      refresh this part, narrowed by the form #filters

import { request } from "./request.js";

const byId = (id) => document.getElementById(id);
const filters = byId("filters");
let hasUnsavedInput = false;
let toastTimer;

async function post(element, url, body) {
  if (element.dataset.ask && !confirm(element.dataset.ask)) return;
  const place = element.querySelector(".problem") ?? byId("problem");
  place.hidden = true;
  element.inert = true; // not `disabled`, which Firefox keeps across a reload
  try {
    const response = await request(url, { method: "POST", body });
    if (element.dataset.into) show(byId(element.dataset.into), await response.text());
    else if (response.headers.has("X-Go-To")) return location.assign(response.headers.get("X-Go-To"));
    else return location.reload();
  } catch (error) {
    Object.assign(place, { textContent: error.message, hidden: false });
    if (element.matches("select")) for (const option of element.options) option.selected = option.defaultSelected;
    clearTimeout(toastTimer);
    toastTimer = setTimeout(() => (byId("problem").hidden = true), 8000);
  }
  element.inert = false;
}

function show(place, html) {
  const focused = place.contains(document.activeElement) && document.activeElement.id;
  place.innerHTML = html;
  if (focused) byId(focused)?.focus({ preventScroll: true });
  place.querySelector("input[readonly]")?.select();
}

const postOne = (control) =>
  post(control, control.dataset.post, new URLSearchParams(control.name ? [[control.name, control.value]] : []));

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!("send" in form.dataset)) return;
  event.preventDefault();
  const [url, file] = [form.getAttribute("action"), form.querySelector("input[type=file]")?.files[0]];
  if (file) post(form, `${url}?${new URLSearchParams({ name: file.name })}`, file);
  else post(form, url, new URLSearchParams(new FormData(form)));
});

document.addEventListener("change", ({ target }) => target.matches("select[data-post]") && postOne(target));

document.addEventListener("input", ({ target }) => {
  if (filters && target.form === filters) filters.elements.page.value = 1;
  else if (target.form) hasUnsavedInput = true;
});

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button?.dataset.post) postOne(button);
  if (!button?.dataset.set) return;
  // Tiles and page buttons each set one field of the search.
  filters.elements.page.value = 1;
  filters.elements[button.dataset.set].value = button.value;
  filters.requestSubmit();
  scrollTo(0, 0);
});

function keepFresh(part) {
  let digest = "none";
  let latest = 0;
  let timer;

  // A refresh that nobody asked for says so: it keeps no session alive, and is answered only if something changed.
  async function refresh(isAsked) {
    const turn = ++latest;
    try {
      if (document.hidden) return;
      const query = new URLSearchParams(filters ? new FormData(filters) : []);
      const response = await request(`${part.dataset.live}?${query}`, { headers: isAsked ? {} : { "X-Refresh": digest } });
      const html = await response.text();
      byId("offline").hidden = true;
      if (turn !== latest || response.status === 204) return;
      digest = response.headers.get("X-Digest");
      show(part, html);
      followPlan(part);
    } catch (error) {
      if (error.status === 404) location.reload();
      else if (error.status !== 400) byId("offline").hidden = false; // 400 is a half-typed date
    } finally {
      if (turn === latest) schedule(1000 * part.dataset.everyS, false);
    }
  }

  function schedule(ms, isAsked) {
    clearTimeout(timer);
    latest++;
    timer = setTimeout(refresh, ms, isAsked);
  }

  filters?.addEventListener("input", () => schedule(200, true));
  filters?.addEventListener("submit", (event) => (event.preventDefault(), schedule(0, true)));
  document.addEventListener("visibilitychange", () => schedule(0, false));
  schedule(1000 * part.dataset.everyS, false);
}

// A plan's page follows the plan, unless that would throw away what someone is typing.
function followPlan({ dataset: { loadedStamp }, firstElementChild }) {
  if (!loadedStamp || loadedStamp === firstElementChild.dataset.stamp) return;
  if (hasUnsavedInput) byId("moved-on").hidden = false;
  else location.reload();
}

document.querySelectorAll("[data-live]").forEach(keepFresh);
