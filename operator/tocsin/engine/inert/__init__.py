"""Events that change nothing, taken a run at a time. They are most of a busy Sensor's events.

An event is inert if every dependency's filters reject it, or if it reaches only rules whose first step drops it and
holds nothing for its key. It needs no tick. It is remembered, counted and noted just as `Engine.feed` would do, and its
key is seen, but each of those is done for the whole run at once.

    sifting.py    finds the runs among some events, which changes nothing
    lanes.py      the two ways of being inert: how each is judged, counted and noted
    unwritten.py  a run's notes, which are written only if somebody reads them
"""
