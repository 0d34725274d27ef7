#!/usr/bin/env python3
"""Prints the instance catalog, from `aws ec2 describe-instance-types` output or moto's copy of it.

make_catalog.py --credit 'where the records are from' FILE... > src/catalog/instance_types.tsv

A type that several files have is taken from the last.
"""

import argparse
import gzip
import json
from pathlib import Path
from typing import Any

Record = dict[str, Any]

COLUMNS = "name vcpus memory_mib architecture maker interfaces addresses ebs efa local_gb local_disks traits device"


def records(path: Path) -> list[Record]:
    content = path.read_bytes()
    document = json.loads(gzip.decompress(content) if path.suffix == ".gz" else content)
    return list(document.get("InstanceTypes", document.values()))


def default_card_interfaces(network: Record) -> int:
    default = network.get("DefaultNetworkCardIndex", 0)
    cards = [card for card in network.get("NetworkCards", []) if card["NetworkCardIndex"] == default]
    return int((cards[0] if cards else network)["MaximumNetworkInterfaces"])


def traits(record: Record) -> str:
    letters = {
        "b": record["BurstablePerformanceSupported"],
        "c": record["CurrentGeneration"],
        "m": record["BareMetal"],
        "s": record["EbsInfo"].get("AttachmentLimitType") == "shared",
        "x": record.get("Hypervisor") == "xen",
    }
    return "".join(letter for letter, holds in letters.items() if holds) or "-"


def device(record: Record) -> str:
    """The accelerator, as maker:name:count:cores."""
    for chip in record.get("NeuronInfo", {}).get("NeuronDevices", []):
        return f"AWS:{chip['Name']}:{chip['Count']}:{chip['CoreInfo']['Count']}"
    for gpu in record.get("GpuInfo", {}).get("Gpus", []):
        return f"{gpu['Manufacturer']}:{gpu['Name']}:{gpu['Count'] or gpu.get('LogicalGpuCount', 0)}:0"
    return "-"


def row(record: Record) -> list[object]:
    network = record["NetworkInfo"]
    return [
        record["InstanceType"],
        record["VCpuInfo"]["DefaultVCpus"],
        record["MemoryInfo"]["SizeInMiB"],
        next(name for name in record["ProcessorInfo"]["SupportedArchitectures"] if name != "i386"),
        record["ProcessorInfo"].get("Manufacturer", "-"),
        default_card_interfaces(network),
        network["Ipv4AddressesPerInterface"],
        record["EbsInfo"].get("MaximumEbsAttachments", 0),
        network.get("EfaInfo", {}).get("MaximumEfaInterfaces", 0),
        record.get("InstanceStorageInfo", {}).get("TotalSizeInGB", 0),
        sum(disk["Count"] for disk in record.get("InstanceStorageInfo", {}).get("Disks", [])),
        traits(record),
        device(record),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--credit", required=True, help="where the records are from")
    parser.add_argument("files", type=Path, nargs="+")
    arguments = parser.parse_args()
    print(f"# Made by tools/make_catalog.py from {arguments.credit}.")
    print("# Traits: b burstable, c current generation, m bare metal, s shared EBS limit, x Xen.")
    print("#", COLUMNS)
    by_name = {record["InstanceType"]: record for path in arguments.files for record in records(path)}
    for name in sorted(by_name):
        print(*row(by_name[name]), sep="\t")


if __name__ == "__main__":
    main()
