"""Noise, a leaky control and a planted effect through every recipe.

`python -m benchmarks.training_honesty [SEEDS [RECIPE]...]`
"""

import sys

import numpy as np

from sequela.engine.models.recipes.registry import RECIPES
from sequela.engine.training.metrics import auc
from tests.engine.training.cohorts import at_chance, headline, leaked, noise_for, planted_for, results, trained

FRESH_PATIENTS = 5000


def covers(performance, truth):
    low, high = performance.auc_interval if performance.kind == "probability" else performance.r2_interval
    return low <= truth <= high


def r2(sample, values):
    return 1 - ((values - sample.y) ** 2).mean() / sample.y.var()


def one_seed(name, seed):
    binary = RECIPES[name].kind == "probability"
    noise = trained(name, noise_for(name, seed), seed).model
    leak = trained(name, leaked(noise_for(name, seed)), seed, outer_repeats=1).model
    model = trained(name, planted_for(name, seed), seed).model
    fresh = planted_for(name, seed, FRESH_PATIENTS)
    scores, values, (low, high) = results(model, fresh)
    fresh_auc = auc(fresh.y > np.median(fresh.y), scores)
    if binary:
        # The event rate that goes with a score is the mean true risk of the fresh patients around that score.
        groups = np.argsort(scores).reshape(20, -1)
        middle, truth = groups[:, groups.shape[1] // 2], fresh.truth[groups].mean(axis=1)
        inside = (low[middle] <= truth) & (truth <= high[middle])
        noise_truth = 0.5
    else:
        inside = (low <= fresh.y) & (fresh.y <= high)
        more = [noise_for(name, 1000 + 100 * seed + index) for index in range(100)]
        noise_truth = 1 - np.mean([(results(noise, sample)[1] - sample.y) ** 2 for sample in more])
    return {
        "noise": headline(noise.performance),
        "leaky": headline(leak.performance),
        "planted": headline(model.performance),
        "fresh AUC": fresh_auc,
        "mean predicted": values.mean(),
        "mean observed": fresh.y.mean(),
        "covers on noise": covers(noise.performance, noise_truth),
        "covers on planted": covers(model.performance, fresh_auc if binary else r2(fresh, values)),
        "patient's interval covers": inside.mean(),
    }


def main(seeds=20, *names):
    failed = False
    for name in names or RECIPES:
        runs = [one_seed(name, seed) for seed in range(int(seeds))]
        means = {figure: np.mean([run[figure] for run in runs]) for figure in runs[0]}
        found = means["planted"] if RECIPES[name].kind == "probability" else means["fresh AUC"]
        passed = at_chance(name, means["noise"]) and not at_chance(name, means["leaky"]) and found >= 0.75
        passed &= abs(means["mean predicted"] - means["mean observed"]) <= 0.02
        failed |= not passed
        print(
            name, *(f"{figure} {mean:.3f}" for figure, mean in means.items()), "ok" if passed else "FAILED", sep=" | "
        )
        sys.stdout.flush()
    sys.exit(failed)


if __name__ == "__main__":
    main(*sys.argv[1:])
