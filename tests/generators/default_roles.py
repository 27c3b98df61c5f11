#!/usr/bin/env python3
"""Rewrites model/src/rbac/defaults.txt from the roles and bindings of a new kube-apiserver.

defaults.rs explains the format.
"""

import argparse
import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

OUTPUT = Path(__file__).resolve().parents[2] / "model/src/rbac/defaults.txt"
AGGREGATES = "rbac.authorization.k8s.io/aggregate-to-"


def listed(items: list[str]) -> str:
    return ",".join(item or "-" for item in items)


def describe(item: dict[str, Any]) -> Iterator[str]:
    """The lines of one role or binding."""
    metadata = item["metadata"]
    namespace = metadata["namespace"] + "/" if "namespace" in metadata else ""
    yield f"{item['kind']} {namespace}{metadata['name']}"
    for label in metadata["labels"]:
        if label.startswith(AGGREGATES):
            yield " adds-to " + label.removeprefix(AGGREGATES)
    if "aggregationRule" in item:
        yield " gathers"
        return
    for rule in item.get("rules") or []:
        fields = ("verbs", "apiGroups", "resources", "resourceNames", "nonResourceURLs")
        lists = [listed(rule[field]) for field in fields if field in rule]
        yield " ".join([" paths" if "nonResourceURLs" in rule else " rule", *lists])
    if "roleRef" in item:
        yield f" role {item['roleRef']['kind']} {item['roleRef']['name']}"
    for subject in item.get("subjects") or []:
        yield " ".join([" subject", *(subject[field] for field in ("kind", "name", "namespace") if field in subject)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kubeconfig", help="reaches a kube-apiserver of the release that is served")
    command = ["kubectl", "--kubeconfig", parser.parse_args().kubeconfig, "get", "-A", "-o", "json"]
    command += ["clusterroles,roles,clusterrolebindings,rolebindings", "-l", "kubernetes.io/bootstrapping=rbac-defaults"]
    items = json.loads(subprocess.check_output(command))["items"]
    header = "# Written by tests/generators/default_roles.py. defaults.rs explains the format.\n"
    OUTPUT.write_text(header + "".join(line + "\n" for item in items for line in describe(item)))


if __name__ == "__main__":
    main()
