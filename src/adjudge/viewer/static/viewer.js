// A key presses the control that names it in `data-key`.
addEventListener("keydown", (event) => {
  const typing = event.target.matches("input:not([type=checkbox])");
  if (typing || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const control = document.querySelector(`[data-key="${CSS.escape(event.key.toLowerCase())}"]`);
  if (!control) return;
  event.preventDefault();
  control.focus();
  control.click();
});

// In a filter, arrow keys move between the choices, Enter takes one and Escape closes its menu.
addEventListener("keydown", (event) => {
  const menu = event.target.closest(".menu");
  const links = [...((menu ?? event.target.closest(".choices"))?.querySelectorAll("a") ?? [])];
  const step = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 }[event.key];
  if (menu && event.key === "Escape") {
    menu.open = false;
    menu.querySelector("summary").focus();
  } else if (step && links.length && !event.altKey && !event.metaKey) {
    event.preventDefault();
    if (menu) menu.open = true;
    links.at((links.indexOf(event.target) + step) % links.length).focus();
  }
});

addEventListener("click", (event) => {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(event.target);
  // The second click of a double click may land on the next case, which nobody has read.
  if (event.detail > 1 && event.target.closest("form[method=post] button")) event.preventDefault();
});

// A second press while the next page loads would answer for a case that is already marked.
addEventListener("submit", (event) => {
  if (document.body.ariaBusy && event.target.method === "post") event.preventDefault();
  document.body.ariaBusy = "true";
});

addEventListener("pageshow", () => {
  document.body.ariaBusy = null;
  for (const form of document.forms) form.reset(); // Back must not restore what was typed later.
  keepTicks(document.querySelector("#ticks:has(output)"));
});

// Ticked runs are remembered from page to page, until they are compared.
function keepTicks(form) {
  if (!form) return;
  const ticked = new Set(JSON.parse(sessionStorage.ticked ?? "[]"));
  const untick = form.querySelector("button[type=button]");
  const show = () => {
    sessionStorage.ticked = JSON.stringify([...ticked]);
    for (const box of form.querySelectorAll("[type=checkbox]")) box.checked = ticked.has(box.value);
    form.querySelector("output").textContent = ticked.size ? `${ticked.size} ticked` : "";
    untick.hidden = !ticked.size;
  };
  form.onchange = ({ target }) => show(ticked[target.checked ? "add" : "delete"](target.value));
  untick.onclick = () => show(ticked.clear());
  form.onformdata = ({ formData }) => {
    formData.delete("run");
    for (const id of ticked) formData.append("run", id);
    if (ticked.size > 1) sessionStorage.removeItem("ticked");
  };
  show();
}
