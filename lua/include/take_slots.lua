local function take_slots(text)
  for queue, by_lane in pairs(slots_of(text)) do
    for lane, taken in pairs(by_lane) do
      call_with(taken, "SADD", key(queue, "sending:", lane))
    end
  end
end
