// The slice viewer. It shows the report's own slice at once, and scrolls when the node has read the CT.

import { request } from "./request.js";

const viewer = document.getElementById("viewer");
const screen = viewer.querySelector(".screen svg");
const slider = viewer.querySelector("input");
const note = document.getElementById("viewer-note");
const legend = new Map([...document.querySelectorAll(".legend tbody tr")].map((row) => [row.dataset.name, row]));
const WHEEL_PIXELS = 40;
let view; // only grows, so that the patient holds still from slice to slice
let shown;
let isLoading = false;
let wheeled = 0;

const get = async (path) => (await request(viewer.dataset.source + path)).json();

function wanted() {
  const options = new URLSearchParams([...viewer.querySelectorAll("select")].map(({ name, value }) => [name, value]));
  return `${slider.disabled ? "/picture" : `/slices/${slider.value}`}?${options}`;
}

function svg(name, attributes) {
  const element = document.createElementNS(screen.namespaceURI, name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  return element;
}

async function draw({ box, images, outlines, legend: wash, z_mm }) {
  const layers = images.map((image) => svg("image", { ...image, preserveAspectRatio: "none" }));
  await Promise.all(images.map(({ href }) => Object.assign(new Image(), { src: href }).decode())); // or it flickers
  const contours = svg("g", { class: "outlines" });
  for (const [name, d] of Object.entries(outlines)) {
    const row = legend.get(name);
    if (!row) continue;
    const state = row.querySelector("input").checked ? "" : "off";
    contours.append(svg("path", { d, stroke: row.dataset.colour, class: state, "data-structure": name }));
  }
  const edges = [-box.x, -box.y, box.x + box.width, box.y + box.height];
  view = edges.map((edge, side) => Math.max(edge, view?.[side] ?? edge));
  screen.setAttribute("viewBox", `${-view[0]} ${-view[1]} ${view[0] + view[2]} ${view[1] + view[3]}`);
  screen.replaceChildren(...layers, contours);
  document.getElementById("level").textContent = `z = ${z_mm.toFixed(1).replace("-", "−")} mm`;
  const bands = (wash ? [...wash.bands, [wash.unit, "transparent"]] : []).map(([label, colour]) => {
    const band = Object.assign(document.createElement("span"), { textContent: label });
    band.style.borderColor = colour;
    return band;
  });
  document.getElementById("wash").replaceChildren(...bands);
  return z_mm;
}

// One request at a time, always for the latest position, so a fast scroll never queues up.
async function follow() {
  if (isLoading) return;
  isLoading = true;
  try {
    let z_mm;
    while (shown !== wanted()) z_mm = await draw(await get((shown = wanted())));
    return z_mm;
  } catch (error) {
    note.textContent = error.message;
  } finally {
    isLoading = false;
  }
}

viewer.addEventListener("input", follow);
screen.addEventListener("wheel", (event) => {
  if (slider.disabled) return;
  event.preventDefault();
  wheeled += event.deltaMode ? Math.sign(event.deltaY) * WHEEL_PIXELS : event.deltaY;
  if (Math.abs(wheeled) < WHEEL_PIXELS) return;
  slider.valueAsNumber -= Math.sign(wheeled);
  wheeled = 0;
  follow();
});

const start_mm = await follow();
try {
  const distances = (await get("/slices")).map((z_mm) => Math.abs(z_mm - start_mm));
  slider.max = distances.length - 1;
  slider.value = distances.indexOf(Math.min(...distances));
  for (const control of viewer.querySelectorAll(":disabled")) control.disabled = false;
  note.textContent = `Scroll or drag through ${distances.length} slices.`;
} catch (error) {
  note.textContent = `Only the report's slice can be shown. ${error.message}`;
}
