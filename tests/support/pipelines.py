"""Tiny diffusers pipelines with random weights. Each draws 32×32 pictures."""

import string

import torch


def unconditional(scheduler="DDPMScheduler"):
    """A pixel model, as diffusers' own training example saves one."""
    import diffusers

    torch.manual_seed(0)
    return diffusers.DDPMPipeline(_unet(32, 3), getattr(diffusers, scheduler)())


def latent_unconditional():
    import diffusers

    torch.manual_seed(0)
    vqvae = diffusers.VQModel(**_autoencoder() | {"latent_channels": 3})
    return diffusers.LDMPipeline(vqvae, _unet(16, 3), diffusers.DDIMScheduler())


def stable_diffusion(scheduler="EulerAncestralDiscreteScheduler", safety_checker=False):
    import diffusers
    import transformers
    from diffusers.pipelines.stable_diffusion import StableDiffusionSafetyChecker

    torch.manual_seed(0)
    unet = diffusers.UNet2DConditionModel(
        sample_size=16,
        block_out_channels=(8, 16),
        layers_per_block=1,
        norm_num_groups=4,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        cross_attention_dim=16,
        attention_head_dim=2,
    )
    checker = extractor = None
    if safety_checker:
        vision = _TRANSFORMER | {"image_size": 32, "patch_size": 16}
        config = transformers.CLIPConfig(vision_config=vision, projection_dim=16)
        checker = StableDiffusionSafetyChecker(config).eval()
        extractor = transformers.CLIPImageProcessor(size=32, crop_size=32)
    return diffusers.StableDiffusionPipeline(
        diffusers.AutoencoderKL(**_autoencoder()),
        _clip(),
        _tokenizer(),
        unet,
        getattr(diffusers, scheduler)(steps_offset=1),
        checker,
        extractor,
        requires_safety_checker=safety_checker,
    )


def flux():
    """A flow model with a transformer, whose noise is packed into patches. Give it `size=32`."""
    import diffusers
    import transformers

    torch.manual_seed(0)
    transformer = diffusers.FluxTransformer2DModel(
        patch_size=1,
        in_channels=16,
        num_layers=1,
        num_single_layers=1,
        attention_head_dim=16,
        num_attention_heads=2,
        joint_attention_dim=16,
        pooled_projection_dim=16,
        axes_dims_rope=(4, 4, 8),
    )
    t5 = transformers.T5Config(
        vocab_size=len(_VOCABULARY), d_model=16, d_kv=8, d_ff=16, num_layers=1, num_heads=2
    )
    return diffusers.FluxPipeline(
        diffusers.FlowMatchEulerDiscreteScheduler(),
        diffusers.AutoencoderKL(**_autoencoder(), shift_factor=0.0),
        _clip(),
        _tokenizer(),
        transformers.T5EncoderModel(t5).eval(),
        _tokenizer(),
        transformer,
    )


_TRANSFORMER = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_attention_heads": 2,
    "num_hidden_layers": 1,
}
_LETTERS = [letter + end for letter in string.ascii_lowercase for end in ("", "</w>")]
_VOCABULARY = {t: i for i, t in enumerate(["<|startoftext|>", "<|endoftext|>", *_LETTERS])}


def _tokenizer():
    """Each letter is a token."""
    import transformers

    return transformers.CLIPTokenizer(vocab=_VOCABULARY, merges=[], model_max_length=77)


def _clip():
    import transformers

    ids = {"bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 1}
    config = transformers.CLIPTextConfig(vocab_size=len(_VOCABULARY), **_TRANSFORMER, **ids)
    return transformers.CLIPTextModel(config).eval()


def _unet(side, channels):
    import diffusers

    return diffusers.UNet2DModel(
        side,
        channels,
        channels,
        block_out_channels=(8, 8),
        layers_per_block=1,
        norm_num_groups=4,
        down_block_types=("DownBlock2D",) * 2,
        up_block_types=("UpBlock2D",) * 2,
        add_attention=False,
    )


def _autoencoder():
    return {
        "block_out_channels": (8, 8),
        "down_block_types": ("DownEncoderBlock2D",) * 2,
        "up_block_types": ("UpDecoderBlock2D",) * 2,
        "norm_num_groups": 4,
        "latent_channels": 4,
    }
