"""A real Kubernetes API server on loopback: CRDs, RBAC and watches work, and no pod ever runs."""

import itertools
import json
import ssl
import subprocess
from contextlib import ExitStack
from pathlib import Path

import httpx
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.ports import free_port
from tests.support.servers import Server, program
from tests.support.waiting import wait_until

_TOKEN = "admin-token"


class KubeCluster:
    """`with KubeCluster(folder) as cluster`, once for a module: it takes some seconds to start.

    `flags` go to kube-apiserver. `cluster.api` is an httpx client, as the admin, and `cluster.kubeconfig` a path.
    """

    def __init__(self, folder, *flags, controllers=False):
        self.folder, self.controllers = Path(folder), controllers
        self.kubeconfig = self.folder / "kubeconfig"
        self.ca = self.folder / "certs/apiserver.crt"
        self._stack, self._names = ExitStack(), itertools.count(1)
        etcd_port, port = free_port(), free_port()
        self.etcd_url, self.url = f"http://127.0.0.1:{etcd_port}", f"https://127.0.0.1:{port}"
        etcd = [
            "--data-dir=etcd",
            "--unsafe-no-fsync",
            "--listen-peer-urls=http://127.0.0.1:0",
            f"--listen-client-urls={self.etcd_url}",
            f"--advertise-client-urls={self.etcd_url}",
        ]
        apiserver = [
            f"--etcd-servers={self.etcd_url}",
            "--cert-dir=certs",
            "--bind-address=127.0.0.1",
            f"--secure-port={port}",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--authorization-mode=RBAC",
            "--token-auth-file=tokens.csv",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=sa.key",
            "--service-account-signing-key-file=sa.key",
            # Without the controller manager no namespace has a default ServiceAccount, which this would ask of pods.
            "--disable-admission-plugins=ServiceAccount",
        ]
        self.etcd = Server([program("etcd"), *etcd], etcd_port, self.folder)
        self.apiserver = Server([program("kube-apiserver"), *apiserver, *flags], port, self.folder)

    def __enter__(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        key = ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        )
        (self.folder / "sa.key").write_bytes(key)
        (self.folder / "tokens.csv").write_text(f"{_TOKEN},admin,admin,system:masters\n")
        try:
            self._start(self.etcd)
            self._start(self.apiserver)
            self.api = httpx.Client(
                base_url=self.url,
                verify=ssl.create_default_context(cafile=self.ca),
                headers={"Authorization": f"Bearer {_TOKEN}"},
                timeout=60,
                trust_env=False,
            )
            self._stack.callback(self.api.close)
            self.wait_ready()
            self._write_kubeconfig(self.kubeconfig, _TOKEN)
            if self.controllers:
                self.start_controllers()
        except BaseException:
            self._stack.close()
            raise
        return self

    def __exit__(self, *_):
        self._stack.close()

    def wait_ready(self):
        """Also for after `cluster.apiserver.kill()` and `.start()`."""

        def ready():
            try:
                return all(self.api.get(path).is_success for path in ("/readyz", "/api/v1/namespaces/default"))
            except httpx.TransportError:
                return False

        wait_until(ready, "the API server to be ready", timeout=180)

    def start_controllers(self, names="garbagecollector,namespace,serviceaccount", *more):
        """Call it after making CRDs: the garbage collector finds later ones only after a minute."""
        port = free_port()
        flags = [f"--kubeconfig={self.kubeconfig}", "--leader-elect=false", f"--controllers={names}", *more]
        listen = ["--bind-address=127.0.0.1", f"--secure-port={port}"]
        self._start(Server([program("kube-controller-manager"), *flags, *listen], port, self.folder))

    def kubectl(self, *arguments, stdin=None, check=True):
        command = [program("kubectl"), f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.folder / 'cache'}"]
        done = subprocess.run([*command, *map(str, arguments)], input=stdin, capture_output=True, text=True)
        assert not check or done.returncode == 0, done.stderr
        return done

    def get(self, path):
        """The JSON at an API path, or None if it is not found."""
        reply = self.api.get(path)
        return None if reply.status_code == 404 else _checked(reply)

    def post(self, path, body):
        return _checked(self.api.post(path, json=body))

    def patch(self, path, body):
        return _checked(self.api.patch(path, json=body, headers={"Content-Type": "application/merge-patch+json"}))

    def namespace(self):
        """Make a new namespace, and return its name."""
        name = f"test-{next(self._names)}"
        self.post("/api/v1/namespaces", {"metadata": {"name": name}})
        return name

    def define(self, group, version, kind, plural, scope="Namespaced"):
        """Make a CRD that takes any fields, and wait until it is served."""
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        spec = {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        }
        definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
        self.post(definitions, {"metadata": {"name": f"{plural}.{group}"}, "spec": spec})
        wait_until(lambda: f'"{plural}"' in self.api.get(f"/apis/{group}/{version}").text, f"{plural} to be served")

    def kubeconfig_for(self, namespace, account, rules=None):
        """A kubeconfig for a ServiceAccount. With `rules`, the account is made here, with a Role that holds them."""
        accounts = f"/api/v1/namespaces/{namespace}/serviceaccounts"
        if rules is not None:
            rbac, named = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}", {"metadata": {"name": account}}
            self.post(accounts, named)
            self.post(f"{rbac}/roles", named | {"rules": rules})
            subjects = [{"kind": "ServiceAccount", "name": account, "namespace": namespace}]
            self.post(
                f"{rbac}/rolebindings", named | {"roleRef": {"kind": "Role", "name": account}, "subjects": subjects}
            )
        path = self.folder / f"kubeconfig-{namespace}-{account}"
        self._write_kubeconfig(path, self.post(f"{accounts}/{account}/token", {"spec": {}})["status"]["token"])
        return path

    def _start(self, server):
        # Killed, since an API server with open watches takes a minute to stop, and none of its data is kept.
        self._stack.callback(lambda: server.process and server.kill())
        server.start()

    def _write_kubeconfig(self, path, token):
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": self.url, "certificate-authority": str(self.ca)}}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        }
        path.write_text(json.dumps(config))
        path.chmod(0o600)


def _checked(reply):
    assert reply.is_success, reply.text
    return reply.json()
