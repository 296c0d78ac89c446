"""What the nodes share: settings as parameters, background loops, diagnostics, and a clean start and end."""

import ctypes
import logging
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any, NoReturn

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.executors import SingleThreadedExecutor
from rclpy.logging import get_logger
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future

from ground3d_ros.nodes import names
from ground3d_ros.nodes.messages import header_message
from ground3d_ros.nodes.transport import using_dds_profile
from ground3d_ros.settings import Settings
from ground3d_ros.types import Ground3dError

logger = logging.getLogger(__name__)

ROS_PARAMETERS = ("use_sim_time", "start_type_description_service", "qos_overrides.")
# A camera gets this long to start, or to come back, before its silence is called a fault.
PATIENCE_S = 5.0
TRIM_PERIOD_S = 10.0
RETRY_S = 1.0


class Ground3dNode(Node):
    def __init__(self, name: str) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        logging.getLogger("ground3d_ros").handlers = [_RosLog(self.get_logger())]
        self.settings = self._declare_settings()
        self.stopping = threading.Event()
        self.exit_code = 0
        self._diagnostics: Any = None
        self._reported = ""
        self._evicting: set[str] = set()
        self._failures: dict[str, tuple[float, str]] = {}  # by step: until when it counts, and what it was

    def now_s(self) -> float:
        return float(self.get_clock().now().nanoseconds / 1e9)

    @property
    def failure(self) -> str:
        """What has lately gone wrong in the steps that `repeat` runs. Empty if nothing has."""
        return " ".join(text for until_s, text in list(self._failures.values()) if time.monotonic() < until_s)

    def repeat(self, step: Callable[[], None], pause_s: float = 0.0) -> None:
        """Run `step` over and over on a thread of its own, whatever it raises and whatever the ROS clock does."""

        def loop() -> None:
            while not self.stopping.wait(pause_s):
                try:
                    step()
                except Exception as error:
                    if not self.stopping.is_set():
                        text = f"{step.__qualname__} failed ({error!r}) and will be tried again."
                        logger.exception("%s", text)
                        self._failures[step.__qualname__] = time.monotonic() + pause_s + PATIENCE_S, text
                        self.stopping.wait(RETRY_S)

        threading.Thread(target=loop, daemon=True).start()

    def in_thread(self, job: Callable[[], Any]) -> Future:
        """For a callback to await, so that slow work never holds up the executor."""
        future = Future(executor=self.executor)

        def complete() -> None:
            try:
                future.set_result(job())
            except Exception as error:
                future.set_exception(error)
            self.executor.wake()

        threading.Thread(target=complete, daemon=True).start()
        return future

    def finish(self) -> None:
        """Called once before the node ends."""

    def listen_to_tf(self, add: Callable[[Any, bool], None]) -> None:
        names.TF.subscribe(self, lambda message: add(message, False))
        names.TF_STATIC.subscribe(self, lambda message: add(message, True))

    def report(self, level: bytes, text: str, values: Mapping[str, Any]) -> None:
        """Publish diagnostics, and log the text when it is news."""
        if failure := self.failure:
            level, text = DiagnosticStatus.ERROR, f"{failure} The log has the traceback."
        self._diagnostics = self._diagnostics or names.DIAGNOSTICS.advertise(self)
        status = DiagnosticStatus(
            level=level,
            name=self.get_fully_qualified_name(),
            hardware_id="ground3d_ros",
            message=text,
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        self._diagnostics.publish(DiagnosticArray(header=header_message("", self.now_s()), status=[status]))
        # Figures within a text change every second, and are no news.
        words = "".join(filter(str.isalpha, text))
        if words != self._reported:
            self._reported = words
            logger.log(logging.INFO if level == DiagnosticStatus.OK else logging.WARNING, "%s", text)

    def memory_figures(self, held_bytes: Mapping[str, int], evicted: Mapping[str, int]) -> dict[str, int]:
        """For `report`. The first eviction of each kind is logged too."""
        for kind in {kind for kind, count in evicted.items() if count} - self._evicting:
            self._evicting.add(kind)
            logger.warning("Evicting %s to stay within memory_budget_mb. /diagnostics counts them.", kind)
        figures = {f"{kind}_bytes": count for kind, count in held_bytes.items()}
        return figures | {f"evicted_{kind}": count for kind, count in evicted.items()}

    def _declare_settings(self) -> Settings:
        given = {
            name: parameter.value
            for name, parameter in self.get_parameters_by_prefix("").items()
            if not name.startswith(ROS_PARAMETERS)
        }
        settings = Settings.of(given)
        for entry in fields(settings):
            if entry.name in given:
                self.undeclare_parameter(entry.name)
            descriptor = ParameterDescriptor(description=entry.metadata["help"], read_only=True)
            self.declare_parameter(entry.name, getattr(settings, entry.name), descriptor, ignore_override=True)
        return settings


def call(client: Any, request: Any, wait_s: float) -> Any:
    """The reply, or None if nothing serves or none comes in time. Not for the executor's thread."""
    if not client.service_is_ready():
        return None
    replied, reply = threading.Event(), client.call_async(request)
    reply.add_done_callback(lambda _: replied.set())
    if replied.wait(wait_s):
        return reply.result()
    client.remove_pending_request(reply)
    return None


def spin(node: Node, executor: SingleThreadedExecutor, has_ended: Callable[[], bool]) -> None:
    """rclpy's own `spin` ends with the first callback that raises."""
    while not has_ended():
        try:
            executor.spin_once(timeout_sec=0.2)
        except Exception:
            node.get_logger().error(traceback.format_exc(), throttle_duration_sec=RETRY_S)


class _RosLog(logging.Handler):
    """Sends the package's log to the node's, and so to /rosout."""

    def __init__(self, ros_logger: Any) -> None:
        super().__init__()
        self._ros_logger = ros_logger

    def emit(self, record: logging.LogRecord) -> None:
        # rclpy ties a severity to each calling line.
        if record.levelno >= logging.ERROR:
            self._ros_logger.error(self.format(record))
        elif record.levelno >= logging.WARNING:
            self._ros_logger.warning(self.format(record))
        else:
            self._ros_logger.info(self.format(record))


def _return_free_memory() -> None:
    """glibc keeps what each thread has freed, which after a few saves or loads is more than the map itself."""
    ctypes.CDLL("libc.so.6").malloc_trim(0)


def run(make_node: Callable[[], Ground3dNode]) -> NoReturn:
    """Spin a node until it stops by itself, or on Ctrl-C or SIGTERM."""
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: signals.append(number))
    package_log = logging.getLogger("ground3d_ros")
    package_log.setLevel(logging.INFO)
    package_log.propagate = False
    try:
        with using_dds_profile():
            rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
            node = make_node()
    except Ground3dError as error:
        get_logger("ground3d_ros").fatal(str(error))
        rclpy.shutdown()
        sys.exit(1)

    node.repeat(_return_free_memory, TRIM_PERIOD_S)
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    spin(node, executor, lambda: bool(signals) or node.stopping.is_set())
    node.stopping.set()
    node.finish()
    executor.shutdown(timeout_sec=0)
    node.destroy_node()
    rclpy.shutdown()
    sys.stdout.flush()
    # A thread may be deep in a model or a download, and the interpreter's own exit would abort under it.
    os._exit(node.exit_code)
