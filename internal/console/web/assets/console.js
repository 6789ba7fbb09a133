// Conveniences only: every page works without them.
"use strict";

document.addEventListener("keydown", (event) => {
  const filter = document.querySelector('input[type="search"]');
  const typing = event.target.closest("input, textarea, select");
  if (event.key === "/" && filter && !typing && !event.ctrlKey && !event.metaKey && !event.altKey) {
    event.preventDefault();
    filter.focus();
    filter.select();
  }
});

for (const button of document.querySelectorAll("[data-back]")) {
  button.hidden = history.length < 2;
  button.addEventListener("click", () => history.back());
}
