-- What a Lua script may use. Each run gets its own copy, so that nothing passes from one event to the next.
-- String methods are the running script's to change: use only the locals below.
local max_instructions = ...
local concat, format, gsub, gmatch = table.concat, string.format, string.gsub, string.gmatch
local sethook, set_any_metatable = debug.sethook, debug.setmetatable

local function words(list) return gmatch(list, "%S+") end

local function copy(source)
  local target = {}
  for name, value in next, source do target[name] = value end
  return target
end

-- Lua 5.1 writes 14 digits, which would garble an ID or a time in microseconds.
local function digits(value)
  if type(value) ~= "number" then return value end
  if value % 1 == 0 and value > -2^63 and value < 2^63 then return format("%d", value) end
  for precision = 15, 17 do
    local text = format("%." .. precision .. "g", value)
    if tonumber(text) == value then return text end
  end
  return tostring(value)
end

-- The compiler rewrites `a .. b` as `a .. joiner .. b`, which Lua works through from the right.
local pending
local function joinable(value)
  local kind = type(value)
  if kind ~= "string" and kind ~= "number" then error("attempt to concatenate a " .. kind .. " value", 3) end
  return digits(value)
end
local second_half = newproxy(true)
getmetatable(second_half).__concat = function(left) return joinable(left) .. pending end
getmetatable(second_half).__metatable = false
local joiner = newproxy(true)
getmetatable(joiner).__concat = function(_, right) pending = joinable(right) return second_half end
getmetatable(joiner).__metatable = false

local globals = {_VERSION = _VERSION, print = function() end}
for name in words [[assert error getmetatable ipairs next pairs pcall rawequal rawget rawset select setmetatable
    tonumber type unpack xpcall]] do
  globals[name] = _G[name]
end
local libraries = {
  string = copy(string), table = copy(table), math = copy(math), coroutine = copy(coroutine),
  os = {time = os.time, date = os.date, clock = os.clock, difftime = os.difftime},
}

local function refusal(name)
  return function() error(name .. " is not available to scripts", 2) end
end
for name in words "collectgarbage dofile getfenv load loadfile loadstring module newproxy require setfenv" do
  globals[name] = refusal(name)
end
for name in words "execute exit getenv remove rename setenv setlocale tmpname" do
  libraries.os[name] = refusal("os." .. name)
end
libraries.string.dump = refusal("string.dump")
for name in words "io debug package channel" do
  local closed = newproxy(true)
  local methods = getmetatable(closed)
  methods.__index, methods.__newindex, methods.__metatable = refusal(name), refusal(name), false
  globals[name] = closed
end

function globals.tostring(value) return tostring(digits(value)) end

function libraries.table.concat(list, separator, first, last)
  local texts = {}
  first, last = first or 1, last or #list
  for index = first, last do texts[index] = digits(list[index]) end
  return concat(texts, separator, first, last)
end

function libraries.string.format(template, ...)
  local values, position = {...}, 0
  for verb in gmatch(template, "%%[-+ #%d.]*(.)") do
    if verb ~= "%" then position = position + 1 end
    if verb == "s" then values[position] = tostring(digits(values[position])) end
  end
  return format(template, unpack(values, 1, select("#", ...)))
end

-- The generator is the process's, so a script's seed must not outlast its run.
local seed
function libraries.math.randomseed(value) seed = nil math.randomseed(value) end
function libraries.math.random(...)
  if seed then libraries.math.randomseed(seed) end
  return math.random(...)
end

local exhausted
local function stop()
  exhausted = true
  -- From here every instruction of the script fails, so that pcall cannot carry on.
  sethook(stop, "", 1)
  if debug.getinfo(2, "S").source == "=script" then error("stopped", 0) end
end

local sandbox = {}

-- Copying costs more than most scripts do, so a run gets only what its script can reach: what it names, or all by _G.
local function reachable(text, all)
  local named, found = {}, {}
  for word in gmatch(text, "[%a_][%w_]*") do named[word] = true end
  named.string = named.string or named.getmetatable
  for name, value in next, all do
    if named[name] or named._G then found[name] = value end
  end
  return found
end

-- Gives a script for `run`, or a message.
function sandbox.compile(text)
  local chunk, message = loadstring("local __joiner = (...); " .. text, "=script")
  return chunk and {chunk = chunk, globals = reachable(text, globals), libraries = reachable(text, libraries)} or message
end

-- Gives "ok" and the result, "error" and a message, or "exhausted".
function sandbox.run(script, event, null, fresh_seed)
  local chunk, environment = script.chunk, copy(script.globals)
  for name, library in next, script.libraries do environment[name] = copy(library) end
  environment._G, environment.event, environment.null = environment, event, null
  set_any_metatable("", {__index = environment.string or libraries.string})
  seed, exhausted = fresh_seed, false
  setfenv(chunk, environment)
  sethook(stop, "", max_instructions)
  local ok, result = pcall(chunk, joiner)
  sethook()
  setfenv(chunk, {})
  pending = nil
  if collectgarbage("count") > 16384 then collectgarbage() end
  if exhausted then return "exhausted", nil end
  if ok then return "ok", result end
  return "error", type(result) == "string" and result or "the script raised a " .. type(result) .. " as its error"
end

return sandbox
