"""Each expression is run by NumPy and traced, and both must give the same types and values."""

import copy
import itertools
import math
import numbers
import textwrap
import warnings

import numpy as np
import pytest
import scipy.linalg
import scipy.special

import eqsat
from eqsat.frontends.tracer.numpy.elementwise.formulas import NUMPY, SCIPY_SPECIAL

RNG = np.random.default_rng(0)
ARGUMENTS = {
    "x": RNG.standard_normal((3, 4), np.float32),
    "t": RNG.standard_normal((2, 3, 4)),
    "v": RNG.standard_normal(4, np.float32),
    "m": RNG.standard_normal((2, 4, 4)),
    "h": RNG.standard_normal((3, 4)).astype(np.float16),
    "z": RNG.standard_normal((4, 8)).view(complex),
    "n": np.array([[1, np.nan, -0.0, 1], [np.inf, 2, 2, -np.inf], [np.nan] * 4], np.float32),
    "k": RNG.integers(-128, 128, (3, 4), np.int8),
    "u": RNG.integers(0, 256, 4, np.uint8),
    "b": RNG.random((3, 4)) < 0.5,
    "p": np.array([2, -1, 0, 2], np.int32),
    "e": np.zeros((0, 3), np.float32),
    "o": np.array(1),
    "i": -2,
    "s": 0.75,
}
GLOBALS = {"np": np, "la": np.linalg, "eqsat": eqsat, "copy": copy, "math": math}
GLOBALS |= {"sl": scipy.linalg, "special": scipy.special}
GLOBALS["C"] = np.arange(12.0).reshape(3, 4)

