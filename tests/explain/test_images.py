"""Counterfactual images, on scikit-learn's digits."""

import base64
import copy
import io
import itertools
import json
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from playwright.sync_api import sync_playwright
from safetensors.torch import load_file, save_file

import verifair
from support import BROWSER, ROOT, command
from verifair.explain.images import cyclegan, store, train
from verifair.explain.images.networks import Discriminator, Generator
from verifair.explain.images.reading import read_images

EXAMPLE = runpy.run_path(ROOT / "examples/images/digits.py")
STORED = ROOT / "tests/stored/generators-1"
CLASSIFIER, PIXELS, LABELS = EXAMPLE["classifier"](), EXAMPLE["IMAGES"], EXAMPLE["LABELS"]
TRAIN, TEST = ({"images": PIXELS[part], "labels": LABELS[part]} for part in (slice(1300), slice(1300, None)))
DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
FEW = {"images": PIXELS[:100], "labels": LABELS[:100]}


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    torch.set_num_threads(1)  # the networks are small, and other tests are running


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generators")
    verifair.train_images(CLASSIFIER, TRAIN, classes=["3", "8"], weight=20, out=folder)
    return folder


def cases(page):
    """Whether each is shown as flipped, with its original and its counterfactual."""
    for word, body in re.findall(r">(Flipped|Failed)</span>(.*?)</div>", Path(page).read_text("utf-8"), re.S):
        yield (
            word == "Flipped",
            *(
                np.array(Image.open(io.BytesIO(base64.b64decode(text))))
                for text in re.findall(r'base64,([^"]+)', body)[:2]
            ),
        )


def decided(pixels):
    return int(CLASSIFIER(torch.tensor(pixels)[None] / 255).argmax())


@pytest.mark.slow
def test_counterfactuals_flip_held_out_images(trained, tmp_path):
    result = verifair.show_images(CLASSIFIER, TEST, generators=trained, out=tmp_path / "page.html", count=200)
    shown = list(cases(result.page))
    assert all(
        has_flipped == ({decided(before), decided(after)} == {3, 8}) for has_flipped, before, after in shown
    )
    assert result.flip_rate == np.mean([has_flipped for has_flipped, _, _ in shown]) > 0.9
    changes = [
        np.abs(after.astype(int) - before).mean() / 255 for _, before, after in shown if decided(before) == 3
    ]
    assert result.directions[0].change == pytest.approx(np.mean(changes)) and np.mean(changes) < 0.2
    assert all(parameter.requires_grad and parameter.grad is None for parameter in CLASSIFIER.parameters())


def test_failures_are_shown_as_failures(tmp_path):
    trained = verifair.train_images(CLASSIFIER, FEW, classes=["0", "1", "2"], epochs=1, out=tmp_path)
    result = verifair.show_images(CLASSIFIER, FEW, generators=tmp_path, out=tmp_path / "page.html")
    assert [pair.classes for pair in trained.pairs] == [("0", "1"), ("0", "2"), ("1", "2")]
    assert result.flip_rate == 0 and [case[0] for case in cases(result.page)] == [False] * 12
    assert "proof" not in Path(result.page).read_text("utf-8")


@pytest.mark.slow
def test_a_lower_confidence_is_aimed_for(trained, tmp_path):
    verifair.train_images(
        CLASSIFIER, TRAIN, classes=["3", "8"], weight=20, target_confidence=0.6, epochs=12, out=tmp_path
    )
    subtle, plain = (
        np.median(
            [
                CLASSIFIER(torch.tensor(after)[None] / 255).softmax(1).max().item()
                for _, _, after in cases(
                    verifair.show_images(CLASSIFIER, TEST, generators=folder, out=tmp_path / "page.html").page
                )
            ]
        )
        for folder in (tmp_path, trained)
    )
    assert subtle < 0.7 < plain


