"""Estimate a vehicle's lags, limits and delay from a recording with commands, for --vehicle."""

import argparse
import logging
from dataclasses import asdict

from narcp_ros.cli.recordings import add_output_arguments, add_recording_argument, check_output
from narcp_ros.recordings import read_recording
from narcp_ros.support.console import add_json_argument, emit, printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_recording_argument(parser)
    add_output_arguments(parser, "vehicle.yaml", "the vehicle file to write")
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    from narcp_ros.core.vehicle_file import write_vehicle
    from narcp_ros.tools.fit import fit_vehicle

    check_output(args)
    recording = read_recording(args.recording, passed_on=True)
    fit = fit_vehicle(recording)
    for warning in fit.warnings:
        logging.getLogger(__name__).warning("%s: %s.", recording.name, warning)
    write_vehicle(args.out, fit.vehicle)
    lines = [f"{name:32}{value:7.3f}" for name, value in fit.vehicle.given().items()]
    lines.append(f"Commands: {printable(recording.logs[0].used['commands'])}.")
    lines.append(
        f"Velocity error over {fit.windows} windows: {fit.velocity_error_mps:.3f} m/s, against "
        f"{fit.nominal_error_mps:.3f} for the nominal vehicle."
    )
    lines.append(f"Wrote {args.out}; pass it as --vehicle to eval, fly, record or the trainer.")
    emit(
        args,
        {**asdict(fit), "vehicle": fit.vehicle.given(), "file": str(args.out)},
        "\n".join(lines),
    )