EXPRESSIONS = """
b**2; i**2 * k; 2.0**i * x; z**0.5; x.astype(float, order="C"); np.ones_like(x, order="C")
x + 1; 2.5 * k; k + u; k / 2; x * s; k * i; k * s; x + np.float64(1); x + C; C - x; h * 2; z * x[0]
x * (s + 1); x * np.exp(s); x + [1, 2, 3, 4]; v * [s, s, 1, v[0]]; b + b; b * 2; -k; ~b; abs(z); +x
k < 1000; u > -1; u == i; k > 0.5; k // i; 7 % k; divmod(x, 0.3); x**2; 2**x; k**2; n**0.5; k << 2
round(s); round(s, 1); np.add(k, k, dtype=float); np.multiply.outer(v, x); x.astype(int)
x.astype(bool); z.astype(bool); z.real; z.imag; x.imag; z.conj(); np.angle(z); x.round(1)
k.round(-1); z / (z + 1j); np.where(b, x, 0); np.where(x, 1, 2.5); np.where(b, k, u)
np.select([x > 1, b], [x, 2], -1); x.clip(-0.5, 0.5); np.clip(n, 0, None); np.clip(u, -1, 300)
k.clip(max=0.5); np.nan_to_num(n); np.isclose(n, n); np.isclose(n, 1, equal_nan=True)
np.allclose(x, x + 1e-9); np.array_equal(x, x); np.polyval([1, 2, 3], x); np.polyval(v, 2)
np.convolve(v, [1, 2]); np.convolve(p[:2], v, "same"); np.convolve(u, u[:3], "valid"); np.fft.fft(x)
np.fft.ifft(z, 6, 0, "ortho"); np.fft.rfft(k, 3, norm="forward"); np.fft.irfft(z); np.fft.fft2(t)
np.fft.ifftn(z); x.sum(); k.sum(0); u.sum(); b.sum(-1, keepdims=True); h.sum(); t.sum((0, -1))
k.sum(dtype=np.int8); x.sum(()); e.sum(0); x.sum(1, where=b, initial=2); k.prod(1); n.max(1)
n.min(0); b.max(); z.sum(0); e.max(0, initial=-1); x.any(); b.all(0); k.mean(); h.mean(0)
x.mean(1, keepdims=True); b.mean(); z.mean(); x.mean(0, where=b); x.var(); k.std(0, ddof=1)
z.var(1); x.var(1, where=b); np.ptp(x, 0); e.mean(0); np.nansum(n, 1); np.nanmean(n, 0)
np.nanstd(n, 0); np.nanvar(n, 1); np.nanprod(n, 0); np.nanmax(n, 1); np.nanmin(n)
np.count_nonzero(n, axis=0); np.average(x, 1, v); np.average(k, weights=b); np.average(k)
x.cumsum(); k.cumsum(0); b.cumsum(1); t.cumprod(-1); e.cumsum(0); np.maximum.accumulate(n, 1)
np.add.reduce(x); np.bitwise_xor.reduce(k, 1); np.logical_or.reduce(x); n.argmax(1); n.argmin(0)
x.argmax(); b.argmax(1, keepdims=True); k.argmin(keepdims=True); np.sort(n); np.sort(k, None)
np.argsort(n, 0, "stable"); np.median(n, 1); np.median(k); np.median(t, (0, 2))
np.median(x, 0, keepdims=True); np.searchsorted(np.sort(v), n)
np.searchsorted([0, 1, 2], n, "right"); x[i]; x[:, i]; t[i, ::-1, i]; x[p % 3]; x[:, p]; t[:, p, p]
t[i, :, p]; t[p % 2, None, p]; x[[i, 0]]; x[C > 4]; t[:, C > 4]; x[[]]; x[()]
x[np.ix_([0, 2], [1, 3])]; x[..., u % 4]; x.T; t.mT; t.transpose(1, 0, 2); t.transpose((2, 0, 1))
t.swapaxes(0, -1); np.moveaxis(t, 0, -1); t.reshape(-1, 2); t.reshape((4, 6), order="F"); x.ravel()
x.flatten("F"); x[:1].squeeze(); e.reshape(3, 0); np.expand_dims(x, (0, -1)); np.atleast_2d(v)
np.atleast_3d(x); np.broadcast_to(v, (2, 4)); np.flip(t, (0, 2)); np.fliplr(x); np.flipud(x)
np.broadcast_arrays(x, v); np.meshgrid(v, p[:2]); np.meshgrid(v, [1, 2], indexing="ij")
np.concatenate([x, k], 1); np.concatenate([x, v], None); np.stack([x, C], -1); np.stack([s, v[0]])
np.hstack([v, 1]); np.vstack([x, v]); np.dstack([x, x]); np.column_stack([v, x.T])
np.append(v, [1, 2]); np.split(x, 2, 1); np.array_split(v, 3); np.split(v, [1, 1, 9]); np.take(x, p)
x.take(1, 1); np.take_along_axis(x, x.argsort(1), 1); x.repeat(2); x.repeat([1, 0, 2], 0)
np.tile(x, 2); np.tile(v, (2, 1, 3)); np.roll(x, 5); np.roll(x, (1, -1), (0, 1)); np.pad(x, 1)
np.pad(k, ((0, 1), (2, 0)), constant_values=7); np.pad(x, (2, 5), "reflect"); np.pad(v, 2, "edge")
np.diff(x, 2); np.diff(b, axis=0); np.zeros_like(k); np.ones_like(x, int, shape=2)
np.full_like(k, s + 2); np.zeros(3, like=x); np.ones(2, int, like=x); np.empty(0, like=x)
np.identity(2, like=x); np.tri(2, like=x); np.full((2, 4), v, like=x); np.eye(3, like=x)
np.arange(4, like=x); np.asarray(C, like=p)[p % 3]; np.array([[s, 1], [v[0], i]], like=x)
x * np.size(x) * np.ndim(x) * len(x); x.astype(np.result_type(k, s)); sum(x); x @ v; v @ v; v @ x.T
C @ m; t @ m; m[:1] @ m; k @ k.T; b @ b.T; h @ h.T; z @ z; e.T @ e; k @ u; x.dot(2); np.dot(t, m)
np.inner(x, t); np.outer(x, [1, 2]); np.vdot(z, z); np.vecdot(z, v); np.tensordot(t, x)
np.tensordot(t, m, ([0, 2], [0, 1])); np.kron(x, v); np.cross(x.T, [1, 2, 3])
np.einsum("ij,kj", x, x); np.einsum("bii->bi", m); np.einsum("...j,j", t, v)
np.einsum("ij,j,kj->ik", x, v, x, optimize=True); np.einsum("ij,ij->j", x[:1], x)
np.einsum("ij->", k); np.einsum("ij->ji", x); np.diag(v); np.diag(v, -2); np.diag(v, 1)
np.diag(n, 1); np.diag(x.T, -1); x.diagonal(9); t.diagonal(0, 2, 1); k.trace(); np.trace(m, 1, 1, 2)
np.tril(n); np.triu(t, 1); np.tril(v, -1); la.norm(x); la.norm(k, axis=1, keepdims=True); la.norm(z)
la.norm(v, 3); la.norm(v, 0); la.norm(v, -np.inf); la.norm(x, 1); la.norm(t, np.inf, (2, 0))
la.cholesky(m @ m.mT); la.cholesky(z @ z.conj().T, upper=True); la.solve(m, v); la.solve(m[0], m)
la.solve(z, k.T); la.inv(m); la.inv(k[:, :3]); la.det(m); la.det(z); la.det(m * 0); la.slogdet(m)
la.inv(x[:, :3]); la.matrix_power(m, 5); la.matrix_power(m, -1); la.matrix_power(k[:, :3], 0)
la.multi_dot([x, m[0], v]); np.concatenate([v, s], None); k.clip(0.5, v[0]); np.take(x, [])
np.allclose(x, x) + np.array_equal(x, x); v / np.count_nonzero(x); np.fft.irfft(h); round(i, 1)
[round(s / 0.75 * c, 2) for c in (0.285, 2.675, 0.125, -0.015, 0.025, 1e300)]; x * copy.copy(s)
np.convolve(t[0, 0], n[1, :3]); np.convolve(x.ravel(), n[1], "same")
np.convolve(v, n[1, 2:], "same"); ~(s > 0)
np.add(v, 1, where=C > -1, out=None); np.array([v[0], s])
np.array([[v[0], 1], [0, v[1]]], np.float32); np.asarray(x); np.asarray(s); np.array(v, ndmin=3)
np.ascontiguousarray(x.T); np.full(3, s); np.full_like(C, v); np.float32(s); np.sum([v, v], 0)
np.exp([s, 1]); np.dot(C, [s, s, 1, 2]); C.dot(v); C[p % 3]; C[i, 1:]; C.take(p); np.arange(9)[p]
np.eye(4)[i]; np.eye(4).dot(v); np.take(C, p); np.int8(v * 9); np.zeros(4) + v; float(v[0]) * x
int(v[0] * 9) * k; complex(s, v[0]); bool(s) + 1; x.sum().item() * h; v.tolist(); math.exp(v[0]) * x
math.log(s, 2); math.floor(-s) * k; math.atan2(s, i); math.erf(s); max(s, i * 1.0); max(v)
min(v[0], v[1], v[2]); max(n[0, 1], v[0]); max(v[0], n[0, 1]); min(y for y in v); x.flat[5]
x[b].sum(); x[x > 0].mean(); k[b].max(); t[:, b].min(1); (x[b] * k[b]).std(ddof=1); len(x[b])
t[t[:, 0, 0] < 9].size; x[b[:, 0] | True].sum(1).prod(); C[b].sum(); np.nonzero(b)[1].sum()
np.linspace(s, 2, 5); np.linspace(v, 2, 3, False, True, axis=1); np.linspace(i, 9, 4, dtype=int)
np.linspace(v[0], 1, 1); np.linspace(s, 1, 0); np.cov(x); np.cov(v); np.cov(x, k, False, ddof=0)
np.cov(z, bias=True); np.cov(x, fweights=[1, 2, 3, 1], aweights=abs(v)); np.cov(x[:1], rowvar=False)
np.corrcoef(x); np.corrcoef(v, p); np.corrcoef(z); np.corrcoef(v); np.gradient(x); np.gradient(k, s)
np.gradient(t, np.sort(v), axis=-1, edge_order=2); np.gradient(x, 2, [0, 1, 3, 7], edge_order=2)
np.gradient(n[0], np.arange(4)); np.trapezoid(x); np.trapezoid(t, v); np.trapezoid(k, x, axis=0)
np.interp(x, np.sort(v), p); np.interp(n, [0, 1, 2], v[:3], -5, s); np.interp(s, [0, 1], z[0, :2])
np.interp(t, np.linspace(-2, 2, 60), np.arange(60) ** 2); np.interp(x * 9, v, p, period=3)
np.interp(x, [-1, 0, 1, 2], n[1]); np.interp(n, [1], [2]); np.percentile(x, 5); np.quantile(k, s)
np.quantile(t, [0, 0.3, 1], (0, 2), keepdims=True); np.percentile(n, [50], 1); np.quantile(x, v * 0)
np.quantile(k, 0.5, 1, method="nearest"); np.percentile(x, 40, 0, method="midpoint")
np.quantile(x, [0.4], method="lower"); np.percentile(u, 40, method="higher"); np.sinc(n); np.sinc(k)
np.block([[x, k], [v, p]]); np.block([s, v, 1]); np.block([[[x]], [[C]]])
np.bincount(u % 7, None, 7); np.bincount([0, 3, 3, 1], v); np.bincount(b[0], v, minlength=2)
np.histogram(x); np.histogram(k, 3); np.histogram(t, 50, (-1, 1), weights=t)
np.histogram(n, [-1, 0, 1, 2], density=True); np.histogram(x * 0, 4); np.histogram(C, 2, weights=x)
np.histogram(x, np.sort(v)); np.digitize(x, [0, 1]); np.digitize(k, [50, 0, -50], True)
np.searchsorted(np.arange(-100, 100) // 3, k, "right")
np.searchsorted(np.sort(m, None)[[*range(32), 31]], t * 3); np.fft.rfft2(t); np.fft.irfft2(z)
np.fft.rfftn(t, (3, 2), (2, 0), "ortho"); np.fft.irfftn(z, (5, 3), (0, 1)); np.fft.fft2(x, (2, 6))
np.fft.rfftn(t.reshape(2, 3, 2, 2)); np.fft.irfftn(z.reshape(2, 2, 2, 2)); np.fft.fftshift(x)
np.fft.ifftshift(t, 1); np.correlate(z[0], v[:2], "same"); np.correlate(v[:2], z[0], "same")
np.correlate(v, x.ravel(), "full"); np.diff(x, prepend=0, append=k); np.delete(x, [0, 2], 1)
np.rot90(t, 3, (2, 0)); np.lib.stride_tricks.sliding_window_view(x, (2, 3)); np.vander(v, 3)
np.isposinf(n); la.trace(m); la.diagonal(m, offset=1); la.norm(x, 2)
la.norm(t, "nuc", (0, 2), True); la.norm(z, -2); la.vector_norm(t, axis=(0, 2), ord=1)
la.matrix_norm(t); la.cond(m); la.cond(z, 1); la.qr(t); la.qr(x.T, "complete"); la.qr(z, "r")
la.qr(x, "raw"); la.eigvalsh(m, "U"); la.svdvals(k); la.eigh(z).eigenvalues; abs(la.eigh(m)[1])
la.svd(x).S; [abs(y) for y in la.svd(t, False)]; la.svd(z, compute_uv=False, hermitian=True)
la.pinv(t); la.pinv(z[:3]); la.pinv(np.outer(p, p), 1e-9); la.lstsq(x.T, v); la.lstsq(t[0], k)
la.lstsq(z[:, :2], m[0], rcond=-1); la.matrix_rank(m); la.lstsq(np.outer(p, p), v)[::2]
la.matrix_rank(np.outer(v, v)); la.matrix_rank(x, 0.9); sl.solve(m[0], v)
sl.solve(z, m[0], assume_a="her"); sl.solve(m[0], m[1], True, assume_a="sym")
sl.solve(m[0] @ m[0].T, v, assume_a="pos", check_finite=False); sl.solve(m[0], v, transposed=True)
sl.inv(x[:, :3]); sl.det(np.diag(v * 0 + 2)); sl.det(z); sl.lu_factor(m[0]); sl.lu(x.T)
sl.lu(z, True); sl.lu(m[0], p_indices=True); sl.lu_solve(sl.lu_factor(z), v, 2)
sl.cholesky(x @ x.T); sl.qr(x.T); sl.lu_solve(sl.lu_factor(C[:, 1:] ** 3), t[0])
sl.cho_solve(sl.cho_factor(z @ z.conj().T), m[0])
sl.cho_solve(sl.cho_factor(m[0] @ m[0].T, True), v); sl.solve_triangular(z, v, "C", True, True)
sl.qr(x.T, mode="economic"); sl.qr(z, mode="r"); sl.eigvalsh(m[0], subset_by_index=[1, 2])
[abs(y) for y in sl.eigh(m[0], m[1] @ m[1].T + np.eye(4), lower=False)]; sl.svd(x)[1]; sl.pinv(t[0])
sl.svdvals(z); x * sl.norm(x, 1); x * sl.norm(v)
np.r_[0, v, 1:3]; np.c_[v, x.T]; np.meshgrid(v, p, sparse=True); np.unravel_index(u % 12, (3, 4))
np.logspace(s, 2, 3); np.partition(v, 2)[2]; np.argpartition(x, 1)[:, 1]; np.nanargmax(n[:2], 1)
np.nanargmin(n); np.isin(p, [2, 0]); special.logsumexp(n, 1); special.logsumexp(k)
special.softmax(x); special.logsumexp(x - np.inf, 0, keepdims=True); special.log_softmax(t, -1)
"""

