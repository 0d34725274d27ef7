"""Holds one of the autoscaler's writes in an admission webhook, so that a race can be lost on purpose."""

import base64
import json
import ssl
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .control_plane import ControlPlane, Object
from .processes import wait_for

DELETION_TAINT = "ToBeDeletedByClusterAutoscaler"
RULES = [
    {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["nodes"]},
    {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/eviction"]},
    {
        "apiGroups": ["cluster.x-k8s.io"],
        "apiVersions": ["*"],
        "operations": ["UPDATE"],
        "resources": ["machines", "*/scale"],
    },
]


class Interceptor(ThreadingHTTPServer):
    """Runs each of `actions` once, just before the first `taint`, `eviction`, `mark` or `scale` takes effect.

    An action returns whether the write may go ahead.
    """

    def __init__(self, cluster: ControlPlane) -> None:
        super().__init__(("127.0.0.1", 0), Review)
        self.cluster = cluster
        self.actions: dict[str, Callable[[], bool]] = {}
        self.lock = threading.Lock()
        self.reached = False
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(cluster.certificate, cluster.certificate.with_suffix(".key"))
        self.socket = tls.wrap_socket(self.socket, server_side=True)

    def install(self) -> None:
        authority = base64.b64encode(self.cluster.certificate.read_bytes()).decode()
        hook = {
            "name": "lab.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "NoneOnDryRun",
            "timeoutSeconds": 30,
            "clientConfig": {"url": f"https://127.0.0.1:{self.server_port}", "caBundle": authority},
            "rules": RULES,
        }
        kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
        self.cluster.create([kind | {"metadata": {"name": "lab"}, "webhooks": [hook]}])
        wait_for("the webhook to take effect", self._answers)

    def _answers(self) -> bool:
        name = self.cluster.items("/api/v1/nodes")[0]["metadata"]["name"]
        self.cluster.call("PATCH", f"/api/v1/nodes/{name}?dryRun=All", {"metadata": {"labels": {"probe": "probe"}}})
        return self.reached


class Review(BaseHTTPRequestHandler):
    server: Interceptor

    def do_POST(self) -> None:
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        self.server.reached = True
        allowed = True
        if (write := kind_of_write(request)) and not request.get("dryRun"):
            with self.server.lock:
                allowed = self.server.actions.pop(write, lambda: True)()
        body = json.dumps(review | {"response": {"uid": request["uid"], "allowed": allowed}}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


def kind_of_write(request: Object) -> str | None:
    if request.get("subResource") == "eviction":
        return "eviction"
    if request["resource"]["group"] == "cluster.x-k8s.io":
        # The lab's own controllers write these too.
        if request["userInfo"]["username"] == "admin":
            return None
        return "scale" if request.get("subResource") == "scale" else "mark"
    taints = request["object"]["spec"].get("taints", [])
    return "taint" if any(taint["key"] == DELETION_TAINT for taint in taints) else None
