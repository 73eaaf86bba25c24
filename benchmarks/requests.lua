-- For wrk. Each line of the given file is a path, a space and perhaps a JSON body.
-- The second argument is the mean pause between two requests of a connection, in milliseconds.
-- The third is the method of the requests that have a body.
local requests, sent, pause = {}, 0, 0

function init(arguments)
  pause = tonumber(arguments[2])
  if pause == 0 then delay = nil end
  for line in io.lines(arguments[1]) do
    local path, body = line:match("(%S+) (.*)")
    local json = { ["Content-Type"] = "application/json" }
    requests[#requests + 1] = body == "" and wrk.format("GET", path)
      or wrk.format(arguments[3], path, json, body)
  end
end

function delay()
  return 2 * pause * math.random()
end

function request()
  sent = sent % #requests + 1
  return requests[sent]
end

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.status + errors.connect + errors.read + errors.write + errors.timeout
  print(summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e3, failed)
end