PROGRAMS = """
x += 1; x *= C; return x

y = x; y -= v; return x

y = x[0, 0]; total = y; total += 1; x[0, 0] = 5; return y, total, x

row = x[1]; row *= 2; x[:, ::-2] += 1; return x, row

y = x.T[1:]; y[0][1] = 9; x /= 2; return x, y

for row in x: row -= row.max()
return x

y = x[[0, 1]]; y += 1; w = x.copy(); w[0] = 0; return x, y, w

y = (x + 1).reshape(-1); y[5] = 0; return y

x[1:] = x[:-1]; k[0] = 2.9; v[:] = C[:1]; return x, k, v

x[i] = v; t[:, i, 1:] *= s; v[p] = np.arange(4); return x, t, v

x[x < 0] = 0; t[t[:, 0, 0] > 0] = v; k[C > 4] += 1; return x, t, k

np.add.at(v, p, 1); np.maximum.at(x, (p % 3, p), v); np.subtract.at(t, 0, 2); return v, x, t

np.exp(x, out=x, where=b); v.sort(); k.fill(3); m[0] @= m[1]; return x, v, k, m

np.clip(x, 0, 1, out=x); x.sum(0, out=v); return x, v, x.mean(out=None)

a, c, d = x[o], x[np.array(2), :], x[p[2]]; a += 1; c += 1; d += 1; return x, a, c, d

same = o; same += 1; cell = x[0, 0, ...]; cell *= 2; return o, x

y = np.where(s > 0, v[0], 0); same = y; same += 1; w = y.copy(); w += 1; return y, w

y = x.sum(); np.atleast_1d(y)[0] = 1; y[None][0] = 2; return y

y = x[:, 0].reshape(3, 1); y[1] = 7; v.reshape(2, 2)[1] = 0; return x, v

np.maximum.at(k, (0, [0, 1]), np.array([300, -300])); return k

x[x > 0] = 1 / x[x > 0]; t[:, b] += x[b]; k[b] = C[b] * 2; v[v < 0] **= 2; return x, t, k, v

x[b[:, 0]] /= x[b[:, 0]].sum(1, keepdims=True); t[..., v > 0] = 1; return x, t

y = x[b]; same = y; y += 1; x[...] = 0; x[b] = np.where(same > 1, same, 0).clip(0, 2); return x

x[b[:, 0], 1] = x[b[:, 0]][:, 2]; at = np.where(b); k[at] = -k[at]; t[1][at] = at[0]; return x, k, t

y = np.zeros((3, 4)); row, flat = y[1], y.ravel(); row += v; flat[0] = s; return y, row, flat, y.T

y = np.eye(4); y[0, 1] = 7; y[i] *= 2; y[p[0], 0] = 3; np.fill_diagonal(y[1:], v[:2]); return y

y = np.ones((3, 4), int); y[b] = 5; w = np.empty(4); np.abs(v, out=w); return y, w

y = np.arange(4.0) * 2; np.add.at(y, p, v); w = C.copy(); np.copyto(w, x, where=b); return y, w

y = np.ndarray((2, 2), np.float32); y.fill(s); y.flat[::3] = v[:2]; x.flat[1] = 0; return y, x

y = np.zeros(()); same = y; y += s; first, second = np.split(w := np.ones(8), 2); second -= v
return same, w, first

y = np.zeros(4); w = np.asarray(y); copied = np.array(y); y[:] = v; return w, copied

y = np.zeros((2, 4)); np.sum(x, 0, out=y[0], dtype=float)
for row in y: row += v
return y

def step(j, total): y = np.zeros(4); y[j] = x[j, 0]; return total + y + C[j]
return eqsat.fori_loop(0, 3, step, np.zeros(4))

y = np.zeros(4, complex); part = y.real; y.imag = v; y += z[0]; z.real[0] *= 2; return y, part, z

x[b] = np.interp(x[b], [0, 1], v[:2]) + np.polyval(v, np.float64(x[b])); y = np.zeros(4)
for at, value in np.ndenumerate(v): y[at] = value
return x, y, x[b].shape[0], np.count_nonzero(k[b])

table = np.ones(4); y = v + table; table[0] = 5; return y, v + table

out = np.zeros((2, 4), like=x)
for j in range(2): out[j] = x[j] * j
return out

return eqsat.fori_loop(0, 3, lambda j, total: total + x[j] @ v * j, 0)

def step(j, rows): rows[j] = rows[j - 1] * s + x[j]; return rows
start = np.ones((3, 4), np.float32)
return eqsat.fori_loop(1, p[0] + 1, step, start), start

return eqsat.fori_loop(5, 2, lambda j, y: y + 1, x)

def step(state): return {"count": state["count"] + 1, "y": state["y"] / 2}
end = eqsat.while_loop(lambda state: abs(state["y"]).max() > s / 9, step, {"y": x, "count": 0})
return end["y"], x * end["count"]

def inner(j, y): return eqsat.cond(x[j, 0] > 0, lambda: y + x.T[:, j], lambda: y * v)
return eqsat.fori_loop(0, 2, lambda _, y: eqsat.fori_loop(0, 3, inner, y), v)

def clear(y): y[0] = 0; return y, 1
y, scale = eqsat.cond(s > 0, clear, lambda y: (y, v[0]), x)
return y * scale, x, eqsat.cond(False, clear, lambda y: y, x)

row = x[0]; x += 1
return eqsat.fori_loop(0, 2, lambda j, y: y + row, v), row
"""


