// Light, dark, or as the system has it. Cards inherit the choice through app.css.
export const THEMES = ["system", "light", "dark"];
export const theme = () => localStorage.getItem("theme") ?? "system";

export function setTheme(name = theme()) {
  localStorage.setItem("theme", name);
  document.documentElement.dataset.theme = name;
}
