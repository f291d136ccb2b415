"""The cheapest HTTP endpoint that can still tell which calls it got: python -m benchmarks.sink PORT

POST records the body and when it came. GET /count gives how many there are, and GET /take gives and forgets them.
"""

import asyncio
import json
import re
import sys
import time

import uvloop

LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
calls = []


class Sink(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport, self.buffer = transport, b""

    def data_received(self, data):
        self.buffer += data
        while (end := self.buffer.find(b"\r\n\r\n") + 4) > 3:
            found = LENGTH.search(self.buffer, 0, end)
            whole = end + (int(found[1]) if found else 0)
            if len(self.buffer) < whole:
                return
            request, self.buffer = self.buffer[:whole], self.buffer[whole:]
            if request.startswith(b"POST"):
                calls.append((time.time(), request[end:]))
                self.transport.write(OK)
            else:
                self.report(request.startswith(b"GET /take"))

    def report(self, take):
        body = json.dumps([(at, json.loads(text)) for at, text in calls] if take else len(calls)).encode()
        if take:
            calls.clear()
        self.transport.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))


async def main():
    server = await asyncio.get_running_loop().create_server(Sink, "127.0.0.1", int(sys.argv[1]), backlog=1024)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(main())