def flat(result):
    if isinstance(result, tuple | list):
        return [leaf for part in result for leaf in flat(part)]
    return [np.asarray(result)]


def by_numpy(function, arguments):
    with warnings.catch_warnings(action="ignore"):
        return flat(function(*(x.copy() if isinstance(x, np.ndarray) else x for x in arguments)))


def assert_same(got, expected, note=""):
    for ours, theirs in zip(flat(got), expected, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), note
        if theirs.dtype.kind in "fc":
            tolerance = {2: 2e-3, 4: 1e-5, 8: 1e-11}[theirs.real.itemsize]
            np.testing.assert_allclose(ours, theirs, tolerance, tolerance / 10, err_msg=note)
        else:
            np.testing.assert_array_equal(ours, theirs, note)


def function_of(body):
    scope = dict(GLOBALS)
    exec(f"def function({', '.join(ARGUMENTS)}):\n{textwrap.indent(body, ' ')}", scope)
    return scope["function"]


def check(function, arguments, note=""):
    module = eqsat.trace(function, *arguments)
    assert_same(eqsat.interpret(module, *arguments), by_numpy(function, arguments), note)


@pytest.mark.parametrize("expression", EXPRESSIONS.strip().replace("\n", "; ").split("; "))
def test_an_expression_gives_what_numpy_gives(expression):
    check(function_of(f"return {expression}"), ARGUMENTS.values())


