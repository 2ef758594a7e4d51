// The page is whole without this script. It finds an item by its key, and unfolds what a link or a printer needs.
const unfold = element => {
  for (let e = element; e; e = e.parentElement) if (e.tagName === "DETAILS") e.open = true;
};
const follow = () => {
  const target = document.getElementById(location.hash.slice(1));
  if (target) { unfold(target); target.scrollIntoView(); }
};
addEventListener("hashchange", follow);
follow();

let folded = [];
addEventListener("beforeprint", () => {
  if (CSS.supports("selector(::details-content)")) return;
  folded = [...document.querySelectorAll("details:not([open])")];
  folded.forEach(d => d.open = true);
});
addEventListener("afterprint", () => folded.forEach(d => d.open = false));

const box = document.getElementById("find"), input = box.querySelector("input"), matches = box.querySelector("output");
const mostMatches = 20;
let keys;
box.hidden = false;
input.addEventListener("input", () => {
  keys ??= [...document.querySelectorAll(".item > summary > b, .brief > b, .index a, td.key")].map(e => [e.textContent.toLowerCase(), e]);
  const wanted = input.value.trim().toLowerCase();
  const found = wanted ? keys.filter(([key]) => key.includes(wanted)).sort((a, b) => a[0].length - b[0].length) : [];
  matches.replaceChildren(...found.slice(0, mostMatches).map(([, e]) => {
    const link = document.createElement("a");
    link.textContent = e.textContent;
    link.href = e.href ?? "#" + e.closest("[id]").id;
    if (!e.href) link.onclick = event => {
      event.preventDefault();
      unfold(e);
      e.scrollIntoView();
      e.closest("summary")?.focus();
    };
    return link;
  }));
  if (wanted && !found.length) matches.append("No item has that in its key.");
  if (found.length > mostMatches) matches.append(`and ${found.length - mostMatches} more`);
});
box.addEventListener("submit", event => {
  event.preventDefault();
  matches.querySelector("a")?.click();
});
