"""Message brokers on loopback. Each has an open port, and a `guarded` one with TLS and a login."""

import getpass
import queue
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import boto3
import grpc

from tests.support.broker_tls import PASSWORD, USERNAME
from tests.support.ports import free_port, port_is_open
from tests.support.servers import NatsServer, Server, program
from tests.support.waiting import wait_until


def guarded_nats(folder, pki, authorization):
    """`authorization` is text of the server's configuration."""
    folder.mkdir(parents=True, exist_ok=True)
    tls = f'tls {{ cert_file: "{pki.cert}", key_file: "{pki.key}", ca_file: "{pki.ca}", verify: true, timeout: 10 }}'
    (folder / "nats.conf").write_text(f"{tls}\n{authorization}\n")
    return NatsServer(folder, "-c", folder / "nats.conf")


def freeze(server):
    """Make a server fall silent with its connections open, as a lost machine does. Returns what thaws it."""
    return server.freeze() or server.thaw


class Redis(Server):
    def __init__(self, folder, pki):
        port, self.guarded = free_port(), free_port()
        flags = {
            "bind": "127.0.0.1",
            "port": port,
            "tls-port": self.guarded,
            "tls-cert-file": pki.cert,
            "tls-key-file": pki.key,
            "tls-ca-cert-file": pki.ca,
            "appendonly": "yes",
        }
        user = ["--user", USERNAME, "on", f">{PASSWORD}", "~*", "&*", "+@all"]
        settings = [part for name, value in flags.items() for part in (f"--{name}", value)]
        super().__init__([program("redis-server"), *settings, *user], port, folder)


class Mosquitto(Server):
    def __init__(self, folder, pki):
        port, self.guarded = free_port(), free_port()
        folder.mkdir(parents=True, exist_ok=True)
        passwords = folder / "passwords"
        subprocess.run([program("mosquitto_passwd"), "-b", "-c", passwords, USERNAME, PASSWORD], check=True)
        settings = f"""
            per_listener_settings true
            user {getpass.getuser()}
            persistence true
            persistence_location {folder}/
            listener {port} 127.0.0.1
            allow_anonymous true
            listener {self.guarded} 127.0.0.1
            password_file {passwords}
            cafile {pki.ca}
            certfile {pki.cert}
            keyfile {pki.key}
            require_certificate true
        """
        (folder / "mosquitto.conf").write_text("\n".join(line.strip() for line in settings.splitlines()))
        super().__init__([program("mosquitto"), "-c", folder / "mosquitto.conf"], port, folder)


class RabbitMq(Server):
    """A node with its own name, ports, port mapper and folders, so that it never meets the system's."""

    def __init__(self, folder, pki):
        port, self.guarded, mapper = free_port(), free_port(), free_port()
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "plugins").write_text("[].")
        (folder / "rabbitmq.conf").write_text(
            f"listeners.tcp.1 = 127.0.0.1:{port}\nlisteners.ssl.1 = 127.0.0.1:{self.guarded}\n"
            f"ssl_options.cacertfile = {pki.ca}\nssl_options.certfile = {pki.cert}\nssl_options.keyfile = {pki.key}\n"
            "ssl_options.verify = verify_peer\nssl_options.fail_if_no_peer_cert = true\n"
            f"default_user = {USERNAME}\ndefault_pass = {PASSWORD}\n"
        )
        env = {
            "HOME": folder,
            "ERL_EPMD_PORT": mapper,
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "RABBITMQ_NODENAME": f"test{port}@localhost",
            "RABBITMQ_DIST_PORT": free_port(),
            "RABBITMQ_CONF_ENV_FILE": folder / "none",
            "RABBITMQ_ADVANCED_CONFIG_FILE": folder / "none.config",
            "RABBITMQ_CONFIG_FILE": folder / "rabbitmq.conf",
            "RABBITMQ_ENABLED_PLUGINS_FILE": folder / "plugins",
            "RABBITMQ_MNESIA_BASE": folder / "data",
            "RABBITMQ_LOG_BASE": folder,
            "RABBITMQ_LOGS": "-",
            # With this the script becomes the node, where it would otherwise start it as a child.
            "RABBITMQ_ALLOW_INPUT": "true",
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": (
                "-noinput -start_epmd false +S 1:1 +sbwt none +sbwtdcpu none +sbwtdio none "
                "-kernel inet_dist_use_interface {127,0,0,1}"
            ),
        }
        # Debian's command of that name is a wrapper for the system's node.
        script = shutil.which("rabbitmq-server", path="/usr/lib/rabbitmq/bin") or program("rabbitmq-server")
        super().__init__([script], port, folder, {name: str(value) for name, value in env.items()})
        self._mapper = Server([program("epmd"), "-address", "127.0.0.1", "-port", mapper], mapper, folder)

    def start(self):
        self._mapper.start()
        try:
            super().start()
            wait_until(lambda: port_is_open(self.guarded), "RabbitMQ's TLS port")
        except BaseException:
            self.stop()
            raise
        return self

    def stop(self):
        super().stop()
        self._mapper.stop()


