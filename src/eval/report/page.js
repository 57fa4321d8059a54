const form = document.querySelector("form");
const rows = [...document.querySelectorAll(".cases tbody tr")];
let texts;
form.hidden = false;
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", () => {
  const wanted = form.elements.search.value.trim().toLowerCase();
  const show = form.querySelector(":checked").value;
  texts ??= rows.map((row) => row.textContent.toLowerCase());
  for (const [at, row] of rows.entries()) {
    row.hidden = !row.dataset.tags.includes(show) || !texts[at].includes(wanted);
  }
  document.getElementById("none").hidden = rows.some((row) => !row.hidden);
});
