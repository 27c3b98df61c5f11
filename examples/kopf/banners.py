"""Publishes each Banner as a ConfigMap that holds a piece of HTML."""

import html
from typing import Any

import kopf
from kubernetes import client

BANNERS = "banners.notices.example.com"


@kopf.on.create(BANNERS)
@kopf.on.update(BANNERS)
def publish(body: kopf.Body, spec: kopf.Spec, name: str, namespace: str, **_: Any) -> dict[str, str]:
    """Writes the ConfigMap. What this returns appears as status.publish."""
    child = f"{name}-banner"
    page = {"metadata": {"name": child}, "data": {"banner.html": f"<p>{html.escape(spec['text'])}</p>"}}
    kopf.adopt(page)
    core = client.CoreV1Api()
    try:
        core.create_namespaced_config_map(namespace, page)
    except client.ApiException as error:
        if error.status != 409:
            raise
        core.patch_namespaced_config_map(child, namespace, page)
    kopf.info(body, reason="Published", message=f"Wrote the ConfigMap {child}")
    return {"configMap": child}


@kopf.on.delete(BANNERS)
def withdraw(spec: kopf.Spec, logger: kopf.Logger, **_: Any) -> None:
    """Runs before the Banner goes, because kopf holds it with a finalizer. The child is garbage collected."""
    logger.info("Withdrew %r", spec["text"])
