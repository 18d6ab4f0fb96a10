// Lets any module ask for the page to be drawn again, at most once a frame.
let draw;
let requested = false;

export function onRedraw(callback) {
  draw = callback;
}

export function redraw() {
  if (requested) return;
  requested = true;
  requestAnimationFrame(() => {
    requested = false;
    draw();
  });
}
