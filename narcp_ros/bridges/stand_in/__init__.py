"""A stand-in for PX4 and ArduPilot that speaks MAVLink on loopback.

It has the modes, frames, time-outs and failures that the firmwares show in their own simulators.
It is not their code, and has none of their estimators, controllers or checks. Mode numbers, masks
and axes are written out again here, so that a mistake in the bridge does not cancel itself.
"""
