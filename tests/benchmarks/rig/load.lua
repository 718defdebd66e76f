-- wrk's script. Arguments: files with the body, the headers and the paths; a prefix for ids; a rate; a count.
local ffi = require "ffi"
ffi.cdef [[ struct timespec { long seconds, nanos; }; int clock_gettime(int, struct timespec*);
int getpid(void); int kill(int, int); ]]
local MONOTONIC, SIGINT = 1, 2
local clock = ffi.new("struct timespec")

local function now_ms()
  ffi.C.clock_gettime(MONOTONIC, clock)
  return tonumber(clock.seconds) * 1e3 + tonumber(clock.nanos) / 1e6
end

local paths, headers, parts, prefix, n = {}, nil, {}, nil, 0

function init(args)
  for part in (io.open(args[1], "rb"):read("*a") .. "@N@"):gmatch("(.-)@N@") do parts[#parts + 1] = part end
  headers, prefix = io.open(args[2], "rb"):read("*a"), args[4]
  for path in io.lines(args[3]) do paths[#paths + 1] = path end
  local rate, count = tonumber(args[5]), tonumber(args[6])
  -- wrk is slower when these hooks exist, so they do only when asked for.
  if rate > 0 then
    local slot = now_ms()
    function delay() slot = slot + 1000 / rate; return math.max(0, slot - now_ms()) end
  end
  if count > 0 then
    function response()
      count = count - 1
      if count == 0 then ffi.C.kill(ffi.C.getpid(), SIGINT); wrk.thread:stop() end
    end
  end
end

function request()
  n = n + 1
  local body = #parts == 1 and parts[1] or table.concat(parts, n)
  return "POST " .. paths[n % #paths + 1] .. " HTTP/1.1\r\n" .. headers .. "x-github-delivery: " .. prefix .. n
    .. "\r\ncontent-length: " .. #body .. "\r\n\r\n" .. body
end

function done(summary, latency)
  local e = summary.errors
  print(string.format('{"sent":%d,"errors":%d,"p99_ms":%.2f}', summary.requests,
    e.status + e.connect + e.read + e.write + e.timeout, latency:percentile(99) / 1e3))
end
