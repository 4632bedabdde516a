"""The generator service, over real gRPC."""

import io

import grpc
import numpy as np
import pytest
from PIL import Image

from pbig.models.networks.quantized.kernels import largest_weight
from pbig.models.previews import encode_jpeg
from pbig.rpc.codec import decode_tensor, encode_tensor
from pbig.v1 import common_pb2, generator_pb2_grpc
from pbig.v1.generator_pb2 import DiscriminateRequest, GenerateRequest
from tests.support.client import decode_png


@pytest.fixture
def stub(generator):
    with grpc.insecure_channel(generator.target) as channel:
        yield generator_pb2_grpc.GeneratorServiceStub(channel)


@pytest.fixture
def latents(faces):
    return faces.space.sample(24, np.random.default_rng(0))


def request(faces, rows, kind=GenerateRequest, **fields):
    defaults = {"model_version": faces.version, "latents": encode_tensor(rows)}
    return kind(**defaults | fields)


def test_concurrent_requests_share_batches_and_bad_ones_fail_alone(stub, generator, faces, latents):
    batches, rows = (generator.metric(f"pbig_batch_size_{part}") for part in ("count", "sum"))
    bad = {5: np.full((1, 40), np.nan), 9: np.zeros((1, 39)), 13: np.full((1, 40), 1e30)}
    calls = [
        stub.Generate.future(request(faces, bad.get(i, latent[None])))
        for i, latent in enumerate(latents)
    ]
    for i, (call, expected) in enumerate(zip(calls, faces.generate(latents), strict=True)):
        if i in bad:
            assert call.exception().code() == grpc.StatusCode.INVALID_ARGUMENT
        else:
            assert np.abs(decode_png(call.result().images[0]) - expected).max() <= 1
    assert generator.metric("pbig_batch_size_sum") - rows == 21
    assert generator.metric("pbig_batch_size_count") - batches < 21


def test_previews_are_jpeg_files_of_the_same_pictures(stub, faces, latents):
    images = stub.Generate(request(faces, latents, previews=True)).images
    for image, exact in zip(images, faces.generate(latents), strict=True):
        preview = Image.open(io.BytesIO(image), formats=["JPEG"])
        assert np.sqrt(np.square(np.asarray(preview, float) - exact).mean()) < 6
    if largest_weight():
        assert images[7] == encode_jpeg(faces.preview(latents[7:8])[0])


def test_a_condition_overrides_the_latent(stub, faces, latents):
    condition = common_pb2.Condition(labels={"hair": "ginger"})
    images = stub.Generate(request(faces, latents[:4], condition=condition)).images
    expected = faces.generate(faces.space.given({"hair": "ginger"}).snap(latents[:4]))
    assert np.abs(np.stack([decode_png(image) for image in images]) - expected).max() <= 1


def test_discriminator_scores_and_gradients(stub, faces, latents):
    reply = stub.Discriminate(request(faces, latents[:3], DiscriminateRequest, with_gradient=True))
    scores, gradient = faces.discriminate(latents[:3], with_gradient=True)
    np.testing.assert_allclose(decode_tensor(reply.scores), scores, atol=1e-4)
    np.testing.assert_allclose(decode_tensor(reply.gradient), gradient, atol=1e-3)
    plain = stub.Discriminate(request(faces, latents[:3], DiscriminateRequest))
    assert not plain.HasField("gradient")


@pytest.mark.parametrize(
    ("fields", "code", "cause"),
    [
        ({"model_version": "../x"}, "NOT_FOUND", "unknown model version"),
        ({"latents": {"shape": [1, 40], "data": b"abc"}}, "INVALID_ARGUMENT", "3 bytes"),
        ({"latents": None}, "INVALID_ARGUMENT", "0 bytes"),
        ({"latents": encode_tensor(np.zeros((65, 40)))}, "INVALID_ARGUMENT", "from 1 to 64"),
        ({"condition": {"labels": {"hat": "yes"}}}, "INVALID_ARGUMENT", "unknown attribute"),
        ({"condition": {"text": "a smile"}}, "INVALID_ARGUMENT", "no text condition"),
    ],
)
def test_a_bad_request_names_its_fault(stub, faces, latents, fields, code, cause):
    error = stub.Generate.future(request(faces, latents[:1], **fields)).exception()
    assert error.code().name == code
    assert cause in error.details()
