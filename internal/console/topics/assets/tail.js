// The live tail. Rows come as HTML that the page's own template has escaped.
"use strict";

(() => {
  const maxRows = 500;
  const retryMillis = 2000;
  const tail = document.getElementById("tail");
  if (!tail) return;
  const [toggle, state, trouble, rows] = ["toggle", "state", "trouble", "rows"].map((id) => document.getElementById("tail-" + id));
  let cursor = tail.dataset.cursor;
  let source, retry;
  let paused = false;

  function show(text, tone) {
    if (state.textContent !== text) state.textContent = text;
    state.className = "badge " + tone;
  }

  function warn(text) {
    if (trouble.textContent !== text) trouble.textContent = text;
    trouble.hidden = !text;
  }

  function receive(event) {
    const update = JSON.parse(event.data);
    cursor = update.cursor;
    show("Live", "ok");
    warn(update.trouble);
    if (update.rows || update.skipped) document.getElementById("tail-waiting")?.remove();
    if (update.skipped) {
      const gap = rows.insertRow(0);
      gap.className = "gap";
      const cell = gap.insertCell();
      cell.colSpan = 5;
      cell.textContent = `Skipped ${update.skipped.toLocaleString("en")} ${update.skipped === 1 ? "offset" : "offsets"} to keep up`;
    }
    rows.insertAdjacentHTML("afterbegin", update.rows);
    while (rows.rows.length > maxRows) rows.deleteRow(-1);
  }

  function disconnect() {
    source?.close();
    clearTimeout(retry);
  }

  // The browser's own reconnection would repeat the first cursor, and so the records since.
  function connect() {
    disconnect();
    const query = new URLSearchParams(location.search);
    query.set("after", cursor);
    source = new EventSource(tail.dataset.events + "?" + query);
    source.addEventListener("records", receive);
    source.addEventListener("failure", (event) => stop(event.data));
    source.addEventListener("error", () => {
      if (source.readyState === EventSource.CLOSED) return stop("The node refused the tail. Reload the page to see why, or resume later if too many tails are open.");
      disconnect();
      show("Reconnecting", "warn");
      retry = setTimeout(connect, retryMillis);
    });
  }

  function setPaused(now) {
    paused = now;
    toggle.textContent = paused ? "Resume" : "Pause";
    show(paused ? "Paused" : "Connecting", "");
    (paused ? disconnect : connect)();
  }

  function stop(why) {
    setPaused(true);
    show("Stopped", "bad");
    warn(why);
  }

  toggle.addEventListener("click", () => setPaused(!paused));
  // A tab that nobody sees should not hold one of the node's streams.
  document.addEventListener("visibilitychange", () => (document.hidden || paused ? disconnect : connect)());
  tail.hidden = false;
  if (!document.hidden) connect();
})();
