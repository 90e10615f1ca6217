// The DVH's reading line, and the legend, whose switches also serve the slice viewer.

const chart = document.getElementById("dvh");
const plot = chart.querySelector("svg");
const cursor = document.getElementById("dvh-cursor");
const mostGy = Number(chart.dataset.mostGy);
const STEP_GY = 0.5;
const rows = [...document.querySelectorAll(".legend tbody tr")].map((row) => ({
  row,
  curve: JSON.parse(row.dataset.curve),
  box: row.querySelector("input"),
  drawings: () => document.querySelectorAll(`[data-structure="${CSS.escape(row.dataset.name)}"]`),
}));
const FIRST_READING_GY = 20;
let readingGy;

function volumeAt(curve, gy) {
  const next = curve.findIndex(([dose]) => dose >= gy);
  if (next <= 0) return next ? 0 : curve[0][1];
  const [[lowGy, above], [highGy, below]] = [curve[next - 1], curve[next]];
  return above + ((below - above) * (gy - lowGy)) / (highGy - lowGy);
}

function read(gy) {
  readingGy = Math.round(Math.min(Math.max(gy, 0), mostGy) / STEP_GY) * STEP_GY;
  for (const end of ["x1", "x2"]) cursor.setAttribute(end, `${(100 * readingGy) / mostGy}%`);
  document.getElementById("dvh-reading").textContent = `Gets ≥ ${readingGy} Gy`;
  for (const { row, curve } of rows) {
    row.lastElementChild.textContent = curve.length ? `${volumeAt(curve, readingGy).toFixed(1)}%` : "–";
  }
}

for (const name of ["pointermove", "pointerdown"]) {
  chart.addEventListener(name, ({ clientX }) => {
    const { left, width } = plot.getBoundingClientRect();
    read((mostGy * (clientX - left)) / width);
  });
}
chart.addEventListener("keydown", ({ key }) => {
  const steps = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (steps) read(readingGy + steps * STEP_GY);
});

for (const { row, box, drawings } of rows) {
  const mark = (name, isSo) => drawings().forEach((drawing) => drawing.classList.toggle(name, isSo));
  box.addEventListener("change", () => mark("off", !box.checked));
  row.addEventListener("pointerenter", () => mark("lit", true));
  row.addEventListener("pointerleave", () => mark("lit", false));
  mark("off", !box.checked);
}
read(FIRST_READING_GY);
