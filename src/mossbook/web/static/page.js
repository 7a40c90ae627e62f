// Keeps the person's place around a form. The pages work without this.
let isSending = false;

// The second click of a double click may land on the next page, where another button has moved under it.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form[method=post] button")) event.preventDefault();
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.getAttribute("method") !== "post") return;
  if (isSending) return event.preventDefault();
  isSending = true;
  setTimeout(() => (isSending = false), 3000); // the person may have stopped it
  // A page that answered a form becomes a plain one, or Back would ask to send that form again.
  const back = form.querySelector("[name=back]")?.value;
  if (back && !document.getElementById("search")) history.replaceState(null, "", back);
  sessionStorage.setItem("place", JSON.stringify([location.pathname, scrollY]));
});

addEventListener("pageshow", () => (isSending = false));

const [path, height] = JSON.parse(sessionStorage.getItem("place")) ?? [];
sessionStorage.removeItem("place");
if (path === location.pathname && document.querySelector(".said") && !location.hash) scrollTo(0, height);