@pytest.mark.parametrize("body", PROGRAMS.strip().split("\n\n"))
def test_writes_loops_and_branches_give_what_numpy_gives(body):
    check(function_of(body), ARGUMENTS.values())


def test_a_traced_program_survives_printing_optimizing_and_compiling():
    function = function_of(
        "x[::2, 1:] += v[p[:3]]; np.add.at(v, p, 1)\n"
        "return la.solve(m, v), x.cumsum(1), n.argmax(1), np.sort(n), k // i, x % s, np.diag(v)"
    )
    module = eqsat.parse(str(eqsat.trace(function, *ARGUMENTS.values())))
    assert_same(eqsat.compile(module)(*ARGUMENTS.values()), by_numpy(function, ARGUMENTS.values()))


def test_type_tests_answer_as_for_the_real_values():
    kinds = [np.ndarray, np.generic, np.floating, np.integer, float, int, bool, numbers.Number]

    def function(*arguments):
        x, o, s = (arguments[list(ARGUMENTS).index(name)] for name in "xos")
        values = [*arguments, x[0, 0], x.sum(dtype=float), s > 0, o + 1, o.copy(), o.T, o[()]]
        values += [np.copy(s), x[:1, 0].squeeze(), x[0, 0].astype(int), np.zeros_like(s), x[o, o]]
        return [[np.isscalar(y), *(isinstance(y, kind) for kind in kinds)] for y in values]

    check(function, ARGUMENTS.values())