@pytest.mark.slow
@pytest.mark.skipif(not BROWSER, reason="needs Chromium")
def test_the_slider_sets_the_opacity_of_the_counterfactual(trained, tmp_path):
    verifair.show_images(CLASSIFIER, TEST, generators=trained, out=tmp_path / "page.html")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=BROWSER).new_page()
        page.goto((tmp_path / "page.html").as_uri())
        page.locator("input").first.fill("90")
        assert page.locator("img + img").first.evaluate(
            "e => [getComputedStyle(e).opacity, e.naturalWidth]"
        ) == ["0.9", 8]


@pytest.mark.slow
def test_a_killed_run_ends_as_one_that_was_not(write):
    np.savez("few.npz", **FEW)
    torch.save(CLASSIFIER, "digits.pt")
    arguments = [
        "images",
        "train",
        "digits.pt",
        "few.npz",
        "--trust",
        "--classes",
        "3",
        "--classes",
        "8",
        "--epochs",
        "4",
        "--device",
        "cpu",
        "--format",
        "json",
    ]
    script = (
        "import os, sys; from verifair.explain.images import cyclegan, train\n"
        "from verifair.cli import run\n"
        "train.CHECKPOINT_SECONDS, step = 0, cyclegan.CycleGan.step\n"
        "cyclegan.CycleGan.step = lambda self: os._exit(9) if self.done == 3 else step(self)\n"
        "run(sys.argv[1:])"
    )
    assert subprocess.run([sys.executable, "-c", script, *arguments]).returncode == 9
    assert "differs in its options" in command(*arguments, "--epochs", "5").stdout
    assert json.loads(command(*arguments).stdout)["pairs"][0]["resumed_at"] == 3
    assert command(*arguments, "--out", "whole").returncode == 0
    resumed, whole = (load_file(f"{folder}/pair-3-8.safetensors") for folder in ("generators", "whole"))
    assert all(torch.equal(resumed[name], whole[name]) for name in whole)
    assert [path.name for path in Path("generators").iterdir()] == ["pair-3-8.safetensors"]


def test_stored_weights_still_open(tmp_path):
    assert (
        verifair.show_images(CLASSIFIER, TEST, generators=STORED, out=tmp_path / "page.html").flip_rate > 0.9
    )


def test_other_weights_are_refused(tmp_path):
    path = Path(shutil.copy(STORED / "pair-3-8.safetensors", tmp_path))
    save_file(load_file(path), path.with_name("later"), {"verifair_format": "2"})
    path.write_bytes(path.read_bytes()[:999])
    for name, words in ((path, "holds no weights"), (path.with_name("later"), "format 2")):
        with pytest.raises(verifair.VerifairError, match=words):
            store.load(name)


@pytest.mark.parametrize("shape", [(1, 8, 8), (3, 9, 31), (1, 28, 28), (3, 65, 40), (1, 128, 131)])
def test_the_networks_take_images_of_any_size(shape):
    images = torch.rand(2, *shape)
    assert torch.equal(Generator(shape)(images), images) and Discriminator(shape)(images).isfinite().all()


@pytest.fixture
def folder(tmp_path):
    for number, name in enumerate(["a/1.png", "a/2.png", "b/1.png"]):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(np.full((8, 8), 50 * number, np.uint8)).save(tmp_path / name)
    return tmp_path


def test_images_as_people_save_them(folder):
    Image.fromarray(np.full((8, 8), 50 * 257, np.uint16)).save(folder / "a/2.png")
    Image.new("RGBA", (20, 30), (100, 100, 100)).save(folder / "b/1.png")
    (folder / "a/.DS_Store").write_text("x")
    with read_images(folder, "train", 8, folder) as images:
        pixels = images.pixels.read(range(3))
    assert pixels.shape == (3, 3, 8, 8) and pixels.mean(axis=(1, 2, 3)).tolist() == [0, 50, 100]
    assert images.labels.tolist() == [0, 0, 1]


def two(width):
    return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(64, width))


