// Light and dark. A canvas cannot use the style sheet's variables, so it reads them here.
import { useEffect, useState } from "preact/hooks";

const system = matchMedia("(prefers-color-scheme: dark)");
const listeners = new Set<(dark: boolean) => void>();

function chosen(): string | null {
  try {
    return localStorage.getItem("gpuwhy-theme");
  } catch {
    return null; // a saved report may be refused storage
  }
}

let dark = false;

function apply(theme = chosen()): void {
  dark = theme ? theme === "dark" : system.matches;
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  for (const listener of listeners) listener(dark);
}
apply();
system.addEventListener("change", () => apply());

export function toggleTheme(): void {
  const theme = dark ? "light" : "dark";
  apply(theme);
  try {
    localStorage.setItem("gpuwhy-theme", theme);
  } catch {
    // It holds until the page is closed.
  }
}

export function useDark(): boolean {
  const [value, setValue] = useState(dark);
  useEffect(() => {
    listeners.add(setValue);
    return () => listeners.delete(setValue);
  }, []);
  return value;
}

export const colour = (name: string): string =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

export const SERIES = 8;
