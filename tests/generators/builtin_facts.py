#!/usr/bin/env python3
"""Rewrites model/src/builtin/facts.txt, the table of built-in kinds. facts.rs explains its format.

The Go source gives each field's type, protobuf number and treatment of zero. A running kube-apiserver
of the same release gives, through /openapi/v3, how lists merge, what is required, the defaults and the enums.
"""

import argparse
import json
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

OUTPUT = Path(__file__).resolve().parents[2] / "model/src/builtin/facts.txt"

# Packages outside k8s.io/api.
FOLDERS = {
    "meta.v1": "apimachinery/pkg/apis/meta/v1",
    "apiextensions.v1": "apiextensions-apiserver/pkg/apis/apiextensions/v1",
    "apiregistration.v1": "kube-aggregator/pkg/apis/apiregistration/v1",
}

# Types that the table treats as single values.
SCALARS = {
    **{name: name for name in ("string", "bool", "int32", "int64", "float64")},
    "[]byte": "bytes",
    "types.UID": "string",
    "resource.Quantity": "quantity",
    "intstr.IntOrString": "int-or-string",
    "meta.v1.Time": "time",
    "meta.v1.MicroTime": "microtime",
    "meta.v1.FieldsV1": "json",
    "apiextensions.v1.JSON": "json",
    "runtime.RawExtension": "json",
}

# Unions whose JSON is that of whichever member is set. Their Go fields have no JSON names.
UNIONS = {
    "apiextensions.v1.JSONSchemaPropsOrArray": ["schema 1 *JSONSchemaProps", "schemas 2 []JSONSchemaProps"],
    "apiextensions.v1.JSONSchemaPropsOrBool": ["allows 1 *bool", "schema 2 *JSONSchemaProps"],
    "apiextensions.v1.JSONSchemaPropsOrStringArray": ["schema 1 *JSONSchemaProps", "strings 2 []string"],
}

Json = dict[str, Any]


@dataclass
class GoField:
    """One field of a Go struct."""

    json_name: str  # empty where the struct is inlined
    number: int  # 0 where protobuf leaves the field out
    go_type: str
    omit_empty: bool
    omit_zero: bool


class Source:
    """The type declarations of the Go packages, read when first needed."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.texts: dict[str, str] = {}

    def text(self, package: str) -> str:
        if package not in self.texts:
            folder = self.root / FOLDERS.get(package, "api/" + package.replace(".", "/"))
            self.texts[package] = "".join(file.read_text() for file in sorted(folder.glob("types*.go")))
        return self.texts[package]

    def declaration(self, qualified: str) -> str:
        """What follows `type Name`: a struct's body, or the type that it renames."""
        package, name = qualified.rsplit(".", 1)
        found = re.search(rf"^type {name} (?:= )?(struct ?\{{\}}|struct \{{.*?^\}}|\S+)", self.text(package), re.M | re.S)
        if not found:
            raise SystemExit(f"{self.root} does not declare {qualified}")
        return found[1]

    def fields(self, qualified: str) -> Iterator[GoField]:
        for line in self.declaration(qualified).splitlines():
            if field := re.match(r'\s+(?:\w+\s+)?([\w.*\[\]]+)\s+`json:"([^"]*)"(.*)`', line):
                name, *options = field[2].split(",")
                number = re.search(r'protobuf:"\w+,(\d+)', field[3])
                yield GoField(
                    name, int(number[1]) if number else 0, field[1], "omitempty" in options, "omitzero" in options
                )

    def resolve(self, package: str, go_type: str) -> str:
        """A Go type in the table's notation, with renamed types followed to what they name."""
        if go_type in SCALARS:
            return SCALARS[go_type]
        if wrapper := re.match(r"(\*|\[\]|map\[[\w.]+\])(.*)", go_type):
            return ("{}" if wrapper[1].startswith("map") else wrapper[1]) + self.resolve(package, wrapper[2])
        alias, _, name = go_type.rpartition(".")
        if alias:
            pattern = rf'^(?:import)?\s+(?:{alias} "|"(?=\S+/{alias}"))\S+/(\w+)/(v\d\w*)"'
            imported = re.search(pattern, self.text(package), re.M)
            if not imported:
                raise SystemExit(f"{package} uses {go_type}, which the table has no notation for")
            package = f"{imported[1]}.{imported[2]}"
        qualified = f"{package}.{name}"
        if qualified in SCALARS:
            return SCALARS[qualified]
        declaration = self.declaration(qualified)
        return qualified if declaration.startswith("struct") else self.resolve(package, declaration)


