"""A short round of `soak.py`."""

import random

import pytest

import soak


def test_mixed_calls_all_get_the_right_answer():
    done, samples = soak.mixed(2_000, seed=1, rounds=2)
    assert all(done[step] for step in ("cancel", "crash", "kill", "ask"))
    assert samples[-1]["processes"] <= soak.PROCESSES_AT_REST


def test_many_small_contexts_fit_in_few_descriptors():
    assert soak.many_small(150)["processes"] < 150


def made_up_samples(amount_at, noise, seed, threads_at=lambda share: 25):
    """`amount_at` and `threads_at` are given the share of the run that has passed."""
    pick = random.Random(seed)
    shares = [(number + 1) / soak.ROUNDS for number in range(soak.ROUNDS)]
    return [
        {"calls": 50_000 * share, "heap": amount_at(share) + pick.uniform(-noise, noise), "threads": threads_at(share)}
        for share in shares
    ]


@pytest.mark.parametrize(("start", "end", "noise"), [(146, 192, 5), (146, 160, 1), (20, 25, 0.3), (200, 215, 0)])
def test_slow_linear_growth_fails_the_check(start, end, noise):
    for seed in range(50):
        assert soak.growing(made_up_samples(lambda share: start + (end - start) * share, noise, seed)) == ["heap"]


@pytest.mark.parametrize(("level", "noise"), [(150, 0), (150, 10), (25, 4), (1_300, 60)])
def test_a_plateau_with_noise_passes_the_check(level, noise):
    for seed in range(50):
        assert soak.growing(made_up_samples(lambda share: level * min(3 * share, 1), noise, seed)) == []


def test_threads_may_rise_with_the_pool_but_not_beyond_it():
    one_step = made_up_samples(lambda share: 50, 0, 1, threads_at=lambda share: 25 if share < 0.7 else 30)
    leak = made_up_samples(lambda share: 50, 0, 1, threads_at=lambda share: 25 + 50 * share)
    assert soak.growing(one_step) == []
    assert soak.growing(leak) == ["threads"]
