"""The screen, and Markov steps on it.

The screen is log sum_k w_k N(u; m_k, L_k L_k') + r(u) + log sigmoid(c(u)), with networks r and c. A step draws a
component k given u and works in z = inv(L_k) (u - m_k), where the normal is standard.

`frames[k]` stacks m_k, inv(L_k)' and L_k'. `constants[k]` is log w_k, log |L_k| and the leapfrog step. A network
is the `sizes` of its layers and a row of `weights` for each component, since its first layer takes that one's z.
`limits` holds the cap on r, and then its bonus, as in `Screen`.
"""

import math

import numpy as np

from rise_py.common.jit import inner_kernel, kernel
from rise_py.common.types import Array, Indices

_FAST = {"contract", "reassoc", "nsz", "arcp"}
_MOST_LEAPFROGS = 200
_TANH_IS_ONE = 4.97  # where the approximation below reaches 1


@inner_kernel("f8(f4[::1], i8[::1], f8[::1], f4[:,::1])", fastmath=_FAST)
def _network(weights: Array, sizes: Indices, z: Array, work: Array) -> float:
    """`Perceptron` at one point, in single precision. Its gradient is left in work[0]."""
    last, start = len(sizes) - 2, 0
    for i in range(len(z)):
        work[0, i] = z[i]
    for layer in range(last):
        n, m = sizes[layer], sizes[layer + 1]
        before, after, slopes = work[2 * layer, :n], work[2 * layer + 2, :m], work[2 * layer + 1, :m]
        for j in range(m):
            after[j] = weights[start + n * m :][j]
        for i in range(0, n - 3, 4):
            rows = weights[start + i * m :]
            r0, r1, r2, r3 = rows[:m], rows[m : 2 * m], rows[2 * m : 3 * m], rows[3 * m : 4 * m]
            a0, a1, a2, a3 = before[i], before[i + 1], before[i + 2], before[i + 3]
            for j in range(m):
                after[j] += a0 * r0[j] + a1 * r1[j] + a2 * r2[j] + a3 * r3[j]
        for i in range(n - n % 4, n):
            a0, r0 = before[i], weights[start + i * m :]
            for j in range(m):
                after[j] += a0 * r0[j]
        for j in range(m):
            # Lambert's continued fraction for tanh, which unlike `exp` runs on vectors.
            h = min(max(np.float32(0.5) * after[j], np.float32(-_TANH_IS_ONE)), np.float32(_TANH_IS_ONE))
            q = h * h
            top = h * (np.float32(135135) + q * (np.float32(17325) + q * (np.float32(378) + q)))
            bottom = np.float32(135135) + q * (np.float32(62370) + q * (np.float32(3150) + np.float32(28) * q))
            sigmoid = np.float32(0.5) + np.float32(0.5) * top / bottom
            after[j] *= sigmoid
            slopes[j] = sigmoid + after[j] * (np.float32(1) - sigmoid)
        start += (n + 1) * m
    value, r0, after = float(weights[start + sizes[last]]), weights[start:], work[2 * last, : sizes[last]]
    for j in range(len(after)):
        value += after[j] * r0[j]
        after[j] = r0[j]
    for layer in range(last - 1, -1, -1):
        n, m = sizes[layer], sizes[layer + 1]
        before, after, slopes = work[2 * layer, :n], work[2 * layer + 2, :m], work[2 * layer + 1, :m]
        start -= (n + 1) * m
        for j in range(m):
            slopes[j] *= after[j]
        for i in range(0, n - 3, 4):
            rows = weights[start + i * m :]
            r0, r1, r2, r3 = rows[:m], rows[m : 2 * m], rows[2 * m : 3 * m], rows[3 * m : 4 * m]
            a0 = a1 = a2 = a3 = np.float32(0)
            for j in range(m):
                a0, a1 = a0 + r0[j] * slopes[j], a1 + r1[j] * slopes[j]
                a2, a3 = a2 + r2[j] * slopes[j], a3 + r3[j] * slopes[j]
            before[i], before[i + 1], before[i + 2], before[i + 3] = a0, a1, a2, a3
        for i in range(n - n % 4, n):
            a0, r0 = np.float32(0), weights[start + i * m :]
            for j in range(m):
                a0 += r0[j] * slopes[j]
            before[i] = a0
    return value


@inner_kernel("f8(f4[::1], i8[::1], f4[::1], i8[::1], f8[::1], f8[::1], f8[::1], f4[:,::1])", fastmath=_FAST)
def _correction(
    weights: Array,
    sizes: Indices,
    support: Array,
    support_sizes: Indices,
    limits: Array,
    z: Array,
    gradient: Array,
    work: Array,
) -> float:
    """r + log sigmoid(c). `gradient` is that of the whole component, with its normal."""
    value = min(_network(weights, sizes, z, work), limits[0])
    factor = (value < limits[0]) * (1.0 + limits[3] * (limits[1] < value < limits[2]))
    value += limits[3] * (min(max(value, limits[1]), limits[2]) - limits[1])
    for j in range(len(z)):
        gradient[j] = factor * work[0, j] - z[j]
    if len(support):
        odds = _network(support, support_sizes, z, work)
        small = math.exp(-abs(odds))
        value += min(odds, 0.0) - math.log1p(small)
        for j in range(len(z)):
            gradient[j] += work[0, j] * (small if odds > 0.0 else 1.0) / (1.0 + small)
    return value


