"""The names of the runtime's own entries in a journal. They are a released format, and each starts with OWN.

The others are the engine's: see engine/state/format.py.
"""

OWN = "@"
# How far a Sensor has got: sensor/place.py.
PLACE = "@place"
# [order, firing], by the firing's ID. A snapshot does not keep the order by itself.
FIRING = "@firing/"
# A firing's attempts so far, by its ID: delivery/pending.py.
PROGRESS = "@attempts/"
# When a trigger's last attempt started, by the trigger's name: delivery/rate_gate.py.
RATE = "@rate/"
# The same for one key, by TRIGGER, a line feed and KEY.
KEY_RATE = "@keyrate/"
# The failure at which errorOnFailedRound stopped the Sensor: delivery/halting.py.
HALT = "@halt"
# The sequences of kept firings that are pending again, and have yet to be deleted: delivery/settling.py.
RETRIED = "@retried"
# The head of the firing log: delivery/spools/firing_log.py.
LOG = "@log"
# The head of a trigger's firings that wait on the bus, by the trigger's name: delivery/spools/backlog.py.
SUSPENDED = "@suspended/"
# The newest records of either, by TOKEN/CHUNK/BLOCK: delivery/spools/spool.py.
SPOOL = "@spool/"
# A firing that waits on the bus and has been dropped, by TOKEN/ORDER.
STRUCK = "@struck/"
# Recent losses, so that the next leader reports them too: telemetry/losses.py.
LOSSES = "@losses"
# A source entry's place in its sender's history, by the entry's name.
CHECKPOINT = "@checkpoint/"
# What renamedFrom has renamed so far: engine/state/renaming.py.
RENAMED = "@renamed"
# With partitions, the dependencies, rules and conditions that they run by: resizing/agreement.py.
LOGIC = "@logic"
# How far a restored Sensor had read: bus/restored.py.
RESTORED = "@restored"
