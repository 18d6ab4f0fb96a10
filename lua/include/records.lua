-- A queue's settings and a gate are records: some fixed words, and then any number of `name=value` words.
-- Servers of different versions share them, so a reader ignores the names that it does not know.

local function read_settings(record)
  local version, concurrency, rate, lane_concurrency, lane_rate = string.match(record, "(%S+) (%S+) (%S+) (%S+) (%S+)")
  return {
    version = tonumber(version),
    concurrency = tonumber(concurrency),
    rate = tonumber(rate),
    lane_concurrency = tonumber(lane_concurrency),
    lane_rate = tonumber(lane_rate),
  }
end

local function read_gate(record)
  local opens_at, concurrency, rate = string.match(record, "(%S+) (%S+) (%S+)")
  local detached, limit = string.match(record, " detached=(%S+) limit=(%S+)")
  return {
    opens_at = tonumber(opens_at),
    concurrency = tonumber(concurrency),
    rate = tonumber(rate),
    detached = tonumber(detached or "0"),
    limit = limit and tonumber(limit),
  }
end

-- Reply: the record, with those named words of `other` that it does not have itself.
local function with_names_of(other, record)
  for word, name in string.gmatch(other or "", "( ([%w_]+)=%S*)") do
    if not string.find(record, " " .. name .. "=", 1, true) then
      record = record .. word
    end
  end
  return record
end