def published_schemas(kubeconfig: str) -> tuple[dict[str, Json], list[str]]:
    """The server's schemas by `package.version.Type`, and the names of those that a request can hold."""

    def get(path: str) -> Json:
        command = ["kubectl", "--kubeconfig", kubeconfig, "get", "--raw", path]
        document: Json = json.loads(subprocess.check_output(command))
        return document

    schemas: dict[str, Json] = {}
    kinds: list[str] = []
    for path in get("/openapi/v3")["paths"]:
        if not re.fullmatch(r"(api|apis/[^/]+)/v\d\w*", path):
            continue
        document = get(f"/openapi/v3/{path}")
        for long_name, schema in document["components"]["schemas"].items():
            schemas[short_name(long_name)] = schema
        for item in document["paths"].values():
            for method in ("post", "put", "delete"):
                for content in item.get(method, {}).get("requestBody", {}).get("content", {}).values():
                    kinds.append(short_name(content["schema"]["$ref"]))
    return schemas, kinds


def short_name(long_name: str) -> str:
    """`core.v1.Pod` for `io.k8s.api.core.v1.Pod`."""
    return ".".join(long_name.split(".")[-3:])


def field_facts(field: GoField, owner: Json) -> Iterator[str]:
    """The words that follow a field's type."""
    schema: Json = owner["properties"][field.json_name]
    if field.omit_zero:
        yield "omit-zero"
    elif not field.omit_empty:
        yield "keep"
    if field.json_name in owner.get("required", []):
        yield "required"
    if schema.get("x-kubernetes-list-type") == "set":
        yield "set"
    if keys := schema.get("x-kubernetes-list-map-keys"):
        yield "keys=" + ",".join(keys)
    if schema.get("x-kubernetes-map-type") == "atomic":
        yield "atomic"
    for strategy in schema.get("x-kubernetes-patch-strategy", "").split(","):
        merge_key = schema.get("x-kubernetes-patch-merge-key")
        if strategy == "merge" and merge_key:
            yield f"merge={merge_key}"
        elif strategy in ("merge", "replace", "retainKeys"):
            yield strategy
    holder = schema.get("items") or schema.get("additionalProperties") or schema
    if words := holder.get("enum"):
        yield "enum=" + ",".join(words).replace(" ", "+")
    if schema.get("default", {}) != {}:
        yield "default=" + json.dumps(schema["default"], separators=(",", ":"))


def describe(name: str, source: Source, owner: Json) -> list[str]:
    """A type's lines. An inlined struct's fields come in line, numbered `outer.inner`."""
    package = name.rsplit(".", 1)[0]
    if name in UNIONS:
        members = (member.split() for member in UNIONS[name])
        return [f"{member} {number} {source.resolve(package, ty)}" for member, number, ty in members]
    lines = []
    for field in source.fields(name):
        ty = source.resolve(package, field.go_type)
        if field.json_name:
            lines.append(" ".join([field.json_name, str(field.number), ty, *field_facts(field, owner)]))
            continue
        for line in describe(ty, source, owner):
            inner_name, inner_number, rest = line.split(" ", 2)
            number = f"{field.number}.{inner_number}" if field.number else "0"
            lines.append(f"{inner_name} {number} {rest}")
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="holds api, apimachinery, apiextensions-apiserver and kube-aggregator")
    parser.add_argument("kubeconfig", help="reaches a kube-apiserver of the same release")
    arguments = parser.parse_args()

    source = Source(arguments.source)
    schemas, pending = published_schemas(arguments.kubeconfig)
    blocks: dict[str, str] = {}
    while pending:
        name = pending.pop()
        if name in blocks:
            continue
        lines = describe(name, source, schemas[name])
        atomic = schemas[name].get("x-kubernetes-map-type") == "atomic"
        heading = name + (" union" if name in UNIONS else " atomic" if atomic else "")
        blocks[name] = "\n ".join([heading, *sorted(lines)])
        types = (line.split()[2].lstrip("*[]{}") for line in lines)
        pending += [ty for ty in types if "." in ty]

    header = "# Written by tests/generators/builtin_facts.py. facts.rs explains the format.\n"
    OUTPUT.write_text(header + "".join(blocks[name] + "\n" for name in sorted(blocks)))


if __name__ == "__main__":
    main()
