// The header's controls, and the keys that work everywhere.

import { $ } from "../core/dom.js";
import { go, route } from "../core/route.js";

/** It grows each time that the same ID is searched for again. */
export let searches = 0;

export function setUpTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const apply = () => {
    const theme = localStorage.getItem("theme") ?? (system.matches ? "dark" : "light");
    document.documentElement.dataset.theme = theme;
    $("theme").textContent = theme === "dark" ? "Light" : "Dark";
    document.dispatchEvent(new Event("theme"));
  };
  system.addEventListener("change", apply);
  $("theme").addEventListener("click", () => {
    localStorage.setItem("theme", $("theme").textContent.toLowerCase());
    apply();
  });
  apply();
}

export function setUpSearch() {
  $("search").addEventListener("submit", (event) => {
    event.preventDefault();
    const why = $("search-id").value.trim();
    if (why !== route().why) return go({ why });
    searches += 1;
    dispatchEvent(new Event("searchagain"));
  });
  document.addEventListener("keydown", (event) => {
    // In a field with text, Escape clears that first.
    const isTyping = event.target.matches("input[type=search], input[type=text], textarea, select") || event.target.isContentEditable;
    if (isTyping && (event.key !== "Escape" || event.target.value)) return;
    if (event.key === "Escape") go({ node: "" });
    if (event.key === "/") {
      event.preventDefault();
      $("search-id").focus();
      $("search-id").select();
    }
  });
}
