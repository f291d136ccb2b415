-- Argo CD's health check for an EventBus, EventSource, Sensor or SensorPool.
local status = obj.status or {}
local conditions = {}
for _, condition in ipairs(status.conditions or {}) do
  conditions[condition.type] = condition
end

local ready = conditions.Ready
if ready == nil or status.observedGeneration ~= obj.metadata.generation then
  return {status = "Progressing", message = "Waiting for the operator"}
end
if ready.status == "True" then
  return {status = "Healthy", message = ready.message}
end
if ready.reason == "Suspended" then
  return {status = "Suspended", message = ready.message}
end
if conditions.Stalled ~= nil then
  return {status = "Degraded", message = ready.message}
end
-- What may only be late, as when a sync brings a Sensor before its bus or its Secret.
local late = {
  Progressing = true,
  EventBusNotFound = true,
  EventBusNotReady = true,
  SecretNotFound = true,
  ConfigMapNotFound = true,
  StreamNotReady = true,
  Unschedulable = true,
}
return {status = late[ready.reason] and "Progressing" or "Degraded", message = ready.message}
