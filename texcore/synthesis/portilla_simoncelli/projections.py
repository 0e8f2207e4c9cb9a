"""Minimal changes that give signals a target statistic (Portilla and Simoncelli 2000, appendix A)."""

from functools import cache
from math import comb, pi

import torch
from torch import Tensor

from texcore.synthesis.portilla_simoncelli import statistics
from texcore.synthesis.portilla_simoncelli.statistics import MIN_VARIANCE, compute_covariance

#: Band-limited signals make the linear systems nearly singular. These fractions of the variance regularize them.
_SPECTRAL_RIDGE, _MIXING_RIDGE = 1e-4, 1e-3
#: The linear solution can give negative power, or a large gain at frequencies with almost no power.
_GAIN_LIMITS = (0.05, 20)


def match_autocovariance(spectrum: Tensor, target: Tensor) -> Tensor:
    """Filter signals so that their central autocovariance is ``target``.

    The power is multiplied by 1 + Σ a(lag) cos(frequency · lag), which makes the new autocovariance linear in a.
    """
    max_lag = target.shape[-1] // 2
    current = statistics.compute_autocovariance(spectrum, 2 * max_lag)
    system = current.flatten(-2)[..., _index_lag_differences(max_lag, spectrum.device)]
    variance, expected = current[..., 2 * max_lag, 2 * max_lag, None, None], target[..., max_lag, max_lag, None, None]
    variance_ratio = (expected + MIN_VARIANCE) / (variance + MIN_VARIANCE)
    centre = current[..., max_lag : 3 * max_lag + 1, max_lag : 3 * max_lag + 1]
    system.diagonal(dim1=-2, dim2=-1).add_(_SPECTRAL_RIDGE * (variance[..., 0] + MIN_VARIANCE))
    weights = torch.linalg.solve(system, (target / variance_ratio - centre).flatten(-2)).view_as(target)
    row_basis, column_basis, _ = statistics.get_fourier_basis(spectrum.shape[-2], max_lag, spectrum.device)
    gain: Tensor = torch.cat((row_basis @ weights).chunk(2, -2), -1) @ column_basis
    return spectrum * gain.add_(1).clamp_(*_GAIN_LIMITS).mul_(variance_ratio).sqrt_()


@cache
def _index_lag_differences(max_lag: int, device: torch.device) -> Tensor:
    """Return the index of each pair of lags' difference in a flattened autocovariance up to 2 × ``max_lag``."""
    lags, width = torch.arange(2 * max_lag + 1), 4 * max_lag + 1
    flat = (lags[:, None] * width + lags).flatten()
    return (flat[:, None] - flat + width**2 // 2).to(device)


def match_covariances(
    signals: Tensor, target: Tensor, fixed: Tensor | None = None, cross: Tensor | None = None
) -> Tensor:
    """Mix (n, k, pixels) signals to have the covariance ``target``, and the covariance ``cross`` with ``fixed``.

    The part that ``fixed`` explains is replaced. The residual gets the optimal-transport map to the remaining
    covariance.
    """
    current = compute_covariance(signals, signals)
    if fixed is None or cross is None:
        return _compute_transport_map(current, target) @ signals
    inverse = torch.linalg.inv(_add_ridge(compute_covariance(fixed, fixed)))
    current_cross = compute_covariance(signals, fixed)
    old_weights, new_weights = current_cross @ inverse, cross @ inverse
    mixing = _compute_transport_map(current - old_weights @ current_cross.mT, target - new_weights @ cross.mT)
    return torch.baddbmm(mixing @ signals, new_weights - mixing @ old_weights, fixed)


def _compute_transport_map(current: Tensor, expected: Tensor) -> Tensor:
    """Return the symmetric M for which M ``current`` M = ``expected``."""
    root = _compute_matrix_sqrt(_add_ridge(current))
    inverse: Tensor = torch.linalg.inv(root)
    return inverse @ _compute_matrix_sqrt(root @ _add_ridge(expected) @ root) @ inverse


def _add_ridge(matrix: Tensor) -> Tensor:
    ridge = _MIXING_RIDGE * matrix.diagonal(dim1=-2, dim2=-1).abs().mean(-1) + MIN_VARIANCE
    return matrix + ridge[..., None, None] * torch.eye(matrix.shape[-1], device=matrix.device)


def _compute_matrix_sqrt(matrix: Tensor) -> Tensor:
    values, vectors = torch.linalg.eigh(matrix)
    return torch.matmul(vectors * values.clamp_min(MIN_VARIANCE**2).sqrt()[..., None, :], vectors.mT)


def match_shape(signals: Tensor, skewness: Tensor, kurtosis: Tensor) -> Tensor:
    """Set the skewness and then the kurtosis of (n, pixels) signals, preserving their mean and variance."""
    mean = signals.mean(-1, keepdim=True)
    centred = signals - mean
    deviation = centred.square().mean(-1, keepdim=True).sqrt().clamp_min(1e-12)
    return _match_moment(_match_moment(centred / deviation, 3, skewness), 4, kurtosis).mul_(deviation).add_(mean)


def _match_moment(x: Tensor, order: int, target: Tensor) -> Tensor:
    """Rotate standardised ``x`` towards its moment's gradient g, until the moment is ``target`` or stops improving.

    With g standardised and uncorrelated with x, cos(t) x + sin(t) g stays standardised, and its moment is a
    polynomial in cos(t) and sin(t).
    """
    g = x ** (order - 1)
    g -= g.mean(-1, keepdim=True)
    moment = (g * x).mean(-1, keepdim=True)
    g.addcmul_(x, moment, value=-1)
    gradient_std = g.square().mean(-1, keepdim=True).sqrt()
    direction = (target[:, None] - moment).sign()
    g *= direction / gradient_std.clamp_min(1e-3)
    xx, xg, gg = x * x, x * g, g * g
    pairs = [(xx, x), (xx, g), (gg, x), (gg, g)] if order == 3 else [(xx, xx), (xx, xg), (xx, gg), (gg, xg), (gg, gg)]
    angles, terms = _get_angle_grid(order, x.device)
    moments = torch.stack([torch.linalg.vecdot(a, b) for a, b in pairs], -1) @ terms / x.shape[-1]
    shortfall = (target[:, None] - moments) * direction
    before, after = shortfall[:, :-1], shortfall[:, 1:]
    # Each interval of the grid contributes a fraction from 0 to 1, up to the first one whose fraction is below 1.
    fraction = torch.where(after < before, before / (before - after), 0).clamp(0, 1)
    is_active = torch.cat([gradient_std > 1e-3, fraction[:, :-1] == 1], 1).cumprod(1)
    angle = (fraction * is_active * angles.diff()).sum(1, keepdim=True)
    return torch.addcmul(x * angle.cos(), g, angle.sin())


@cache
def _get_angle_grid(order: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Return a grid of angles, densest near zero, and the binomial terms of (cos + sin)^order at each."""
    angles = pi / 4 * torch.linspace(0, 1, 65, device=device) ** 2
    terms = [comb(order, j) * angles.cos() ** (order - j) * angles.sin() ** j for j in range(order + 1)]
    return angles, torch.stack(terms)
