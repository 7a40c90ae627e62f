// Search as you type. The page works without this, through the form's own button.
const form = document.getElementById("search");
const box = form.elements.q;
let waiting, asking;

// Not `autofocus`, which would scroll a person who comes Back from a hit to the top.
if (performance.getEntriesByType("navigation")[0]?.type !== "back_forward" && !box.value) {
  box.focus({ preventScroll: true });
}

async function refresh() {
  const given = [...new FormData(form)].filter(([, value]) => value);
  const address = given.length ? `/search?${new URLSearchParams(given)}` : "/search";
  asking?.abort();
  asking = new AbortController();
  try {
    const response = await fetch(address, { signal: asking.signal });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const results = page.getElementById("results");
    if (!results) return location.assign(address); // signed out, or refused: show why
    for (const part of ["#results", "#chosen", ".spaces"]) {
      document.querySelector(part).replaceWith(page.querySelector(part));
    }
    document.getElementById("announced").textContent = results.querySelector("[data-announce]").textContent;
    history.replaceState(null, "", address);
  } catch (error) {
    if (error.name !== "AbortError") unreachable();
  }
}

function unreachable() {
  const note = Object.assign(document.createElement("p"), { className: "note rust" });
  note.textContent = "Mossbook is not answering. Start it again with `mossbook web`.";
  document.getElementById("results").replaceChildren(note);
}

form.addEventListener("input", () => {
  clearTimeout(waiting);
  waiting = setTimeout(refresh, 140);
});

document.addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey || event.isComposing) return;
  const stops = [box, ...document.querySelectorAll(".hits .excerpt")];
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const slash = event.key === "/" && !event.target.matches("input, select");
  const next = slash ? box : stops.includes(event.target) && stops[stops.indexOf(event.target) + step];
  if (next) {
    event.preventDefault();
    next.focus();
  }
});