@pytest.mark.parametrize(
    ("damage", "classifier", "words"),
    [
        (lambda folder: (folder / "a/3.png").write_text("x"), two(2), "3.png as an image"),
        (lambda folder: Image.new("L", (9, 8)).save(folder / "b/2.png"), two(2), "2.png is 9 by 8 pixels"),
        (lambda folder: (folder / "c").mkdir(), two(3), "c has no images"),
        (lambda folder: None, two(5), "gives 5 numbers for an image, and there are 2 classes"),
        (lambda folder: None, torch.nn.Identity(), "gives the shape (3, 1, 8, 8)"),
        (lambda folder: None, torch.nn.Linear(3, 2), "on images of the shape (3, 1, 8, 8)"),
        (lambda folder: None, two(2).state_dict(), "not a PyTorch module"),
        (lambda folder: None, "net.py:classifier", "runs its code"),
    ],
)
def test_bad_input(folder, damage, classifier, words):
    damage(folder)
    with pytest.raises(verifair.VerifairError) as caught:
        verifair.train_images(classifier, folder, out=folder / ".out")
    assert words in caught.value.message


class Centered(torch.nn.Module):
    """Its graph creates a tensor, on the device where it was exported."""

    def __init__(self):
        super().__init__()
        self.inner = copy.deepcopy(CLASSIFIER)

    def forward(self, images):
        return self.inner(images - torch.zeros(8, 8, device=images.device))


def exported(module, path, is_batch_free=True):
    shapes = ({0: torch.export.Dim.DYNAMIC},) if is_batch_free else None
    torch.export.save(torch.export.export(module, (torch.rand(4, 1, 8, 8),), dynamic_shapes=shapes), path)
    return path


@pytest.mark.slow
@pytest.mark.parametrize("device", DEVICES)
def test_an_exported_program_trains_and_decides_as_the_module_does(tmp_path, device):
    module, options = Centered().eval(), {"trust": True, "device": device}
    program = exported(module, tmp_path / "net.pt2")
    direct, loaded = (
        verifair.show_images(each, TEST, generators=STORED, out=tmp_path / "page.html", **options)
        for each in (module, program)
    )
    assert [each.flipped for each in loaded.directions] == [each.flipped for each in direct.directions]
    for name, each in (("direct", module), ("loaded", program)):
        verifair.train_images(each, FEW, classes=["3", "8"], epochs=1, out=tmp_path / name, **options)
    direct, loaded = (store.load(tmp_path / name / "pair-3-8.safetensors") for name in ("direct", "loaded"))
    assert direct[1] == loaded[1]
    torch.testing.assert_close(direct[0], loaded[0], rtol=0, atol=0 if device == "cpu" else 1e-3)
    lone = {"images": PIXELS[LABELS == 8][:1], "labels": [9]}
    shown = verifair.show_images(program, lone, generators=STORED, out=tmp_path / "page.html", **options)
    assert [(each.source, each.total) for each in shown.directions] == [("8", 1)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("layer", "is_batch_free", "words"),
    [
        (torch.nn.Dropout(), True, "exported in training mode"),
        (torch.nn.BatchNorm2d(1), True, "exported in training mode"),
        (torch.nn.InstanceNorm2d(1), False, "batches of exactly 4"),
    ],
)
def test_an_unfit_exported_program_is_refused(folder, layer, is_batch_free, words):
    path = exported(torch.nn.Sequential(layer, two(2)), folder / "net.pt2", is_batch_free)
    with pytest.raises(verifair.VerifairError, match=words):
        verifair.train_images(path, folder, out=folder / ".out", trust=True)


@pytest.mark.slow
def test_a_file_that_is_no_exported_program_gives_no_traceback(folder):
    torch.save(two(2), folder / "net.pt2")
    done = command("images", "train", folder / "net.pt2", folder, "--trust", "--out", folder / ".out")
    assert done.stderr.startswith("error[bad-model]: loading") and "warnings above" not in done.stderr


