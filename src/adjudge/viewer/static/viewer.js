// A key presses the control that names it in `data-key`.
addEventListener("keydown", (event) => {
  const typing = event.target.matches("input:not([type=checkbox]), select");
  if (typing || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const control = document.querySelector(`[data-key="${CSS.escape(event.key.toLowerCase())}"]`);
  if (!control) return;
  event.preventDefault();
  control.focus();
  control.click();
});

addEventListener("change", (event) => {
  if (event.target.matches("select")) event.target.form.requestSubmit();
});

// A second press while the next page loads would answer for a case that is already marked.
addEventListener("submit", (event) => {
  if (document.body.ariaBusy && event.target.method === "post") event.preventDefault();
  document.body.ariaBusy = "true";
});

// The second click of a double click may land on the next case, which nobody has read.
addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form[method=post] button")) event.preventDefault();
});

addEventListener("pageshow", () => (document.body.ariaBusy = null));
