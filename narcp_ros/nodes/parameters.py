"""Described, range-checked ROS parameters, with errors that name the fix."""

import difflib
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.node import Node
from rclpy.parameter import Parameter

from narcp_ros.support.errors import NarcpError

MISSPELT = 0.8  # a name this like a known one is taken for a slip
T = TypeVar("T")


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


class Parameters:
    """Each method declares one parameter and returns its value, or raises a NarcpError.

    A parameter is read-only unless it has an `on_change`, which then gets each accepted value.
    Whole numbers are taken for doubles: `-p rate_hz:=100` means 100.0.
    """

    def __init__(self, node: Node) -> None:
        self._node = node
        # rclpy has no public way to see an override before declaring fixes its type.
        self._given: dict[str, Parameter] = node._parameter_overrides
        self._checks: dict[str, Callable[[Any], Any]] = {}
        self._listeners: dict[str, Callable[[Any], None]] = {}
        self._joint_checks: list[Callable[[dict[str, Any]], object]] = []
        node.add_on_set_parameters_callback(self._validate)

    def number(
        self,
        name: str,
        default: float,
        about: str,
        low: float,
        high: float,
        on_change: Callable[[float], None] | None = None,
    ) -> float:
        def read(value: Any) -> float | None:
            return float(value) if _is_number(value) and low <= value <= high else None

        limits = [FloatingPointRange(from_value=float(low), to_value=float(high))]
        descriptor = ParameterDescriptor(description=about, floating_point_range=limits)
        wanted = f"a number from {low:g} to {high:g}"
        return self._declare(name, default, descriptor, read, wanted, on_change)

    def integer(self, name: str, default: int, about: str, low: int, high: int) -> int:
        def read(value: Any) -> int | None:
            return int(value) if _is_number(value) and low <= value == int(value) <= high else None

        limits = [IntegerRange(from_value=low, to_value=high, step=1)]
        descriptor = ParameterDescriptor(description=about, integer_range=limits)
        wanted = f"a whole number from {low} to {high}"
        return self._declare(name, default, descriptor, read, wanted, None)

    def flag(
        self, name: str, default: bool, about: str, on_change: Callable[[bool], None] | None = None
    ) -> bool:
        def read(value: Any) -> bool | None:
            return value if isinstance(value, bool) else None

        descriptor = ParameterDescriptor(description=about)
        return self._declare(name, default, descriptor, read, "true or false", on_change)

    def text(self, name: str, default: str, about: str, choices: Sequence[str] = ()) -> str:
        def read(value: Any) -> str | None:
            # ROS parses a folder named 2024 as a number.
            text = str(value) if type(value) in (str, int) else None
            return text if not choices or text in choices else None

        wanted = f"one of: {', '.join(choices)}" if choices else "a string"
        descriptor = ParameterDescriptor(description=about, additional_constraints=wanted)
        return self._declare(name, default, descriptor, read, wanted, None)

    def numbers(
        self,
        name: str,
        default: Sequence[float],
        about: str,
        on_change: Callable[[list[float]], None] | None = None,
    ) -> list[float]:
        """A list as long as its default."""

        def read(value: Any) -> list[float] | None:
            fits = isinstance(value, Sequence) and len(value) == len(default)
            return [float(x) for x in value] if fits and all(map(_is_number, value)) else None

        wanted = f"a list of {len(default)} numbers, such as {list(default)}"
        descriptor = ParameterDescriptor(description=about, additional_constraints=wanted)
        return self._declare(name, list(default), descriptor, read, wanted, on_change)

    def texts(self, name: str, about: str) -> list[str]:
        """A list, or one string with commas. ROS has no empty list, so the default is [""]."""

        def read(value: Any) -> list[str] | None:
            parts = value.split(",") if isinstance(value, str) else value or [""]
            fits = isinstance(parts, Sequence) and all(isinstance(part, str) for part in parts)
            return [part.strip() for part in parts] if fits else None

        wanted = "a list of names, such as [red_drone, van]"
        descriptor = ParameterDescriptor(description=about, additional_constraints=wanted)
        return list(filter(None, self._declare(name, [""], descriptor, read, wanted, None)))

    def was_given(self, name: str) -> bool:
        """Whether a file or an argument set it at the start."""
        return name in self._given

    def check_together(self, check: Callable[[dict[str, Any]], object]) -> None:
        """`check` gets the values that are about to be set, and may raise a NarcpError."""
        self._joint_checks.append(check)

    def refuse_misspelt(self, names: Sequence[str]) -> None:
        """For declared parameters that are too important to be left at their defaults unnoticed."""
        for given in (name for name in self._given if not self._node.has_parameter(name)):
            if given in names:  # it is declared later
                continue
            if similar := difflib.get_close_matches(given.lower(), names, n=1, cutoff=MISSPELT):
                raise NarcpError(f"There is no parameter {given}; write {similar[0]}.")

    def warn_of_unknown(self) -> None:
        """ROS ignores a misspelt parameter in silence."""
        for name in self._given:
            if not self._node.has_parameter(name) and not name.startswith("qos_overrides."):
                similar = difflib.get_close_matches(name, self._checks, n=1)
                hint = f"; did you mean {similar[0]}?" if similar else "."
                self._node.get_logger().warning(f"Ignoring the unknown parameter {name}{hint}")

    def _declare(
        self,
        name: str,
        default: T,
        descriptor: ParameterDescriptor,
        read: Callable[[Any], T | None],
        wanted: str,
        on_change: Callable[[T], None] | None,
    ) -> T:
        def check(given: Any) -> T:
            if (value := read(given)) is None:
                raise NarcpError(f"The parameter {name} is {given!r:.80}; set it to {wanted}.")
            return value

        value = check(self._given[name].value if name in self._given else default)
        descriptor.read_only = on_change is None
        self._node.declare_parameter(name, value, descriptor, ignore_override=True)
        self._checks[name] = check
        if on_change:
            self._listeners[name] = on_change
        return value

    def convert(self, parameters: list[Parameter]) -> list[Parameter]:
        def converted(given: Parameter) -> Parameter:
            declared = given.name in self._checks and self._node.get_parameter(given.name).type_
            if declared == Parameter.Type.DOUBLE and given.type_ == Parameter.Type.INTEGER:
                return Parameter(given.name, value=float(given.value))
            if declared == Parameter.Type.DOUBLE_ARRAY and given.type_ == given.Type.INTEGER_ARRAY:
                return Parameter(given.name, value=[float(x) for x in given.value])
            return given

        return [converted(parameter) for parameter in parameters]

    def _validate(self, parameters: list[Parameter]) -> SetParametersResult:
        try:
            values = {
                given.name: self._checks[given.name](given.value)
                for given in parameters
                if given.name in self._checks
            }
            for check in self._joint_checks:
                check(values)
        except NarcpError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    def announce(self, parameters: list[Parameter]) -> None:
        for parameter in parameters:
            if parameter.name in self._listeners:
                self._listeners[parameter.name](parameter.value)
