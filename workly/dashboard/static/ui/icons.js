// Line drawings on a 16 by 16 grid.
import { h } from "../core/dom.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 .01 0z";
const PATHS = {
  alert: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.01",
  check: "M3 8.5l3.25 3.25L13 4.5",
  chevron: "M6 3.5L10.5 8 6 12.5",
  clock: `${RING}M8 4.75V8l2.25 1.5`,
  close: "M4 4l8 8M12 4l-8 8",
  copy: "M6 6h7.5v7.5H6zM3.5 10h-1V2.5H10v1",
  dark: "M13.5 9.5a5.75 5.75 0 1 1-7-7 5 5 0 0 0 7 7z",
  down: "M8 3v10M4.5 9.5L8 13l3.5-3.5",
  edit: "M2.5 13.5l.75-3.25L11 2.5 13.5 5l-7.75 7.75zM9.5 4L12 6.5",
  info: `${RING}M8 7.5V11M8 5v.01`,
  leave: "M6.5 2.5H3v11h3.5M7 8h7M11.5 5.25L14 8l-2.5 2.75",
  light:
    "M8 5.25a2.75 2.75 0 1 0 .01 0zM8 1.5v1M8 13.5v1M1.5 8h1M13.5 8h1M3.4 3.4l.7.7M11.9 11.9l.7.7M3.4 12.6l.7-.7M11.9 4.1l.7-.7",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  play: "M4.5 3v10l8-5z",
  plus: "M8 3v10M3 8h10",
  replay: "M2.75 6.5A5.5 5.5 0 1 1 3 10.3M2.5 2.75V6.5h3.75",
  search: "M7 2.5a4.5 4.5 0 1 0 .01 0zM10.5 10.5l3 3",
  send: "M14 2L2 6.5l5 2.5 2.5 5zM14 2L7 9",
  settings: "M2.5 5h11M2.5 11h11M6 3v4M10 9v4",
  system: "M2 3h12v8H2zM5.5 13.5h5",
  terminal: "M3 4.5L6.5 8 3 11.5M8.5 12H13",
  trash: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.6 9h6.8l.6-9",
};

export function icon(name) {
  return h("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": true }, h("path", { d: PATHS[name] }));
}

export function logo() {
  return h("img.logo", { src: new URL("../logo.svg", import.meta.url).href, alt: "" });
}
