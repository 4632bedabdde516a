"""The bundled model."""

import numpy as np
import pytest


def sample(faces, count, **condition):
    return faces.space.given(condition).sample(count, np.random.default_rng(0))


def test_it_is_small_and_credited(faces):
    assert sum(file.stat().st_size for file in faces.folder.path.iterdir()) < 10_000_000
    card = (faces.folder.path / "README.md").read_text("utf-8")
    assert "pbig train" in card
    assert "CC BY 4.0" in card


def test_an_image_does_not_depend_on_its_batch(faces):
    latents = sample(faces, 5)
    together, alone = faces.generate(latents)[2], faces.generate(latents[2:3])[0]
    assert together.shape == (128, 128, 3)
    assert np.abs(together.astype(int) - alone).max() <= 1
    scores = faces.discriminate(latents)[0]
    assert scores[2] == pytest.approx(faces.discriminate(latents[2:3])[0][0], abs=1e-4)


def test_hair_steers_the_picture(faces):
    black, blond, ginger, grey = (
        faces.generate(sample(faces, 16, hair=hair))[:, 8:28, 44:84].mean((0, 1, 2))
        for hair in ("black", "blond", "ginger", "grey")
    )
    assert black.mean() < 0.6 * min(blond.mean(), grey.mean())
    assert ginger[0] - ginger[1] > blond[0] - blond[1] > grey[0] - grey[1]


def test_glasses_change_the_eyes_most(faces):
    without, with_glasses = (faces.generate(sample(faces, 16, glasses=g)) for g in ("no", "yes"))
    change = np.abs(without.astype(int) - with_glasses)
    assert change[:, 52:76, 36:92].mean() > 2 * change.mean()


def test_the_discriminator_gradient_matches_finite_differences(faces):
    latents = sample(faces, 4)
    _, gradient = faces.discriminate(latents, with_gradient=True)
    norm = np.linalg.norm(gradient, axis=1)
    step = 0.003 * gradient / norm[:, None]
    rise = faces.discriminate(latents + step)[0] - faces.discriminate(latents - step)[0]
    np.testing.assert_allclose(rise / 0.006, norm, rtol=0.15)
