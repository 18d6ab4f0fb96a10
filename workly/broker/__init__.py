"""All of Redis: connecting, the scripts in `lua/`, and a typed call for each."""
