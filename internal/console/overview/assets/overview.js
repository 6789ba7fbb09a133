// Fetches the page again while it is visible, and swaps in the parts that have changed.
"use strict";

(() => {
  const toggle = document.getElementById("refresh-toggle");
  const state = document.getElementById("refresh-state");
  let paused = false;
  let timer;

  function schedule(millis = Number(document.getElementById("health").dataset.refreshMs)) {
    clearTimeout(timer);
    if (!paused && !document.hidden) timer = setTimeout(refresh, millis);
  }

  function swap(old, fresh) {
    if (old.isEqualNode(fresh)) return;
    const focused = old.contains(document.activeElement) && document.activeElement.getAttribute("href");
    old.replaceWith(fresh);
    [...fresh.querySelectorAll("a")].find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
  }

  async function refresh() {
    let trouble = "Out of date: the node does not answer";
    try {
      const response = await fetch("/");
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      const parts = page.querySelectorAll("[data-live]");
      for (const fresh of parts) swap(document.getElementById(fresh.id), fresh);
      trouble = parts.length ? "" : "Out of date: reload the page to see why";
    } catch {
      // The figures stay, marked as old.
    }
    state.textContent = trouble;
    state.hidden = !trouble;
    schedule();
  }

  toggle.addEventListener("click", () => {
    paused = !paused;
    toggle.textContent = paused ? "Resume updates" : "Pause updates";
    schedule(0);
  });
  document.addEventListener("visibilitychange", () => schedule(0));
  toggle.hidden = false;
  schedule();
})();
