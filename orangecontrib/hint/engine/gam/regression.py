"""A generalised linear model with Gaussian priors, whose variances are learned from the data.

Columns come in blocks that share a variance. The posterior is Laplace's approximation, score by score.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import lapack

from ..data.losses import Loss
from ..runtime.arrays import Floats, compute_offsets
from ..runtime.linear_algebra import map_row_chunks
from ..runtime.monitor import Monitor
from .lbfgs import minimise

_CONSTANT_VARIANCE = 400.0  # squared logits: as good as no prior
_MAX_VARIANCE = 400.0  # squared logits: where the classes can be told apart exactly, it would grow for ever

# The parameters' worth by which a variance is drawn to a wider one. More suits even effects, less a few strong ones.
_KIND_POOLING = 1.0  # that of a kind of block, to its first guess
_BLOCK_POOLING = 1.5  # that of a block, to its kind's
_SCORE_POOLING = 1.5  # that of one class's points, to the block's

# A round that changes the loss by less is the last: nats and a share of it, but never over the third share.
_SETTLED, _SETTLED_SHARE, _SMALL_CHANGE = 0.5, 0.002, 0.1
_SAME_CURVATURE = 0.03  # share of it that may have moved between rows: more blurs the leverages
_CLEARLY_LESS = 0.95  # share of the loss
_READING_WORK = 16  # multiplications that take as long as reading a number from memory
_LARGE_POINTS = 1.5  # logits, past which the loss is no longer close to a parabola
_MAX_LEVERAGE = 0.9  # past it, one step no longer tells what leaving the row out would do
_SCALES, _SCALE_DEVIATION = np.geomspace(0.6, 1.8, 12), 0.15  # factors on all points, and the prior of their log


@dataclass(eq=False)
class Block:
    owner: Any  # the term that it is a part of
    kind: str  # blocks of a kind are expected to have similar variances
    columns: Floats  # (columns, rows), float32, each with a mean of 0
    variance: Any  # one for all scores, or once fitted, one for each
    price: float = 0.0  # nats of evidence that it needs to stay
    coefficients: Floats = field(init=False)  # (scores, columns)
    first_variance: float = field(init=False)

    def __post_init__(self) -> None:
        self.first_variance = self.variance

    @property
    def points(self) -> Floats:
        """(scores, rows)"""
        return np.asarray(self.coefficients.astype(np.float32) @ self.columns)


class Regression:
    gradient: Floats  # (scores, rows), as are the next two
    curvature: Floats
    _held_out: Floats | None
    _last_grams: tuple[Floats, Floats] | None  # and the curvature that they are for

    def __init__(
        self, loss: Loss, blocks: Iterable[Block], n_draws: Floats, monitor: Monitor, n_jobs: int | None = 1
    ) -> None:
        """`n_draws` is how many independent observations each row stands for. One of them is left out at a time."""
        self.loss, self.n_draws, self._monitor, self._n_jobs = loss, n_draws, monitor, n_jobs
        first, self.extras, self._extra_variances = loss.fit_intercept()
        self.constant = Block(None, "constant", np.ones((1, len(loss.weights)), np.float32), _CONSTANT_VARIANCE)
        self.constant.coefficients = first[:, None]
        self.blocks: list[Block] = []
        self._noise_nats, self.has_settled = 0.0, False  # the second is about the last fit
        self.add(blocks)
        self._first_gradient, self._first_curvature = self.gradient, self.curvature

    def add(self, blocks: Iterable[Block]) -> None:
        """They start without points. Call `fit` next."""
        for block in blocks:
            block.coefficients = np.zeros((self.loss.n_scores, len(block.columns)))
            self.blocks.append(block)
        self._lay_out()

    def remove(self, blocks: Collection[Block]) -> None:
        """Call `fit` next."""
        self.blocks = [block for block in self.blocks if block not in blocks]
        self._lay_out()
        # Points that only offset the removed ones may leave rows sure and wrong, where a Newton step cannot find back.
        while self.loss.compute_gradient(self.scores / 2, self.extras)[0].sum() < _CLEARLY_LESS * self.training_loss:
            self._coefficients /= 2
            self._take_stock()

    def fit(self, max_rounds: int, variance_steps: int = 1) -> None:
        """Each round takes the curvature, moves the variances, and finds the best coefficients under them."""
        for _ in range(max_rounds):
            self._monitor.report_progress(0)
            before, grams = self.training_loss, self._design_grams()
            self._invert(grams)
            pull = np.einsum("spq,sq->sp", grams, self._coefficients) - self.project(self.gradient, self.design)
            for _ in range(variance_steps):
                self._learn_variances(np.einsum("spq,sq->sp", self.covariances, pull))
                self._invert(grams)
            self._descend()
            determined = (1 - np.einsum("spp->sp", self.covariances) / self._variances).sum()
            earlier, self._noise_nats = self._noise_nats, self.loss.estimate_dispersion(self.scores, float(determined))
            self._take_stock()
            change = abs(before + earlier - self.training_loss - self._noise_nats)
            self.has_settled = change < min(_SETTLED + _SETTLED_SHARE * before, _SMALL_CHANGE * before)
            if self.has_settled:
                break

    @property
    def squared_errors(self) -> Floats:
        """(rows,): the squared gradient, added up over the scores and over the observations merged in a row."""
        return np.asarray((self.gradient**2).sum(0) / self.n_draws)

    def grams(self, columns: Floats) -> Floats:
        """(scores, columns, columns): the information that the rows hold on these columns' coefficients."""

        def gram(roots: Floats, rows: slice) -> Floats:
            scaled = columns[:, rows] * roots[rows]
            return np.asarray(scaled @ scaled.T)

        roots = np.sqrt(self.curvature + 1e-12, dtype=np.float32)
        return np.array([sum(self._in_parts(partial(gram, own), columns, len(columns))) for own in roots], float)

    def project(self, by_row: Floats, columns: Floats) -> Floats:
        """(lines of `by_row`, columns)"""
        by_row = by_row.astype(np.float32, copy=False)
        return np.asarray(
            sum(self._in_parts(lambda rows: by_row[:, rows] @ columns[:, rows].T, columns, len(by_row))), float
        )

    def evidence(self, blocks: Sequence[Block], enough: float = np.inf) -> float:
        """The log Bayes factor for having these blocks, given the others. Past `enough` it may be understated."""
        places = self._places(blocks)
        spread, mean = self.covariances[:, places[:, None], places], self._coefficients[:, places]
        pull = np.linalg.solve(spread, mean[..., None])
        shrinkage = self.loss.free_score_fraction * (
            np.linalg.slogdet(spread)[1].sum() - np.log(self._variances[:, places]).sum()
        )
        evidence = float((mean * pull[..., 0]).sum() + shrinkage) / 2  # the ratio of Savage and Dickey
        if evidence < enough and np.abs(mean).sum(1).max() > _LARGE_POINTS:
            # Large points make their rows sure, and the curvature no longer shows how much they need them.
            without = self._coefficients - (pull.transpose(0, 2, 1) @ self.covariances[:, places])[:, 0]
            with_them, without_them = (self._objective(own, self.extras)[0] for own in (self._coefficients, without))
            evidence = max(evidence, without_them - with_them + shrinkage / 2)
        return evidence

    def importance(self, blocks: Sequence[Block]) -> float:
        """About the nats that would be lost without these blocks' points, if no other block made up for them."""
        return float((sum(block.points for block in blocks) ** 2 * self.curvature).sum()) / 2

    def alone(self, blocks: Sequence[Block]) -> float:
        """The same for a model without any other block, less what chance would give."""
        points, places = sum(block.points for block in blocks), self._places(blocks)
        statistic = (points * self._first_gradient).sum() ** 2 / ((points**2 * self._first_curvature).sum() + 1e-30)
        return float(statistic - (1 - self.covariances[:, places, places] / self._variances[:, places]).sum()) / 2

    def prune(self, *tiers: Iterable[tuple[Sequence[Block], float]]) -> bool:
        """Remove the groups of blocks with less evidence than their price, one by one, since others may stand in.

        It goes tier by tier, the weakest first. If any went, call `fit` next.
        """
        removed: set[Block] = set()
        surpluses = [
            ((tier, self.evidence(blocks, -np.inf) - price), blocks, price)
            for tier, groups in enumerate(tiers)
            for blocks, price in groups
        ]
        for _, blocks, price in sorted((entry for entry in surpluses if entry[0][1] < 0), key=lambda entry: entry[0]):
            self._monitor.report_progress(0)
            if (blocks := [block for block in blocks if block not in removed]) and self.evidence(blocks, price) < price:
                places = self._places(blocks)
                shared = self.covariances[:, places]
                gains = np.linalg.solve(shared[:, :, places], shared)
                self._coefficients -= np.einsum("sm,smp->sp", self._coefficients[:, places], gains)
                self.covariances -= shared.transpose(0, 2, 1) @ gains
                removed.update(blocks)
        if removed:
            self.remove(removed)
        return bool(removed)

    def held_out_scores(self) -> Floats:
        """Each row's scores if it had been left out, by taking back the Newton step that it caused."""
        if self._held_out is None:
            self._held_out = self._leave_rows_out()
        return self._held_out

    def _leave_rows_out(self) -> Floats:
        design, copies = self.design, self.n_draws

        def spread(covariance: Floats, rows: slice) -> Floats:
            return np.asarray(np.einsum("pr,pr->r", covariance @ design[:, rows], design[:, rows]))

        covariances = self.covariances.astype(np.float32)
        spreads = np.array(
            [np.hstack(self._in_parts(partial(spread, own), design, len(design))) for own in covariances]
        )
        leverage = np.minimum(spreads * self.curvature / copies, _MAX_LEVERAGE)
        return np.asarray(self.scores + self.gradient / copies * spreads / (1 - leverage))

    def calibrate(self) -> None:
        """Scale all points by the factor that suits the left-out rows best, with a prior that it is near 1."""
        scores, factors = self.held_out_scores(), _SCALES
        losses = [
            self.loss.compute_gradient(scores * factor, self.extras + np.log(factor))[0].sum() for factor in factors
        ]
        factor = factors[np.argmin(losses + (np.log(factors) / _SCALE_DEVIATION) ** 2 / 2)]
        self._coefficients *= factor
        self.extras = self.extras + np.log(factor)
        self._take_stock()

    def held_out_loss(self, penalty: float = 0.0) -> float:
        return self.loss.compute_selection_loss(self.held_out_scores(), self.extras, penalty)

    def _design_grams(self) -> Floats:
        """The last ones are only scaled while the curvature keeps its shape, as it does for amounts."""
        if self._last_grams:
            grams, curvature = self._last_grams
            factor = self.curvature.sum() / (curvature.sum() + 1e-300)
            if np.abs(self.curvature - factor * curvature).sum() < _SAME_CURVATURE * self.curvature.sum():
                return np.asarray(factor * grams)
        self._last_grams = self.grams(self.design), self.curvature
        return self._last_grams[0]

    def _places(self, blocks: Sequence[Block]) -> Any:
        return np.concatenate([self._spans[block] for block in blocks])

    def _lay_out(self) -> None:
        """Blocks become views of one design matrix and one array of coefficients."""
        blocks = [self.constant, *self.blocks]
        self.design = np.concatenate([block.columns for block in blocks])
        self._coefficients = np.concatenate([block.coefficients for block in blocks], 1)
        self._starts = compute_offsets([len(block.columns) for block in blocks])
        self._spans, self._last_grams = {}, None
        for block, start, end in zip(blocks, self._starts, self._starts[1:], strict=False):
            block.columns, block.coefficients = self.design[start:end], self._coefficients[:, start:end]
            self._spans[block] = np.arange(start, end)
        self._take_stock()

    def _in_parts(self, product: Callable[[slice], Floats], columns: Floats, n_lines: int) -> list[Floats]:
        """Of so many lines with the columns."""
        self._monitor.report_progress(0)
        return map_row_chunks(product, columns.shape[1], columns.size * (n_lines + _READING_WORK), self._n_jobs)

    def _scores(self, coefficients: Floats) -> Floats:
        single = coefficients.astype(np.float32)
        return np.hstack(self._in_parts(lambda rows: single @ self.design[:, rows], self.design, len(single)))

    def _take_stock(self) -> None:
        self._held_out = None
        self.scores = self._scores(self._coefficients).astype(float)
        losses, self.gradient, _ = self.loss.compute_gradient(self.scores, self.extras)
        self.training_loss, self.curvature = (
            float(losses.sum()),
            self.loss.compute_hessian_diagonal(self.scores, self.extras),
        )

    def _invert(self, grams: Floats) -> None:
        variances = np.empty((len(self.blocks) + 1, len(grams)))
        for place, block in enumerate((self.constant, *self.blocks)):
            variances[place] = block.variance
        self._variances = np.repeat(variances.T, np.diff(self._starts), 1)
        self.covariances = np.empty_like(grams)
        for covariance, gram, own in zip(self.covariances, grams, self._variances, strict=True):
            # The grams are in single precision, and their rounding must not outweigh a weak prior.
            precision = gram + np.diag(1 / own + 1e-5 * gram.diagonal())
            upper = lapack.dpotri(lapack.dpotrf(precision.T, overwrite_a=True)[0], overwrite_c=True)[0]
            np.add(upper, upper.T, out=covariance)  # it has zeros below the diagonal
            covariance.flat[:: len(covariance) + 1] /= 2

    def _learn_variances(self, coefficients: Floats) -> None:
        """MacKay's update: the squared size of the coefficients over the number that the data determines."""
        determined = (
            np.maximum(1 - np.einsum("spp->sp", self.covariances) / self._variances, 0) * self.loss.free_score_fraction
        )
        sizes, counts = (np.add.reduceat(part, self._starts[:-1], 1)[:, 1:] for part in (coefficients**2, determined))
        kinds = np.unique([block.kind for block in self.blocks], return_inverse=True)[1].astype(int)
        guesses = np.array([block.first_variance for block in self.blocks])
        kind_sizes, kind_counts = (np.bincount(kinds, part.sum(0))[kinds] for part in (sizes, counts))
        by_kind = (kind_sizes + _KIND_POOLING * guesses) / (kind_counts + _KIND_POOLING)
        by_block = (sizes.sum(0) + _BLOCK_POOLING * by_kind) / (counts.sum(0) + _BLOCK_POOLING)
        by_score = (sizes + _SCORE_POOLING * by_block) / (counts + _SCORE_POOLING) if len(sizes) > 1 else by_block[None]
        for block, variance in zip(self.blocks, np.minimum(by_score, _MAX_VARIANCE).T, strict=True):
            block.variance = variance

    def _objective(self, coefficients: Floats, extras: Floats) -> tuple[float, Floats, Floats]:
        """The negative log posterior, and the loss's derivatives."""
        losses, gradient, by_extra = self.loss.compute_gradient(self._scores(coefficients), extras)
        return float(losses.sum() + (coefficients**2 / self._variances).sum() / 2), gradient, by_extra

    def _descend(self) -> None:
        shape, size = self._coefficients.shape, self._coefficients.size

        def objective(point: Floats) -> tuple[float, Floats]:
            coefficients = point[:size].reshape(shape)
            value, gradient, by_extra = self._objective(coefficients, point[size:])
            return value, np.append(self.project(gradient, self.design) + coefficients / self._variances, by_extra)

        def precondition(slope: Floats) -> Floats:
            return np.append(self.covariances @ slope[:size].reshape(*shape, 1), slope[size:] * self._extra_variances)

        best = minimise(objective, precondition, np.append(self._coefficients, self.extras))
        self._coefficients[:], self.extras = best[:size].reshape(shape), best[size:]
        self.scores = self._scores(self._coefficients).astype(float)
