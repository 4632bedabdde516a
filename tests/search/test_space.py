import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pbig.search.space import Attribute, SearchSpace

ATTRIBUTES = (Attribute(name="hair", values=[*"ac"]), Attribute(name="hat", values=[*"xyz"]))


def space(prior="normal", noise_dim=32):
    return SearchSpace(prior=prior, noise_dim=noise_dim, attributes=ATTRIBUTES)


@given(st.integers(16, 512), st.floats(1e-3, 50), st.integers(0, 99))
def test_many_normal_dimensions_project_to_the_shell(dim, scale, seed):
    latents = scale * space(noise_dim=dim).sample(4, np.random.default_rng(seed))
    noise = space(noise_dim=dim).project(latents)[:, :dim]
    np.testing.assert_allclose(np.linalg.norm(noise, axis=1), dim**0.5, rtol=1e-4)


def test_few_normal_dimensions_keep_their_centre_but_not_their_tails():
    latents = np.array([[0.1, 0, 1, 0, 1, 0, 0], [30, 40, 1, 0, 1, 0, 0]], np.float32)
    projected = space(noise_dim=2).project(latents)
    np.testing.assert_array_equal(projected[0], latents[0])
    np.testing.assert_allclose(projected[1, :2], (2**0.5 + 1.5) * np.array([0.6, 0.8]), rtol=1e-5)


@given(st.integers(2, 128), st.floats(0, 10))
def test_a_uniform_prior_stays_in_its_box(dim, sigma):
    box, rng = space("uniform", dim), np.random.default_rng(0)
    assert np.abs(box.around(box.sample(1, rng)[0], 8, sigma, 0.5, rng)).max() <= 1


def test_fixed_attributes_hold_and_open_ones_vary():
    fixed, rng = space().given({"hair": "c", "hat": None}), np.random.default_rng(0)
    stranger = space().given({"hair": "a"}).sample(1, rng)[0]
    for latents in (fixed.sample(64, rng), fixed.around(stranger, 64, 0.5, 0.5, rng)):
        hair, hat = space().labels(latents).T
        assert (set(hair), set(hat)) == ({1}, {0, 1, 2})
        assert (latents[:, 32:].sum(1) == 2).all()


@pytest.mark.parametrize("prior", ["normal", "uniform"])
def test_sigma_is_in_units_of_the_prior(prior):
    plain, rng = SearchSpace(prior=prior, noise_dim=8), np.random.default_rng(0)
    near = plain.around(np.zeros(8, np.float32), 2000, 0.2, 0, rng)
    assert near.std() / plain.sample(2000, rng).std() == pytest.approx(0.2, rel=0.05)
