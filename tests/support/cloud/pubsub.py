"""Pub/Sub's gRPC API, faked at the wire from its reference, with Google's own message types."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from types import SimpleNamespace

import grpc
from google.pubsub_v1 import types

from tests.support.ports import free_port

_PUBLISHED = datetime(2026, 1, 2, 3, 4, 5, 678000, UTC)


class PubSub:
    """`subscriptions` has each one's topic, and `held` its messages. A method in `denied` is refused."""

    deadline_seconds = 10

    def __init__(self):
        self.port, self.topics, self.subscriptions, self.held, self.denied = free_port(), set(), {}, {}, set()
        self._changed, self._numbers = threading.Condition(), itertools.count(1)

    def start(self):
        subscriber = {
            "GetSubscription": (types.GetSubscriptionRequest, self._get),
            "CreateSubscription": (types.Subscription, self._create),
            "Pull": (types.PullRequest, self._pull),
            "Acknowledge": (types.AcknowledgeRequest, self._acknowledge),
            "ModifyAckDeadline": (types.ModifyAckDeadlineRequest, self._modify),
        }
        services = {"Subscriber": subscriber, "Publisher": {"CreateTopic": (types.Topic, self._create_topic)}}
        handlers = [
            grpc.method_handlers_generic_handler(
                f"google.pubsub.v1.{service}", {name: self._handler(name, *method) for name, method in methods.items()}
            )
            for service, methods in services.items()
        ]
        self._server = grpc.server(ThreadPoolExecutor(16), handlers)
        self._server.add_insecure_port(f"127.0.0.1:{self.port}")
        self._server.start()
        return self

    def stop(self):
        self._server.stop(None).wait()

    def subscribe(self, name, topic):
        self.subscriptions[name], self.held[name] = topic, []

    def publish(self, topic, data, **attributes):
        number = str(next(self._numbers))
        message = types.PubsubMessage(data=data, attributes=attributes, message_id=number, publish_time=_PUBLISHED)
        with self._changed:
            for name in (name for name, its_topic in self.subscriptions.items() if its_topic == topic):
                self.held[name].append(SimpleNamespace(message=message, ack_id="", until=0, deliveries=0))
            self._changed.notify_all()
        return number

    def _handler(self, name, request_type, answer):
        def handle(request, call):
            if name in self.denied:
                call.abort(grpc.StatusCode.PERMISSION_DENIED, "denied")
            if hasattr(request, "subscription") and request.subscription not in self.subscriptions:
                call.abort(grpc.StatusCode.NOT_FOUND, "no such subscription")
            with self._changed:
                reply = answer(request, call)
            return b"" if reply is None else type(reply).serialize(reply)

        return grpc.unary_unary_rpc_method_handler(handle, request_type.deserialize)

    def _get(self, request, _):
        return types.Subscription(name=request.subscription, topic=self.subscriptions[request.subscription])

    def _create(self, request, call):
        if request.topic not in self.topics:
            call.abort(grpc.StatusCode.NOT_FOUND, "no such topic")
        self.subscribe(request.name, request.topic)
        return request

    def _create_topic(self, request, _):
        self.topics.add(request.name)
        return request

    def _pull(self, request, call):
        ready = []
        while call.is_active():
            ready = [one for one in self.held[request.subscription] if one.until < time.time()][: request.max_messages]
            if ready or request.return_immediately:
                break
            self._changed.wait(0.05)
        for one in ready:
            one.ack_id, one.until = f"ack-{next(self._numbers)}", time.time() + self.deadline_seconds
            one.deliveries += 1
        return types.PullResponse(received_messages=[{"ack_id": one.ack_id, "message": one.message} for one in ready])

    def _acknowledge(self, request, _):
        held = self.held[request.subscription]
        held[:] = [one for one in held if one.ack_id not in request.ack_ids]

    def _modify(self, request, _):
        for one in self.held[request.subscription]:
            if one.ack_id in request.ack_ids:
                one.until = time.time() + request.ack_deadline_seconds