@pytest.mark.parametrize("name", ["solve", "inv", "det", "slogdet", "cholesky"])
def test_linalg_computes_single_precision_in_double(name):
    powers = np.vander(np.linspace(0, 1, 50), 5).astype(np.float32)
    arguments = [powers.T @ powers, powers.sum(0)][: 1 + (name == "solve")]
    check(getattr(np.linalg, name), arguments)


def edge_values(dtype):
    if np.dtype(dtype).kind == "f":
        values = [0.0, -0.0, 1, -1, 0.1, 0.5, -2.5, 3, -7, 8, 1000, np.inf, -np.inf, np.nan]
    elif dtype is bool:
        values = [False, True]
    else:
        values = [0, 1, 2, 7, 70, np.iinfo(dtype).max, np.iinfo(dtype).min]
        values += [-1, -7] * (np.dtype(dtype).kind == "i")
    return np.array(values, dtype)


UFUNCS = [getattr(np, name) for name in NUMPY] + [getattr(scipy.special, n) for n in SCIPY_SPECIAL]
TYPES = [bool, np.int8, np.uint8, np.int64, np.uint64, np.float16, np.float32, np.float64]
MIXED = [(np.int8, np.uint8), (np.int64, np.uint64), (np.uint64, np.int8), (np.int64, np.float32)]
SIGNED_ZEROS = {"floor_divide", "remainder", "sign", "trunc", "copysign", "rint", "fmod"}


