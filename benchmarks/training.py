"""Training against torchmil and PyTorch Geometric, and from disk against from memory.

    python benchmarks/training.py [peers|protocol|disk]... [--device cuda]

The bags are simulated arrays, and a GPU needs no GDAL. All sides have the same encoder, head,
batch, optimiser and epochs, and judge the same bags after each. The peers keep their bags on the
device, ready padded or packed.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from timing import report
from torch import Tensor, nn

from geomir import Bags, ragged
from geomir.bags import Quantity, Recipe, Tally
from geomir.heap import keep_freed_memory
from geomir.models import meeting, model_class

FEATURES, WIDTH, BATCH = 16, 64, 32
Parts = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The bags to train on, to judge by, and to test."""


def simulated(number: int, *, equal: bool = False) -> Bags:
    """A label is the mean of the second feature, weighted towards a high first one."""
    rng = np.random.default_rng(0)
    sizes = np.full(number, 100) if equal else rng.lognormal(4.3, 0.8, number).clip(5, 1000)
    arrays = [
        rng.standard_normal((int(size), FEATURES), np.float32) + rng.normal(0, 0.5, FEATURES)
        for size in sizes
    ]
    labels = np.array([np.average(own[:, 1], weights=np.exp(own[:, 0])) for own in arrays])
    return Bags.from_arrays(arrays, labels + rng.normal(0, 0.2, number))


def encoder() -> nn.Module:
    return nn.Sequential(nn.Linear(FEATURES, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH), nn.SiLU())


def head(inputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, WIDTH), nn.SiLU(), nn.Linear(WIDTH, 1))


