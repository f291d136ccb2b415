tests:
  - name: only the van with fragile cargo is warned, and once a minute
    steps:
      - {at: 1s, event: loading, data: {vehicleId: van-1, cargo: fragile}}
      - {event: loading, data: {vehicleId: van-2, cargo: bulk}}
      - {at: 2s, event: position, data: {van: van-1, speed: 70}}
      - {event: position, data: {van: van-2, speed: 120}}
      - {event: position, data: {van: van-3, speed: 120}}
      - {at: 5s, restart: true}
      - {at: 6s, event: position, data: {van: van-1, speed: 100}, times: 8, every: 10s}
    until: 2m
    expect:
      - {at: 10s, trigger: warn-driver, key: van-1, events: {rushing: {speed: 85, top: 100}}}
      - {at: 1m10s, trigger: warn-driver, key: van-1, events: {rushing: {speed: 100}}}

  - name: one fast reading does not lift the average
    steps:
      - {at: 1s, event: loading, data: {vehicleId: van-1, cargo: fragile}}
      - {at: 2s, event: position, data: {van: van-1, speed: 60}, times: 4}
      - {at: 8s, event: position, data: {van: van-1, speed: 110}}
    until: 1m
    expect: []

  - name: the cargo at the window's end counts
    steps:
      - {at: 1s, event: loading, data: {vehicleId: van-1, cargo: fragile}}
      - {at: 2s, event: position, data: {van: van-1, speed: 110}}
      - {at: 9s, event: loading, data: {vehicleId: van-1, cargo: bulk}}
    until: 1m
    expect: []