@inner_kernel("void(f8[:,::1], f8[::1], f8[::1])", fastmath=_FAST)
def _to_point(frame: Array, z: Array, u: Array) -> None:
    for j in range(len(u)):
        u[j] = frame[0, j]
    for i in range(len(u)):
        for j in range(len(u)):
            u[j] += z[i] * frame[1 + len(u) + i, j]


@inner_kernel("f8(f8[:,:,::1], f8[:,::1], f8[::1], f8[:,::1], f8[::1])", fastmath=_FAST)
def _mixture(frames: Array, constants: Array, u: Array, Z: Array, shares: Array) -> float:
    """The mixture's log density. It writes each component's z, and its probability given u."""
    largest = -math.inf
    for k in range(len(frames)):
        z, squares = Z[k], 0.0
        for j in range(len(u)):
            z[j] = 0.0
        for i in range(len(u)):
            gap, row = u[i] - frames[k, 0, i], frames[k, 1 + i]
            for j in range(len(u)):
                z[j] += gap * row[j]
        for j in range(len(u)):
            squares += z[j] * z[j]
        shares[k] = constants[k, 0] - constants[k, 1] - 0.5 * squares
        largest = max(largest, shares[k])
    total = 0.0
    for k in range(len(frames)):
        shares[k] = math.exp(shares[k] - largest)
        total += shares[k]
    for k in range(len(frames)):
        shares[k] /= total
    return largest + math.log(total)


@inner_kernel("f8(f8)")
def _uniform(normal: float) -> float:
    return 0.5 * math.erfc(normal / math.sqrt(2.0))


@kernel(
    "UniTuple(f8, 2)(f8[::1], f8[:,:,::1], f8[:,::1], f4[:,::1], i8[::1], f4[:,::1], i8[::1], "
    "f8[::1], f8, f8, f8[:,::1], f8[:,::1])",
    fastmath=_FAST,
)
def screen_steps(
    u: Array, frames: Array, constants: Array, weights: Array, sizes: Indices, support: Array, support_sizes: Indices,
    limits: Array, power: float, duration: float, noise: Array, tally: Array,
) -> tuple[float, float]:  # fmt: skip
    """Move `u` by a step for each row of `noise`, which has d + 9 standard normals. Returns the screen at the end, and
    the number of moves that were accepted.

    A step is a jump to the same z in another component (Wang, Jones and Meng 2022), a Hamiltonian path, and another
    jump, so it is reversible. A `power` below 1 flattens each component. `tally[k]` gains a path's probability of
    acceptance, 1, and its number of gradients.
    """
    K, d, widest = len(frames), len(u), len(u)
    for size in sizes:
        widest = max(widest, size)
    for size in support_sizes:
        widest = max(widest, size)
    work, memory = np.empty((2 * max(len(sizes), len(support_sizes)), widest), np.float32), np.empty((K + 4, d))
    Z, shares, accepted = memory[4:], np.empty(K), 0.0
    gradient, trial, slope, momentum = memory[0], memory[1], memory[2], memory[3]
    for step in range(len(noise) + 1):
        mixture, k, is_last = _mixture(frames, constants, u, Z, shares), 0, step == len(noise)
        if is_last:  # the screen must depend on u alone, to the last digit
            for j in range(K):
                k = j if shares[j] > shares[k] else k
        else:
            left = _uniform(noise[step, d])
            while k < K - 1 and left > shares[k]:
                left, k = left - shares[k], k + 1
        z = Z[k]
        value = _correction(weights[k], sizes, support[k], support_sizes, limits, z, gradient, work)
        if is_last:
            break
        normals, before = noise[step, d + 1 :], accepted
        for stage in range(3):
            other, log_ratio, reached = k, -math.inf, value
            for j in range(d):
                trial[j] = z[j]
            if stage == 1:
                # Varying the step and the length avoids resonance, and lets some paths into narrow places.
                length = duration * math.exp(0.25 * normals[6])
                count = int(length / (constants[k, 2] * math.exp(-0.5 * abs(normals[7])))) + 1
                leap, count, log_ratio = length / count, min(count, _MOST_LEAPFROGS), 0.0
                for j in range(d):
                    momentum[j] = noise[step, j] + 0.5 * leap * power * gradient[j]
                    log_ratio += 0.5 * (noise[step, j] ** 2 + power * z[j] ** 2)
                for made in range(count):
                    for j in range(d):
                        trial[j] += leap * momentum[j]
                    reached = _correction(weights[k], sizes, support[k], support_sizes, limits, trial, slope, work)
                    for j in range(d):
                        momentum[j] += (leap if made < count - 1 else 0.5 * leap) * power * slope[j]
                for j in range(d):
                    log_ratio -= 0.5 * (momentum[j] ** 2 + power * trial[j] ** 2)
                log_ratio += power * (reached - value)
                tally[k, 0] += math.exp(min(log_ratio, 0.0)) if log_ratio > -700.0 else 0.0
                tally[k, 1], tally[k, 2] = tally[k, 1] + 1, tally[k, 2] + count + 3
            elif K > 1:
                other = (k + 1 + min(int((K - 1) * _uniform(normals[3 + stage])), K - 2)) % K
                reached = _correction(weights[other], sizes, support[other], support_sizes, limits, z, slope, work)
                log_ratio = power * (reached + constants[other, 0] - value - constants[k, 0])
            if log_ratio > -700.0 and _uniform(normals[stage]) < math.exp(min(log_ratio, 0.0)):
                k, value, accepted = other, reached, accepted + 1
                for j in range(d):
                    z[j], gradient[j] = trial[j], slope[j]
        if accepted > before:
            _to_point(frames[k], z, u)
    return mixture + value, accepted
