// Sends the chosen or dropped files to the API, a few at a time, and tallies what became of them.

import { request } from "./request.js";

const drop = document.getElementById("drop");
const outcome = document.getElementById("outcome");
const [title, bar, refusals] = ["h2", "progress", "ul"].map((tag) => outcome.querySelector(tag));
const AT_ONCE = 3;
const MOST_REFUSALS_SHOWN = 50;
let isBusy = false;

const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

async function sendOne(file) {
  const name = file.webkitRelativePath || file.name;
  try {
    if (file.size > drop.dataset.mostMb * 2 ** 20) throw new Error(`It is over the limit of ${drop.dataset.mostMb} MB.`);
    const response = await request(`/api/uploads?${new URLSearchParams({ name })}`, { method: "POST", body: file });
    return await response.json();
  } catch (error) {
    return { stored: 0, skipped: 0, refused: [{ file: name, reason: error.message }], patient_ids: [] };
  }
}

async function send(files) {
  if (isBusy || !files.length) return;
  const [total, patients] = [{ stored: 0, skipped: 0, refused: 0 }, new Set()];
  const tally = document.getElementById("tally");
  outcome.hidden = false;
  refusals.replaceChildren();
  tally.textContent = "";
  bar.hidden = files.length > drop.dataset.mostFiles;
  if (bar.hidden) return (title.textContent = `${counted(files.length, "file")} are too many. Upload them in parts`);

  isBusy = true;
  title.textContent = `Uploading ${counted(files.length, "file")}…`;
  bar.max = files.length;
  bar.removeAttribute("value");
  const waiting = files.values();
  async function sendRest() {
    for (const file of waiting) {
      const { stored, skipped, refused, patient_ids } = await sendOne(file);
      total.stored += stored;
      total.skipped += skipped;
      patient_ids.forEach((id) => patients.add(id));
      for (const { file: name, reason } of refused) {
        if (++total.refused > MOST_REFUSALS_SHOWN) continue;
        refusals.append(Object.assign(document.createElement("li"), { textContent: `${name}: ${reason}` }));
      }
      bar.value += 1;
      tally.textContent = `${total.stored} stored, ${total.skipped} skipped, ${total.refused} refused.`;
    }
  }
  await Promise.all(Array.from({ length: AT_ONCE }, sendRest));
  title.textContent = total.stored
    ? `Stored ${counted(total.stored, "object")} of ${counted(patients.size, "patient")}`
    : "No CT, structure set, plan or dose was stored";
  bar.hidden = true;
  isBusy = false;
}

async function filesBelow(entry) {
  if (entry.isFile) return [await new Promise((...settle) => entry.file(...settle))];
  const [reader, entries] = [entry.createReader(), []];
  // A folder is read in batches, until one is empty.
  for (let batch; (batch = await new Promise((...settle) => reader.readEntries(...settle))).length; ) {
    entries.push(...batch);
  }
  return (await Promise.all(entries.map(filesBelow))).flat();
}

drop.addEventListener("change", ({ target }) => {
  send([...target.files]);
  target.value = "";
});
for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    event.preventDefault();
    drop.classList.toggle("over", name === "dragover");
  });
}
document.addEventListener("drop", async ({ dataTransfer }) => {
  const entries = [...dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  send((await Promise.all(entries.map(filesBelow))).flat());
});
addEventListener("beforeunload", (event) => isBusy && event.preventDefault());
