// Cells open and close without this script. It adds Escape, and moves the focus into a cell's panel and back.
const open = () => document.querySelector("aside:target");
const close = panel => {
  const [x, y] = [scrollX, scrollY];
  location.hash = "cell-" + panel.id;
  scrollTo(x, y);
  document.getElementById("cell-" + panel.id).focus();
};
addEventListener("hashchange", () => open()?.querySelector(".close").focus());
addEventListener("keydown", event => {
  if (event.key === "Escape" && open()) close(open());
});
addEventListener("click", event => {
  if (!event.target.matches(".close")) return;
  event.preventDefault();
  close(open());
});
