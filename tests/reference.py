"""LeNet-5 in float64 NumPy, unit by unit, from the paper's description. It shares no code with the product."""

import numpy as np

# Table I as the paper prints it: a row for each S2 map, a column for each C3 map.
TABLE = [
    "X...XXX..XXXX.XX",
    "XX...XXX..XXXX.X",
    "XXX...XXX..X.XXX",
    ".XXX..XXXX..X.XX",
    "..XXX..XXXX.XX.X",
    "...XXX..XXXX.XXX",
]


def f(a):
    return 1.7159 * np.tanh(2 * a / 3)


def correlate(maps, kernel):
    """[N, H, W] with one 5x5 kernel."""
    side = maps.shape[1] - 4
    return sum(kernel[i, j] * maps[:, i : i + side, j : j + side] for i in range(5) for j in range(5))


def subsample(maps, coefficients, biases):
    sums = maps[:, :, 0::2, 0::2] + maps[:, :, 0::2, 1::2] + maps[:, :, 1::2, 0::2] + maps[:, :, 1::2, 1::2]
    return f(np.stack([coefficients[m] * sums[:, m] + biases[m] for m in range(len(biases))], axis=1))


def stages(weights, images):
    """`weights` maps the names in a run's safetensors file to arrays; `images` is uint8 [N, 1, 32, 32]."""
    w = {name.replace(".sum.", " "): np.asarray(array, np.float64) for name, array in weights.items()}
    x = -0.1 + images[:, 0].astype(np.float64) / 255 * (1.175 + 0.1)
    out = {}
    out["C1"] = f(np.stack([correlate(x, w["C1 weight"][m, 0]) + w["C1 bias"][m] for m in range(6)], axis=1))
    out["S2"] = subsample(out["C1"], w["S2 weight"], w["S2 bias"])
    kernels = iter(w["C3 weight"])
    c3 = [
        w["C3 bias"][m] + sum(correlate(out["S2"][:, i], next(kernels)) for i in range(6) if TABLE[i][m] == "X")
        for m in range(16)
    ]
    assert next(kernels, None) is None
    out["C3"] = f(np.stack(c3, axis=1))
    out["S4"] = subsample(out["C3"], w["S4 weight"], w["S4 bias"])
    c5 = [(out["S4"] * w["C5 weight"][unit]).sum(axis=(1, 2, 3)) + w["C5 bias"][unit] for unit in range(120)]
    out["C5"] = f(np.stack(c5, axis=1))
    out["F6"] = f(np.stack([out["C5"] @ w["F6 weight"][unit] + w["F6 bias"][unit] for unit in range(84)], axis=1))
    out["output"] = np.stack([((out["F6"] - code) ** 2).sum(axis=1) for code in w["output.prototypes"]], axis=1)
    return out


def distances(weights, images):
    return stages(weights, images)["output"]
