"""The AWS account: moto holds the settings, behind a gateway that answers for the fleet."""

import base64
import gzip
import logging
import os
from contextlib import ExitStack
from typing import Any

import boto3
import requests
from moto.server import ThreadedMotoServer

from .fleet import CLUSTER, REGION, Fleet, Group
from .gateway import Gateway
from .processes import free_port, serve

DISCOVERY_TAGS = {"k8s.io/cluster-autoscaler/enabled": "true", f"k8s.io/cluster-autoscaler/{CLUSTER}": "owned"}


class Account(ExitStack):
    def start(self) -> None:
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        port = free_port()
        moto = ThreadedMotoServer("127.0.0.1", port, verbose=False)
        moto.start()
        self.callback(moto.stop)
        url = f"http://127.0.0.1:{port}"
        requests.post(f"{url}/moto-api/reset", timeout=60)
        session = boto3.Session("lab", "lab", region_name=REGION)
        self.ec2 = session.client("ec2", endpoint_url=url)
        self.autoscaling = session.client("autoscaling", endpoint_url=url)
        # A private image whose name tells nothing, so it suits any Linux user data.
        self.image = self.ec2.register_image(Name="lab-node", RootDeviceName="/dev/xvda")["ImageId"]
        self.fleet = Fleet()
        self.gateway = serve(self, Gateway(self.fleet, url))

    def environment(self) -> dict[str, str]:
        """The settings that keep an AWS client on this account, and off the metadata service."""
        return {
            **{name: value for name, value in os.environ.items() if not name.startswith("AWS_")},
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.gateway.server_port}",
            "AWS_REGION": REGION,
            "AWS_DEFAULT_REGION": REGION,
            "AWS_ACCESS_KEY_ID": "lab",
            "AWS_SECRET_ACCESS_KEY": "lab",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def create_group(self, spec: dict[str, Any]) -> None:
        group = Group(spec, "")
        created = self.ec2.create_launch_template(
            LaunchTemplateName=group.launch_template_name, LaunchTemplateData=self._data(group)
        )
        group.launch_template_id = created["LaunchTemplate"]["LaunchTemplateId"]
        template = {"LaunchTemplateId": group.launch_template_id, "Version": "$Latest"}
        launch: dict[str, Any] = {"LaunchTemplate": template}
        if "types" in spec:
            overrides = [{"InstanceType": kind} for kind in group.types]
            launch = {
                "MixedInstancesPolicy": {
                    "LaunchTemplate": {"LaunchTemplateSpecification": template, "Overrides": overrides}
                }
            }
        self.autoscaling.create_auto_scaling_group(
            AutoScalingGroupName=group.name, MinSize=0, MaxSize=group.limits[1], AvailabilityZones=group.zones, **launch
        )
        managed = {"eks:cluster-name": CLUSTER, "eks:nodegroup-name": group.name} if "managed" in spec else {}
        discovery = DISCOVERY_TAGS if spec.get("discovered", True) else {}
        cluster = spec.get("cluster", CLUSTER)
        owner = {f"kubernetes.io/cluster/{cluster}": "owned"} if cluster else {}
        self.tag(group.name, {**owner, **discovery, **managed, **spec.get("tags", {})})
        self.fleet.groups[group.name] = group
        with self.fleet.lock:
            self.fleet.resize(group, spec.get("size", 0))
            for instance in group.instances:
                instance.launched -= 3600  # CA takes no young node as a group's model

    def update_group(self, change: dict[str, Any]) -> None:
        """A change of type, disk or user data makes a new launch template version."""
        group = self.fleet.groups[change["name"]]
        group.spec = {**group.spec, **change}
        if change.keys() & {"type", "userData", "diskGiB"}:
            self.ec2.create_launch_template_version(
                LaunchTemplateId=group.launch_template_id, LaunchTemplateData=self._data(group)
            )
            group.version += 1
        self.tag(group.name, change.get("tags", {}))
        self.fleet.resize(group, change.get("size", group.desired))

    def tag(self, name: str, tags: dict[str, str]) -> None:
        resource = {"ResourceId": name, "ResourceType": "auto-scaling-group", "PropagateAtLaunch": True}
        if tags:
            self.autoscaling.create_or_update_tags(Tags=[{**resource, "Key": k, "Value": v} for k, v in tags.items()])

    def _data(self, group: Group) -> dict[str, Any]:
        disk = {"DeviceName": "/dev/xvda", "Ebs": {"VolumeSize": group.spec.get("diskGiB", 20), "VolumeType": "gp3"}}
        data = {"ImageId": self.image, "InstanceType": group.types[0], "BlockDeviceMappings": [disk]}
        if "userData" in group.spec:
            text = group.spec["userData"].encode()
            packed = gzip.compress(text, mtime=0) if group.spec.get("gzip") else text
            data["UserData"] = base64.b64encode(packed).decode()
        return data
