-- Token buckets. One that has no key is full. Unless it is given a size, it holds a tenth of a second's tokens.
local LONGEST_WAIT_US = 1e15

local function capacity(rate)
  return math.max(1, math.ceil(rate / 10))
end

local function microseconds_to_gain(tokens, rate)
  return math.min(math.ceil(tokens / rate * 1000000), LONGEST_WAIT_US)
end

local function read_bucket(bucket, rate, size)
  size = size or capacity(rate)
  local stored = redis.call("GET", bucket)
  if not stored then
    return size
  end
  local tokens, at_us = string.match(stored, "(%S+) (%S+)")
  return math.min(size, tokens + math.max(0, now_us - at_us) * rate / 1000000)
end

local function write_bucket(bucket, rate, tokens, size)
  local full_in_ms = math.ceil(microseconds_to_gain((size or capacity(rate)) - tokens, rate) / 1000)
  redis.call("SET", bucket, string.format("%.9f %.0f", tokens, now_us), "PX", full_in_ms + 1)
end

local function refund_token(bucket)
  local stored = redis.call("GET", bucket)
  if stored then
    local tokens, at_us = string.match(stored, "(%S+) (%S+)")
    redis.call("SET", bucket, string.format("%.9f %s", tokens + 1, at_us), "KEEPTTL")
  end
end
