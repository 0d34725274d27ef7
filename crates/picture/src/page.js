"use strict";
const filter = document.getElementById("filter");
const detail = document.getElementById("detail");

// An entry that matches keeps all its tiles. Any other keeps those that match, if it has any.
function applyFilter() {
  const wanted = filter.value.trim().toLowerCase();
  const matches = (text) => text.toLowerCase().includes(wanted);
  for (const entry of document.querySelectorAll(".entry")) {
    const isMatch = matches(entry.textContent) || matches(entry.firstElementChild.title);
    let hasTile = false;
    for (const tile of entry.querySelectorAll(".node")) {
      tile.hidden = !isMatch && !matches(tile.title);
      hasTile ||= !tile.hidden;
    }
    entry.hidden = !isMatch && !hasTile;
  }
  for (const rest of document.querySelectorAll(".rest")) {
    rest.open = wanted !== "";
  }
}

// A tooltip cannot be copied, and a touch screen has none.
function select(event) {
  if (detail.contains(event.target)) {
    return;
  }
  const tile = event.target.closest(".tiles .node");
  document.querySelector(".selected")?.classList.remove("selected");
  tile?.classList.add("selected");
  detail.textContent = tile?.title ?? "";
  detail.hidden = !tile;
}

filter.hidden = false;
filter.addEventListener("input", applyFilter);
document.addEventListener("click", select);
