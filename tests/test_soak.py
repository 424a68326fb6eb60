"""A short round of `soak.py`."""

import random

import pytest

import soak


def test_mixed_calls_all_get_the_right_answer():
    done, samples = soak.mixed(2_000, seed=1, rounds=2)
    assert all(done[step] for step in ("cancel", "crash", "kill", "ask"))
    assert samples[-1]["processes"] <= 3 * soak.CONTEXTS + 4


def test_many_small_contexts_fit_in_few_descriptors():
    assert soak.many_small(150)["processes"] < 150


def made_up_samples(amount_at, noise, seed):
    """`amount_at` is given the share of the run that has passed."""
    pick = random.Random(seed)
    shares = [(number + 1) / soak.ROUNDS for number in range(soak.ROUNDS)]
    return [{"calls": 50_000 * share, "heap": amount_at(share) + pick.uniform(-noise, noise)} for share in shares]


@pytest.mark.parametrize(("start", "end", "noise"), [(146, 192, 5), (146, 160, 1), (20, 25, 0.3), (200, 215, 0)])
def test_slow_linear_growth_fails_the_check(start, end, noise):
    for seed in range(50):
        assert soak.growing(made_up_samples(lambda share: start + (end - start) * share, noise, seed)) == ["heap"]


@pytest.mark.parametrize(("level", "noise"), [(150, 0), (150, 10), (25, 4), (1_300, 60)])
def test_a_plateau_with_noise_passes_the_check(level, noise):
    for seed in range(50):
        assert soak.growing(made_up_samples(lambda share: level * min(3 * share, 1), noise, seed)) == []
