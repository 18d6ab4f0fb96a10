-- Have these leases last for one period from now, making any that is missing.
local function extend_leases(lease_ms, text)
  local lapses_at, scored = string.format("%.0f", now_ms + lease_ms), {}
  for lease in lines(text) do
    local size = #scored
    scored[size + 1], scored[size + 2] = lapses_at, lease
  end
  call_with(scored, "ZADD", leases)
end
