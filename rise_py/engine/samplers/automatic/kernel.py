"""The learnt screen, and Hamiltonian paths on it.

In whitened coordinates z the screen is z'Az/2 + b'z + sum_h v_h sqrt(1 + (w_h'z + c_h)^2). `rows` stacks A and
the w_h, `columns` is its transpose, and `extras` has a row of the b and c_h, and a row of the v_h.
"""

import math

import numpy as np

from rise_py.common.jit import inner_kernel, kernel
from rise_py.common.types import Array

_FAST = {"contract", "reassoc", "nsz", "arcp"}


@inner_kernel("void(f8[:,::1], f8[::1], f8[::1])", forceinline=True, fastmath=_FAST)
def _multiply(matrix: Array, vector: Array, out: Array) -> None:
    """out = vector @ matrix."""
    for j in range(len(out)):
        out[j] = 0.0
    for i in range(len(vector)):
        factor = vector[i]
        for j in range(len(out)):
            out[j] += factor * matrix[i, j]


@inner_kernel("f8(f8[::1], f8[::1], f8[:,::1], f8[:,::1], f8[:,::1], f8, f8[::1])", fastmath=_FAST)
def _screen(z: Array, gradient: Array, rows: Array, columns: Array, extras: Array, edge: float, work: Array) -> float:
    """The screen at z, and its gradient. Beyond the radius `edge` of the data it falls off like a heavy tail."""
    d, squared = len(z), 0.0
    for j in range(d):
        squared += z[j] * z[j]
    shrink = min(edge / math.sqrt(squared + 1e-300), 1.0)
    _multiply(columns, z, work)
    value = 0.0
    for j in range(d):
        gradient[j] = shrink * work[j] + extras[0, j]
        value += shrink * z[j] * (0.5 * shrink * work[j] + extras[0, j])
    hidden, offsets, weights = work[d:], extras[0, d:], extras[1, d:]
    for h in range(len(hidden)):
        a = shrink * hidden[h] + offsets[h]
        root = math.sqrt(1.0 + a * a)
        value += weights[h] * root
        hidden[h] = weights[h] * a / root
    for j in range(d):
        total = 0.0
        for h in range(len(hidden)):
            total += hidden[h] * columns[j, d:][h]
        gradient[j] += total
    if shrink < 1.0:
        decay, outward = d + 3.0, 0.0
        for j in range(d):
            outward += gradient[j] * z[j]
        for j in range(d):
            gradient[j] = shrink * gradient[j] - (shrink * outward + decay) * z[j] / squared
        value += decay * math.log(shrink)
    return value


@kernel(
    "UniTuple(f8, 3)(f8[::1], f8[:,::1], f8[:,::1], f8[:,::1], f8[:,::1], f8, f8, f8, f8, f8[:,::1])", fastmath=_FAST
)
def glide(
    u: Array, frame: Array, rows: Array, columns: Array, extras: Array,
    edge: float, power: float, step: float, duration: float, noise: Array,
) -> tuple[float, float, float]:  # fmt: skip
    """Move `u` by a Hamiltonian path on exp(power * screen) for each row of `noise`, each accepted on the screen.

    `frame` stacks the centre, the map from u to z and the map back. A row of `noise` holds d + 3 standard
    normals. Returns the screen at the end, the mean chance of acceptance, and the number of gradients taken.
    """
    d = len(u)
    memory, work = np.empty((5, d)), np.empty(len(rows))
    z, gradient, trial, slope, momentum = memory[0], memory[1], memory[2], memory[3], memory[4]
    for j in range(d):
        trial[j] = u[j] - frame[0, j]
    _multiply(frame[1 : d + 1], trial, z)
    value = _screen(z, gradient, rows, columns, extras, edge, work)
    chances, gradients, moved = 0.0, 1.0, False
    for path in range(len(noise)):
        # Varying the step and the length avoids resonance, and lets some paths into narrow places.
        size = step * math.exp(-0.7 * abs(noise[path, d]))
        count = min(int(duration * math.exp(0.25 * noise[path, d + 1]) / size) + 1, 100)
        size = min(size, duration * math.exp(0.25 * noise[path, d + 1]) / count)
        energy, reached = -power * value, value
        for j in range(d):
            trial[j], momentum[j] = z[j], noise[path, j] + 0.5 * size * power * gradient[j]
            energy += 0.5 * noise[path, j] ** 2
        for k in range(count):
            for j in range(d):
                trial[j] += size * momentum[j]
            reached = _screen(trial, slope, rows, columns, extras, edge, work)
            for j in range(d):
                momentum[j] += (size if k < count - 1 else 0.5 * size) * power * slope[j]
        energy += power * reached
        for j in range(d):
            energy -= 0.5 * momentum[j] ** 2
        chance = math.exp(min(energy, 0.0)) if energy > -700.0 else 0.0
        chances, gradients = chances + chance, gradients + count
        if 0.5 * math.erfc(noise[path, d + 2] / math.sqrt(2.0)) < chance:
            value, moved = reached, True
            for j in range(d):
                z[j], gradient[j] = trial[j], slope[j]
    if moved:
        _multiply(frame[d + 1 :], z, u)
        for j in range(d):
            u[j] += frame[0, j]
    return value, chances / max(len(noise), 1), gradients