class Torchmil(nn.Module):
    def __init__(self, bags: Bags, device: str) -> None:
        from torchmil.models import ABMIL

        super().__init__()
        self.model = ABMIL((FEATURES,), WIDTH // 2, gated=True, feat_ext=encoder())
        self.model.classifier, self.counts = head(WIDTH), bags.counts
        tensors = torch.tensor(bags.features[:], device=device).split(bags.counts.tolist())
        self.padded = nn.utils.rnn.pad_sequence(tensors, batch_first=True)
        self.mask = self.padded.any(dim=2).float()

    def forward(self, chosen: np.ndarray) -> Tensor:
        longest = self.counts[chosen].max()
        return self.model(self.padded[chosen, :longest], self.mask[chosen, :longest])


class Set2Set(nn.Module):
    def __init__(self, bags: Bags, device: str) -> None:
        from torch_geometric.nn import aggr

        super().__init__()
        self.encoder, self.pool, self.head = encoder(), aggr.Set2Set(WIDTH, 2), head(2 * WIDTH)
        self.bags, self.pixels = bags, torch.tensor(bags.features[:], device=device)

    def forward(self, chosen: np.ndarray) -> Tensor:
        counts, put = self.bags.counts[chosen], partial(torch.as_tensor, device=self.pixels.device)
        pixels = self.pixels.index_select(0, put(ragged.ranges(self.bags.starts[chosen], counts)))
        index = put(np.repeat(np.arange(len(chosen)), counts))
        return self.head(self.pool(self.encoder(pixels), index, dim_size=len(chosen))).squeeze(1)


PEERS = {"gated-attention": Torchmil, "attention": Set2Set}


def with_peer(name: str, bags: Bags, parts: Parts, epochs: int, device: str) -> np.ndarray:
    torch.manual_seed(0)
    model, rng = PEERS[name](bags, device).to(device), np.random.default_rng(0)
    labels = torch.tensor(bags.labels, dtype=torch.float32, device=device)
    optimiser = torch.optim.AdamW(model.parameters(), 3e-3, weight_decay=0.05, fused=True)

    @torch.inference_mode()
    def predict(chosen: np.ndarray) -> np.ndarray:
        batches = np.array_split(chosen, -(-len(chosen) // BATCH))
        return torch.cat([model(own) for own in batches]).cpu().numpy()

    best = np.inf, {}
    for _ in range(epochs):
        for chosen in np.array_split(rng.permutation(parts[0]), -(-len(parts[0]) // BATCH)):
            optimiser.zero_grad()
            nn.functional.mse_loss(model(chosen), labels[chosen]).backward()
            optimiser.step()
        if (loss := np.mean((predict(parts[1]) - bags.labels[parts[1]]) ** 2)) < best[0]:
            best = loss, {key: own.clone() for key, own in model.state_dict().items()}
    model.load_state_dict(best[1])
    return predict(parts[2])


def ours(name: str, epochs: int, device: str, **settings: object) -> object:
    fixed = {"intervals": "none", "label_scale": "linear", "patience": epochs}
    return model_class(name)(epochs=epochs, device=device, **fixed | settings)


def with_geomir(name: str, bags: Bags, parts: Parts, epochs: int, device: str) -> np.ndarray:
    model = ours(name, epochs, device).fit(bags[parts[0]], validation=bags[parts[1]])
    return model.predict(bags[parts[2]])


def folds(number: int, repeats: int) -> list[Parts]:
    each = []
    for repeat in range(repeats):
        order = np.random.default_rng(repeat).permutation(number)
        for fold in range(5):
            test, judged, train = np.split(
                np.roll(order, fold * number // 5), [number // 5, 2 * number // 5]
            )
            each.append((train, judged, test))
    return each


def race(job: str, peer: str, truth: np.ndarray, *sides: Callable[[], np.ndarray]) -> None:
    seconds, errors = [], []
    for side in sides:
        start = time.perf_counter()
        errors.append(f"{np.sqrt(np.mean((side() - truth) ** 2)):.3f}")
        seconds.append(time.perf_counter() - start)
    ratio = f"{seconds[1] / seconds[0]:.2f}x as fast, RMSE {' and '.join(errors)}"
    report(job, seconds[0], peer, seconds[1], ratio)


def peers(device: str) -> None:
    parts = folds(5000, 1)[0]
    for equal in (False, True):
        bags = simulated(5000, equal=equal)
        for name, peer in PEERS.items():
            sides = [partial(own, name, bags, parts) for own in (with_geomir, with_peer)]
            for side in sides:
                side(1, device)
            job = f"{name}, {'equal' if equal else 'ragged'} bags"
            truth = bags.labels[parts[2]]
            race(job, peer.__name__, truth, *(partial(side, 6, device) for side in sides))


def protocol(device: str) -> None:
    bags, every = simulated(850), folds(850, 10)

    def side_by_side(name: str) -> np.ndarray:
        if device != "cpu":  # As `evaluate` does there, but with no need of GDAL.
            jobs = [partial(with_geomir, name, bags, own, 8, device) for own in every]
            return np.concatenate(meeting.side_by_side(jobs))
        from geomir.workflows.fold_fits import Fit, Held, fit_all
        from geomir.workflows.splits import Split

        model = ours(name, 8, device)
        splits = [Split("random", 0, 0, train, test, judged, test) for train, judged, test in every]
        outcomes = fit_all(Held(bags, None), [Fit(model, own, False) for own in splits])
        return np.concatenate([table["prediction"] for table, _ in outcomes])

    def loop(name: str) -> np.ndarray:
        return np.concatenate([with_peer(name, bags, own, 8, device) for own in every])

    truth = bags.labels[np.concatenate([own[2] for own in every])]
    for name, peer in PEERS.items():
        sides = partial(side_by_side, name), partial(loop, name)
        race(f"{name}, 10 by 5 folds", peer.__name__, truth, *sides)


def disk(device: str) -> None:
    from geomir.store import new_store, open_bags

    every = simulated(21_000, equal=True)
    test, bags = every[:1000], every[1000:]
    features = tuple(Quantity(name=name) for name in bags.feature_names)
    recipe = Recipe(kind="table", features=features, pixels=None, min_pixels=1, seed=0)

    def trained(path: Path, memory: str | None) -> np.ndarray:
        return ours("attention", 5, device, memory=memory).fit(open_bags(path)).predict(list(test))

    with tempfile.TemporaryDirectory() as scratch:
        with new_store(path := Path(scratch, "bags.zarr"), overwrite=False) as store:
            store.add(bags)
            store.finish(recipe, Tally())
        ours("attention", 1, device).fit(test)  # Neither side should pay for the first imports.
        quarter = f"{bags.features[:].nbytes / 4e6:.0f}MB"
        sides = partial(trained, path, quarter), partial(trained, path, None)
        race(f"from disk, in {quarter}", "from memory", test.labels, *sides)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["peers", "protocol", "disk"])
    parser.add_argument("--device", default="cpu")
    asked = parser.parse_args()
    keep_freed_memory()
    for part in asked.parts:
        {"peers": peers, "protocol": protocol, "disk": disk}[part](asked.device)
