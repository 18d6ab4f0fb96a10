"""workly.yaml: `syntax` parses it, `values` reads its scalars, `loading` checks it, `planning` applies it."""
