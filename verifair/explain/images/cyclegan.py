"""Trains a CycleGAN between two classes, with GANterfactual's loss for changing the classifier's decision."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import l1_loss, mse_loss

from verifair.explain.images.classifier import Classifier
from verifair.explain.images.devices import to_unit_range
from verifair.explain.images.networks import Discriminator, Generator
from verifair.explain.images.reading import Images
from verifair.explain.seeding import WeightsFrom
from verifair.runtime.errors import VerifairError

_LEARNING_RATE, _BETAS = 2e-4, (0.5, 0.999)
_CYCLE_WEIGHT, _IDENTITY_WEIGHT = 10, 1
_BATCH, _BATCH_PIXELS = 8, 2**17
_DISCRIMINATORS = "judges"  # their name in stored checkpoints


class Hyperparameters(NamedTuple):
    """The options of a run. They are stored with the weights under these names."""

    epochs: int
    confidence: float  # the probability of the other class that a counterfactual aims for
    weight: float  # of the counterfactual loss; 0 makes a plain CycleGAN
    seed: int


def new_generators(shape: tuple[int, ...], random: torch.Generator) -> nn.ModuleList:
    """Return two untrained generators: from the pair's first class to its second, and back."""
    with WeightsFrom(random):
        return nn.ModuleList([Generator(shape), Generator(shape)])


class CycleGan:
    """The networks and optimizers for one pair of classes.

    A step depends only on their state and on its own number, so a resumed run ends as an unbroken one does.
    """

    def __init__(
        self, classifier: Classifier, images: Images, pair: tuple[int, int], recipe: Hyperparameters
    ) -> None:
        self.classifier, self.images, self.recipe, self.done = classifier, images, recipe, 0
        self.members = [np.flatnonzero(images.labels == label) for label in pair]
        shape, device = images.pixels.shape, classifier.device
        self.batch = max(1, min(_BATCH, _BATCH_PIXELS // (shape[1] * shape[2])))
        self.per_epoch = math.ceil(max(map(len, self.members)) / self.batch)
        self.steps = recipe.epochs * self.per_epoch
        random = torch.Generator().manual_seed(recipe.seed)
        self.generators = new_generators(shape, random).to(device)
        self._start_discriminators(random)
        self.target_probabilities = torch.zeros(2, classifier.class_count, device=device)
        self.target_probabilities[:, list(pair)] = torch.tensor(
            [[1 - recipe.confidence, recipe.confidence], [recipe.confidence, 1 - recipe.confidence]],
            device=device,
        )

    def _start_discriminators(self, random: torch.Generator, widths: tuple[int, ...] = ()) -> None:
        """Make untrained discriminators, and the optimizers of all networks."""
        with WeightsFrom(random):
            pair = [Discriminator(self.images.pixels.shape, widths) for _ in range(2)]
        self.discriminators = nn.ModuleList(pair).to(self.classifier.device)
        self.optimizers = [
            torch.optim.Adam(part.parameters(), _LEARNING_RATE, _BETAS, fused=True)
            for part in (self.generators, self.discriminators)
        ]

    def _batches(self) -> list[Tensor]:
        """Return this step's images of each class. The smaller class starts over when it runs out."""
        epoch, place = divmod(self.done, self.per_epoch)
        random = np.random.default_rng([self.recipe.seed, epoch])
        span = range(place * self.batch, (place + 1) * self.batch)
        chosen = (random.permutation(each).take(span, mode="wrap") for each in self.members)
        return [to_unit_range(self.images.pixels.read(each), self.classifier.device) for each in chosen]

    def step(self) -> None:
        """Update the generators and the discriminators on one batch of each class."""
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = _LEARNING_RATE * min(1, 2 * (1 - self.done / self.steps))
            optimizer.zero_grad()
        real, losses = self._batches(), []
        # One pass translates a class's images, and gives the identity loss on those of the other class.
        both = [self.generators[side](torch.cat([real[side], real[1 - side]])).chunk(2) for side in (0, 1)]
        self.discriminators.requires_grad_(False)
        for side, (fake, identity) in enumerate(both):
            losses.append((self.discriminators[1 - side](fake.clamp(0, 1)) - 1).square().mean())
            losses.append(_CYCLE_WEIGHT * l1_loss(self.generators[1 - side](fake.clamp(0, 1)), real[side]))
            losses.append(_IDENTITY_WEIGHT * l1_loss(identity, real[1 - side]))
            if self.recipe.weight:
                if not (probabilities := self.classifier(fake.clamp(0, 1))).requires_grad:
                    raise VerifairError(
                        "bad-model",
                        f"no gradient flows through {self.classifier.name}",
                        "take any no_grad or detach out of it",
                    )
                wanted = self.target_probabilities[side].expand_as(probabilities)
                losses.append(self.recipe.weight * mse_loss(probabilities, wanted))
        sum(losses).backward()  # type: ignore[union-attr]
        self.discriminators.requires_grad_(True)
        for side, (fake, _) in enumerate(both):
            of_real, of_fake = self.discriminators[1 - side](
                torch.cat([real[1 - side], fake.detach().clamp(0, 1)])
            ).chunk(2)
            (((of_real - 1).square().mean() + of_fake.square().mean()) / 2).backward()
        for optimizer in self.optimizers:
            optimizer.step()
        self.done += 1

    def state(self) -> dict[str, Tensor]:
        """Return all that a checkpoint needs: the weights, and the optimizers' moments."""
        found = {
            f"{name}.{key}": value
            for name, networks in (("generators", self.generators), (_DISCRIMINATORS, self.discriminators))
            for key, value in networks.state_dict().items()
        }
        for number, optimizer in enumerate(self.optimizers):
            for place, moments in optimizer.state_dict()["state"].items():
                found |= {f"optimizer.{number}.{place}.{key}": value for key, value in moments.items()}
        return found

    def restore(self, state: dict[str, Tensor], done: int) -> None:
        """Continue from a checkpoint that was taken after `done` steps, with discriminators of its size."""

        def under(prefix: str) -> dict[str, Tensor]:
            return {key.removeprefix(prefix): value for key, value in state.items() if key.startswith(prefix)}

        blocks = under(f"{_DISCRIMINATORS}.0.layers.")
        widths = tuple(len(blocks[key]) for key in sorted(blocks) if key.endswith(".0.weight"))
        self._start_discriminators(torch.Generator(), widths)
        self.generators.load_state_dict(under("generators."))
        self.discriminators.load_state_dict(under(f"{_DISCRIMINATORS}."))
        for number, optimizer in enumerate(self.optimizers):
            moments: dict[int, Any] = {}
            for key, value in under(f"optimizer.{number}.").items():
                moments.setdefault(int(key.partition(".")[0]), {})[key.partition(".")[2]] = value
            optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
        self.done = done
