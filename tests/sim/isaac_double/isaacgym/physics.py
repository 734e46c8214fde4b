"""Free rigid bodies, by semi-implicit Euler. It shares no code with the worker."""

import numpy as np


def cross(a, b):
    return a[:, [1, 2, 0]] * b[:, [2, 0, 1]] - a[:, [2, 0, 1]] * b[:, [1, 2, 0]]


def rotate(xyzw, vectors, inverse=False):
    axis = -xyzw[:, :3] if inverse else xyzw[:, :3]
    return vectors + 2 * cross(axis, cross(axis, vectors) + xyzw[:, 3:] * vectors)


def advance(roots, forces, torques, bodies, gravity, h):
    """Move roots (N, 13) in place. Forces, torques and both velocities are in the world frame.

    `bodies` is (N, 6): mass, three moments of inertia, and linear and angular damping.
    """
    mass, inertia, damping = bodies[:, :1], bodies[:, 1:4], bodies[:, 4:]
    turn = roots[:, 3:7]
    roots[:, 7:10] += h * (forces / mass + gravity)
    roots[:, 7:10] *= 1 - h * damping[:, :1]
    roots[:, 0:3] += h * roots[:, 7:10]
    rates = rotate(turn, roots[:, 10:13], inverse=True)
    rates += h * (rotate(turn, torques, inverse=True) - cross(rates, inertia * rates)) / inertia
    spin = roots[:, 10:13] = rotate(turn, rates) * (1 - h * damping[:, 1:])
    vector = turn[:, :3] + h / 2 * (turn[:, 3:] * spin + cross(spin, turn[:, :3]))
    scalar = turn[:, 3] - h / 2 * (spin * turn[:, :3]).sum(axis=1)
    turned = np.column_stack([vector, scalar])
    roots[:, 3:7] = turned / np.linalg.norm(turned, axis=1, keepdims=True)