@pytest.mark.parametrize("where", [torch.nn.Linear, Generator])
def test_a_full_gpu_is_reported(folder, monkeypatch, where):
    def forward(self, images):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(where, "forward", forward)
    with pytest.raises(verifair.VerifairError, match="the GPU ran out of memory") as caught:
        verifair.train_images(two(2), folder, out=folder / ".out")
    assert caught.value.code == "out-of-memory"


def test_a_resumed_run_does_not_classify_every_image_again(tmp_path):
    """At 512 pixels that could use up the whole timeout, in each run."""
    seen, network = [], copy.deepcopy(CLASSIFIER)
    network.register_forward_hook(lambda module, inputs, outputs: seen.append(len(outputs)))
    shifted = {"images": PIXELS, "labels": (LABELS + 1) % 10}
    result = verifair.train_images(network, shifted, classes=["3", "8"], timeout=1e-9, out=tmp_path)
    assert sum(seen) == 100 and [each.code for each in result.warnings] == ["low-accuracy"]


def test_a_traced_module_is_taken_out_of_training_mode(tmp_path):
    traced = torch.fx.symbolic_trace(torch.nn.Sequential(torch.nn.Dropout(0.9), copy.deepcopy(CLASSIFIER)))
    direct, found = (
        verifair.show_images(each, FEW, generators=STORED, out=tmp_path / "page.html")
        for each in (CLASSIFIER, traced)
    )
    assert found.directions == direct.directions


@pytest.mark.slow
def test_a_checkpoint_resumes_with_the_discriminators_that_it_has(tmp_path, monkeypatch):
    """Those of format 1 may be small for images of any size."""
    network = torch.nn.Sequential(torch.nn.AvgPool2d(16), two(2))
    images = {"images": np.random.default_rng(0).random((9, 128, 128)), "labels": [0] * 8 + [1]}
    step = cyclegan.CycleGan.step
    with monkeypatch.context() as patch:
        patch.setattr("verifair.explain.images.networks._LARGE_SIDE", 10**6)
        verifair.train_images(network, images, epochs=2, out=tmp_path / "whole", device="cpu")
        patch.setattr(train, "CHECKPOINT_SECONDS", 0)
        patch.setattr(cyclegan.CycleGan, "step", lambda self: 1 / 0 if self.done else step(self))
        with pytest.raises(ZeroDivisionError):
            verifair.train_images(network, images, epochs=2, out=tmp_path, device="cpu")
    (pair,) = verifair.train_images(network, images, epochs=2, out=tmp_path, device="cpu").pairs
    resumed, whole = (load_file(each / "pair-0-1.safetensors") for each in (tmp_path, tmp_path / "whole"))
    assert pair.resumed_at == 1 and all(torch.equal(resumed[key], whole[key]) for key in whole)


@pytest.mark.slow
@pytest.mark.parametrize(("first", "second"), list(itertools.product(DEVICES, repeat=2)))
def test_a_run_on_large_images_resumes_on_any_device(tmp_path, monkeypatch, first, second):
    network = torch.nn.Sequential(torch.nn.AvgPool2d((64, 17)), two(2))
    images = {"images": np.random.default_rng(0).random((2, 512, 136)), "labels": [0, 1]}
    step = cyclegan.CycleGan.step
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(train, "CHECKPOINT_SECONDS", 0)
        patch.setattr(cyclegan.CycleGan, "step", lambda self: 1 / 0 if self.done else step(self))
        verifair.train_images(network, images, epochs=2, out=tmp_path, device=first)
    (pair,) = verifair.train_images(network, images, epochs=2, out=tmp_path, device=second).pairs
    assert (pair.resumed_at, pair.steps) == (1, 2)
    page = verifair.show_images(network, images, generators=tmp_path, out=tmp_path / "page.html").page
    shown = list(cases(page))
    assert len(shown) == 2
    assert all(after.shape == (512, 136) and (after != before).any() for _, before, after in shown)
