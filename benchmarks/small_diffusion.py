"""Trains a small pixel diffusion model with diffusers, and saves it as a DDPMPipeline."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import torch.nn.functional as F
from diffusers import DDPMPipeline, DDPMScheduler, UNet2DModel
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from pbig.models.runner import to_images
from pbig.runtime.compute import best_device
from pbig.training.dataset import prepare_dataset

BATCH, CHANNELS = 128, (32, 64, 96, 128)


def train(images, steps, out):
    unet = UNet2DModel(
        images.shape[-1],
        block_out_channels=CHANNELS,
        layers_per_block=1,
        norm_num_groups=8,
        attention_head_dim=32,
        down_block_types=("DownBlock2D",) * len(CHANNELS),
        up_block_types=("UpBlock2D",) * len(CHANNELS),
    ).to(device := images.device)
    scheduler = DDPMScheduler(beta_schedule="squaredcos_cap_v2", prediction_type="v_prediction")
    average = AveragedModel(unet, multi_avg_fn=get_ema_multi_avg_fn(0.995))
    optimizer = torch.optim.AdamW(unet.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, steps, pct_start=0.05)
    for step in range(1, steps + 1):
        clean = images[torch.randint(len(images), (BATCH,), device=device)]
        noise, times = torch.randn_like(clean), torch.randint(1000, (BATCH,), device=device)
        with torch.autocast("cuda", torch.bfloat16, enabled=device.type == "cuda"):
            predicted = unet(scheduler.add_noise(clean, noise, times), times).sample
        loss = F.mse_loss(predicted.float(), scheduler.get_velocity(clean, noise, times))
        loss.backward()
        torch.nn.utils.clip_grad_norm_(unet.parameters(), 1)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        average.update_parameters(unet)
        if step % 500 == 0 or step == steps:
            DDPMPipeline(average.module, scheduler).save_pretrained(out)
            print(f"step {step}: loss {loss.item():.4f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", type=Path)
    parser.add_argument("--out", type=Path, default=Path("small-diffusion"))
    parser.add_argument("--size", type=int, default=64)
    parser.add_argument("--steps", type=int, default=3000)
    given = parser.parse_args()
    torch.manual_seed(0)
    with TemporaryDirectory() as scratch:
        pixels = prepare_dataset(given.pictures, given.size, Path(scratch), "none", False)[0].images
        images = to_images(pixels[list(range(len(pixels)))]).contiguous().to(best_device())
    train(images, given.steps, given.out)


if __name__ == "__main__":
    main()
