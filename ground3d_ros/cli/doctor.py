"""`ground3d doctor`: why nothing arrives, or that all is well."""

import argparse
import logging
import os
from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from ground3d_ros.cli import options
from ground3d_ros.settings import Settings
from ground3d_ros.types import Ground3dError
from ground3d_ros.viewing.findings import Finding, Level

SETTINGS = options.MODEL_SETTINGS + [entry for entry in fields(Settings) if entry.name in ("map_frame", "fixed_camera")]


def add_commands(commands: Any) -> None:
    summary = "Check the camera's topics, TF, the nodes, the device and the models, and say what to change."
    command = options.add_command(commands, "doctor", "", summary, SETTINGS)
    command.add_argument("--namespace", metavar="NAME", help="of the running nodes")
    command.set_defaults(run=_examine)


def _examine(args: argparse.Namespace) -> int:
    levels = set()
    for finding in _findings(Settings.of(options.chosen_settings(args)), options.checked_namespace(args)):
        print(finding, flush=True)
        levels.add(finding.level)
    return options.ERROR if Level.FAULT in levels else options.SUCCESS


def _findings(settings: Settings, namespace: str) -> Iterator[Finding]:
    try:
        from ground3d_ros.nodes.checkup import check_graph
    except ImportError as error:
        text = f"Not checked ({error}). Source ROS 2 and this package for a live camera; recordings need neither."
        yield Finding(Level.WARNING, "ROS", text)
    else:
        findings, query_runs = check_graph(settings, namespace)
        yield from findings
        if query_runs:  # it has spoken for its device and models, and a second copy of them might not fit
            return
    yield from _check_models(settings)


def _check_models(settings: Settings) -> Iterator[Finding]:
    os.environ["HF_HUB_OFFLINE"] = "1"  # a check must not start a download of gigabytes
    logging.getLogger("ground3d_ros").setLevel(logging.ERROR)
    import torch
    from huggingface_hub.errors import LocalEntryNotFoundError

    from ground3d_ros.engine import fetch
    from ground3d_ros.models.device import choose_device

    try:
        device = choose_device(settings.device)
    except Ground3dError as error:
        yield Finding(Level.FAULT, "device", str(error))
        return
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else f"{torch.get_num_threads()} threads"
    broken = settings.device == "auto" and device.type == "cpu" and torch.cuda.is_available()
    text = f"{device} ({name}), torch {torch.__version__}." + " CUDA is reported, but its kernels fail." * broken
    yield Finding(Level.WARNING if broken else Level.FINE, "device", text)
    try:
        fetch(settings)
        yield Finding(Level.FINE, "models", f"The {settings.backend} backend starts with no network.")
    except Ground3dError as error:
        text = f"Not all are downloaded. Run `ground3d fetch --backend {settings.backend}` with a network."
        yield Finding(
            Level.FAULT, "models", text if isinstance(error.__cause__, LocalEntryNotFoundError) else str(error)
        )
