-- Writes a script's result as JSON. In Lua, because a call between Python and Lua for each table costs far more.
local max_depth = ...
local concat, sort, format, gsub = table.concat, table.sort, string.format, string.gsub

-- An array that is mostly holes is a mistake, and filling them could take any amount of memory.
local max_holes = 1000
local no_keys = {}
local escapes = {['"'] = '\\"', ["\\"] = "\\\\"}
for code = 0, 31 do escapes[string.char(code)] = format("\\u%04x", code) end

local function refuse(what) error("the script's result holds " .. what, 0) end

local function quote(text) return '"' .. gsub(text, '[%c"\\]', escapes) .. '"' end

local function numeral(number)
  if number ~= number or math.abs(number) == math.huge then refuse("NaN or infinity, which JSON does not have") end
  return format(number % 1 == 0 and math.abs(number) < 2^63 and "%d" or "%.17g", number)
end

local function length_of(array)
  local count, length = 0, 0
  for key in next, array do
    count = count + 1
    length = math.max(length, type(key) == "number" and key > 0 and key % 1 == 0 and key or math.huge)
  end
  if length > count + max_holes then refuse("an array that also has other keys, which JSON does not allow") end
  return length
end

-- `origins` maps a table that came from the event to true if it was an array, or to the keys that held null.
-- `digits` has the event's integers that are too long for Lua: by table and key as {number, digits}, and by number.
return function(result, origins, null, digits)
  digits = digits or no_keys
  local pieces, size = {}, 0
  local write

  local function put(text)
    size = size + 1
    pieces[size] = text
  end

  local function write_array(array, depth)
    put("[")
    for index = 1, length_of(array) do
      if index > 1 then put(",") end
      write(rawget(array, index), depth, (digits[array] or no_keys)[index])
    end
    put("]")
  end

  local function write_object(object, depth)
    local fields, names = {}, {}
    for _, name in next, origins[object] or no_keys do fields[name] = null end
    for key, value in next, object do
      if type(key) ~= "string" and type(key) ~= "number" then refuse("a " .. type(key) .. " as a key") end
      fields[type(key) == "number" and numeral(key) or key] = value
    end
    for name in next, fields do names[#names + 1] = name end
    sort(names)
    for index, name in ipairs(names) do
      put((index == 1 and "{" or ",") .. quote(name) .. ":")
      write(fields[name], depth, (digits[object] or no_keys)[name])
    end
    put(names[1] and "}" or "{}")
  end

  function write(value, depth, long)
    local kind = type(value)
    if kind == "string" then return put(quote(value)) end
    if kind == "number" then return put(long and long[1] == value and long[2] or digits[value] or numeral(value)) end
    if kind == "boolean" then return put(tostring(value)) end
    if value == nil or rawequal(value, null) then return put("null") end
    if kind ~= "table" then refuse("a " .. kind .. ", which JSON does not have") end
    if depth > max_depth then refuse("itself, or is nested more than " .. max_depth .. " levels deep") end
    local marked = rawget(debug.getmetatable(value) or no_keys, "__is_array")
    if marked or origins[value] == true or rawget(value, 1) ~= nil then return write_array(value, depth + 1) end
    return write_object(value, depth + 1)
  end

  local ok, message = pcall(write, result, 0)
  if not ok then return false, message end
  return pcall(concat, pieces)
end