@pytest.mark.parametrize("ufunc", UFUNCS, ids=lambda ufunc: ufunc.__name__)
def test_a_ufunc_gives_what_numpy_gives_at_the_edges(ufunc):
    for types in [(each,) * ufunc.nin for each in TYPES] + MIXED * (ufunc.nin == 2):
        arguments = np.meshgrid(*map(edge_values, types))
        if ufunc is np.power and np.result_type(*types).kind == "i":
            arguments = arguments[0], arguments[1].clip(0, 70)
        if ufunc is np.reciprocal and arguments[0].dtype.kind != "f":
            continue
        try:
            expected = by_numpy(ufunc, arguments)
        except TypeError:
            with pytest.raises(eqsat.Error):
                eqsat.trace(ufunc, *arguments)
            continue
        got = eqsat.interpret(eqsat.trace(ufunc, *arguments), *arguments)
        assert_same(got, expected, str(types))
        if ufunc.__name__ in SIGNED_ZEROS:
            assert (np.signbit(got) == np.signbit(expected[0]))[got == 0].all(), types


def test_random_keys_read_and_write_what_numpy_does():
    rng = np.random.default_rng(1)
    x = np.arange(60.0).reshape(3, 4, 5)
    items = [None, ..., 1, -1, "i", "p", [[0], [-2]], np.array([True, False, True, True])]
    items += itertools.starmap(slice, [(None,), (1, 3), (None, None, -2), (3, 0, -1), (2, 2)])

    def function(x, i, p):
        key = tuple({"i": i, "p": p}[item] if isinstance(item, str) else item for item in chosen)
        picked = x[key].copy()
        x[key] = -np.arange(picked.size).reshape(picked.shape)
        return picked, x

    arguments, valid = (x, -3, np.array([2, -3, 1])), 0
    for _ in range(600):
        chosen = [items[index] for index in rng.integers(len(items), size=rng.integers(1, 5))]
        try:
            by_numpy(function, arguments)
        except IndexError:
            with pytest.raises(eqsat.Error):
                eqsat.trace(function, *arguments)
        else:
            check(function, arguments, str(chosen))
            valid += 1
    assert valid > 300