class Moto(Server):
    """It keeps nothing over a restart, which SQS does: so its queues are made again."""

    def __init__(self, folder):
        port = free_port()
        super().__init__([Path(sys.executable).with_name("moto_server"), "-H", "127.0.0.1", "-p", port], port, folder)
        self.url = f"http://127.0.0.1:{port}"
        keys = {"aws_access_key_id": "testing", "aws_secret_access_key": "testing"}
        self.sqs = boto3.client("sqs", "us-east-1", endpoint_url=self.url, **keys)
        self._queues = {}

    def create_queue(self, name, **attributes):
        self._queues[name] = attributes
        return self.sqs.create_queue(QueueName=name, Attributes=attributes)["QueueUrl"]

    def start(self):
        super().start()
        for name, attributes in self._queues.items():
            self.create_queue(name, **attributes)
        return self


class EventingServer:
    """Argo's generic.Eventing, with its messages written out by hand. A call's config names the feed that it gets."""

    def __init__(self, pki):
        self.port, self.guarded, self._pki = free_port(), free_port(), pki
        self.feeds, self.requests, self.streams = {}, [], 0

    def start(self):
        stream = {"StartEventSource": grpc.unary_stream_rpc_method_handler(self._stream)}
        handlers = [grpc.method_handlers_generic_handler("generic.Eventing", stream)]
        self._server = grpc.server(ThreadPoolExecutor(8), handlers)
        self._server.add_insecure_port(f"127.0.0.1:{self.port}")
        pair = self._pki.key.read_bytes(), self._pki.cert.read_bytes()
        credentials = grpc.ssl_server_credentials([pair])
        self._server.add_secure_port(f"127.0.0.1:{self.guarded}", credentials)
        self._server.start()
        return self

    def stop(self):
        self._server.stop(None).wait()
        wait_until(lambda: not self.streams, "the streams to end")

    def feed(self, name):
        """Put replies in it; None ends the stream."""
        return self.feeds.setdefault(name, queue.Queue())

    @staticmethod
    def pair(name, value):
        """Field 1, a string, and field 2, bytes."""
        assert max(len(name), len(value)) < 128, "a longer length takes more than one byte"
        return b"\x0a%c%s\x12%c%s" % (len(name), name.encode(), len(value), value)

    def _stream(self, request, call):
        self.requests.append(request)
        token = dict(call.invocation_metadata()).get("authorization")
        if call.auth_context()["transport_security_type"] == [b"ssl"] and token != f"Bearer {PASSWORD}":
            call.abort(grpc.StatusCode.UNAUTHENTICATED, f"{token} will not do")
        feed = self.feed(request[request[1] + 4 :].decode())
        self.streams += 1
        try:
            while call.is_active():
                try:
                    reply = feed.get(timeout=0.02)
                except queue.Empty:
                    continue
                if reply is None:
                    return
                yield reply
        finally:
            self.streams -= 1
