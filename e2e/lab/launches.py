"""Groups that act on a new size a little later, and go wrong as AWS documents. The delays are the lab's own."""

import threading
import time

from .fleet import NO_CAPACITY, Activity, Fleet, Group

LAUNCHING = "Launching a new EC2 instance"


class Launcher(threading.Thread):
    """Makes the launches of a group whose scenario says how `aws` behaves."""

    def __init__(self, fleet: Fleet, group: Group) -> None:
        super().__init__(daemon=True)
        self.fleet, self.group = fleet, group
        self.stopping = threading.Event()
        ways = {
            "cancels": self._cancel,
            "fails": self._fail,
            "tries-next-zone": self._try_next_zone,
            "reuses": self._reuse,
        }
        self._attempt = ways[group.spec["aws"]]
        group.launches_later = True
        if group.spec.get("hookRunning"):
            termination = "Terminating EC2 instance: i-0aaaaaaaaaaaaaaaa"
            group.activities.append(Activity("MidLifecycleAction", termination, started=time.time() - 120))

    def run(self) -> None:
        while not self.stopping.wait(3):
            if self._is_short():
                self._attempt()

    def _is_short(self) -> bool:
        return len(self.group.instances) < self.group.desired

    def _cancel(self) -> None:
        """As with a key that the group may not use: the instance is listed, and then its launch is cancelled."""
        instance = self.fleet.launch(self.group, self.group.zones[0], {"never": True})
        launch = Activity("PreInService", f"{LAUNCHING}: {instance.id}")
        self.group.activities.append(launch)
        self.stopping.wait(25)
        with self.fleet.lock:
            launch.status = "Cancelled"
            launch.ended = time.time()
            launch.message += ".  Status Reason: Client.InvalidKMSKey.InvalidState"
            if instance in self.group.instances:
                self.group.instances.remove(instance)

    def _fail(self) -> None:
        self.group.activities.append(Activity("Failed", NO_CAPACITY, ended=time.time()))
        self.stopping.wait(7)

    def _try_next_zone(self) -> None:
        self._fail()
        self.stopping.wait(8)
        with self.fleet.lock:
            while self._is_short():
                instance = self.fleet.launch(self.group, self.group.zones[1], {})
                self.group.activities.append(Activity("Successful", f"{LAUNCHING}: {instance.id}", ended=time.time()))

    def _reuse(self) -> None:
        """A warm pool with ReuseOnScaleIn: the same instance comes back, to the Node that it left."""
        with self.fleet.lock:
            if self.group.warm:
                self.group.instances.append(self.group.warm.pop())
            else:
                self.fleet.launch(self.group, self.group.zones[0], {})
