#!/usr/bin/env python3
"""Fills corpus/ with inputs taken from the conformance cases, so that a new case also feeds the fuzzer."""

import base64
import hashlib
import json
from pathlib import Path
from urllib.parse import parse_qsl

import yaml

HERE = Path(__file__).resolve().parent
KINDS = {
    "$configmaps": "ConfigMap", "$cronjobs": "CronJob", "$deployments": "Deployment", "$jobs": "Job",
    "$pods": "Pod", "$secrets": "Secret", "$services": "Service", "$statefulsets": "StatefulSet",
}


def save(target, *seeds):
    folder = HERE / "corpus" / target
    folder.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        if not isinstance(seed, bytes):
            text = seed if isinstance(seed, str) else json.dumps(seed, separators=(",", ":"))
            seed = text.replace("$group", "a.io").encode(errors="replace")
        (folder / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


def fields(node):
    """Every key with its value, at any depth. A list's items have the list's key."""
    if isinstance(node, list):
        for item in node:
            yield from fields(item)
    elif isinstance(node, dict):
        for key, value in node.items():
            for item in value if isinstance(value, list) else [value]:
                yield key, item
            yield from fields(value)


def save_text(key, text):
    if key in ("get", "watch", "delete", "apply"):
        save("requests", text.replace("$", "/apis/a.io/v1/namespaces/b/", 1))
        save("requests", *(value for _, value in parse_qsl(text.partition("?")[2])))
    elif key == "accept":
        save("requests", text)
    elif key == "rule":
        # Clause by clause too, since the first false one would hide the others.
        save("cel", text, *text.split(" && "))
    elif key == "raw":
        save("codec", text)
    elif key == "base64":
        save("protobuf", base64.b64decode(text))
    elif key == "pattern":
        save("patterns", text)
    elif key in ("jsonPath", "schedule", "cpu", "memory", "storage"):
        save("scalars", text)


def crd(short):
    """Expands a case's short form of a definition."""
    schema = short.get("schema", {"type": "object", "x-kubernetes-preserve-unknown-fields": True})
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    spec = {"group": "a.io", "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"}}
    spec["versions"] = [version | short.get("version", {})]
    return {
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "widgets.a.io"}, "spec": spec | short.get("spec", {}),
    }


def save_case(steps, definition):
    """Pairs each body with the definition or the object that an earlier step made."""
    live = {}
    for step in steps:
        if isinstance(step.get("define"), dict):
            definition = step["define"]
            save("definitions", [crd(definition), {}])
        body = step.get("body")
        url = step.get("post", step.get("apply"))
        if isinstance(url, str) and isinstance(body, dict):
            kind = KINDS.get(url.split("?")[0].split("/")[0])
            whole = {"apiVersion": "a.io/v1", "kind": kind or "Widget", "metadata": {"name": "a"}} | body
            live = live or whole
            if kind:
                save("patches", [whole, {}])
            elif definition:
                save("definitions", [crd(definition), whole])
        if body and step.keys() & {"jsonpatch", "merge", "strategic", "apply"}:
            save("patches", [live, body])
            if "managedFields" in json.dumps(body):
                save("patches", [{"kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"a": "x"}}, body])
            save("codec", body, yaml.safe_dump(body))


# JSON has no dates, and no use for YAML's `=`.
for tag in ("timestamp", "value"):
    yaml.CSafeLoader.add_constructor(f"tag:yaml.org,2002:{tag}", yaml.CSafeLoader.construct_yaml_str)

for path in sorted((HERE.parent / "tests/conformance").glob("*.yaml")):
    # The loader in pure Python refuses a `?` in the cases' URLs.
    file = yaml.load(path.read_text(), yaml.CSafeLoader)
    for key, value in fields(file):
        if isinstance(value, str):
            save_text(key, value)
            if path.stem == "object_formats":
                save("scalars", value)
    for steps in file["cases"].values():
        save_case(steps, next(iter(file.get("definitions", [])), None))

# The cases hold nothing like these.
older = crd({"spec": {"version": "v1", "versions": [], "validation": {"openAPIV3Schema": {"required": ["a"]}}}})
save("definitions", [older | {"apiVersion": "apiextensions.k8s.io/v1beta1"}, {"a": 1}])
save("codec", "%TAG ! a:\n---\na: &a {b: [0x1f, ~, !!str 2, !!binary YQ==]}\nc: {<<: *a}\n---\n- ? e\n  : >\n    f\n")
save("scalars", "1.5Gi", "-12e-3", "..conditions[?(@.n>=1)]['type','n']", ".spec.tags[-2:2:1]")
save("private", "f1.AgF0AQIDBAWsAgc", "socks5://ann:p%40@[::1]:1080", b"\x82\x7e\x00\x01a\x89\x00")
save("private", "postgres://ann:p%40@a:1,[::1]/db?sslmode=verify-ca&ssl=true&channel_binding=prefer")
