-- For wrk. Each line of the given file is a path, a space and, for a POST, a JSON body.
local requests, sent = {}, 0

function init(arguments)
  for line in io.lines(arguments[1]) do
    local path, body = line:match("(%S+) (.*)")
    local json = { ["Content-Type"] = "application/json" }
    requests[#requests + 1] = body == "" and wrk.format("GET", path)
      or wrk.format("POST", path, json, body)
  end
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
