"""The commands about explanations of decisions: `recourse`, `explain`, `images` and `poisoning`."""

import click

from verifair.cli.commands.declaring import analysis_command
from verifair.cli.running import Answer
from verifair.options import commands
from verifair.runtime.errors import require_torch
from verifair.runtime.progress import Progress

task = click.Group("Explain decisions")
_IMAGE_ARGUMENTS = (
    "CLASSIFIER is a PyTorch module: file.py:name, package.module:name, or a .pt or .pt2 file. It gets pixels"
    " from 0 to 1. IMAGES is a folder with a folder for each class, or an .npz file.\n\n"
)


@analysis_command(
    task,
    "recourse",
    commands.RecourseOptions,
    "recourse loan.py --data rows.csv --immutable age",
    "recourse model.skops --data rows.csv --rows 0,3 --constraint 'new.age >= age' --count 3",
    "recourse model.skops --data rows.csv --secret sex",
    "recourse model.skops --data rows.csv --rows 0..99 --reasons --step income=1000 --format csv",
    statuses={0: "every row is settled", 3: "some rows are not"},
    formats=("csv",),
)
def _recourse(options: commands.RecourseOptions, progress: Progress) -> Answer:
    """What must a rejected person change?

    Gives the cheapest change that wins the favorable outcome, with a proof that none is cheaper, or a proof
    that there is none. TARGET is whatever `check` takes. True or 1 is favorable.
    """
    from verifair.recourse.run import run_recourse

    result = run_recourse(options, progress)
    return result, "proved" if result.is_settled else "unknown"


@analysis_command(
    task,
    "explain",
    commands.ExplainOptions,
    "explain model.skops --data rows.csv --secret race --explainer shap",
    "explain vendor.py:predict --black-box --data rows.csv --secret race --plot weights.png",
    "explain net.py:network --black-box --data rows.csv --secret race --explainer counterfactuals",
    statuses={0: "not detected", 1: "detected", 3: "unknown"},
)
def _explain(options: commands.ExplainOptions, progress: Progress) -> Answer:
    """Are this model's explanations being gamed?

    Tests whether the model treats an explainer's queries differently from real rows, and shows what the
    explainer says once it is defended against that. Finding nothing proves nothing.

    TARGET is a model file, or with --black-box, file.py:name or package.module:name.
    """
    from verifair.explain.run import run_explain

    result = run_explain(options, progress)
    return result, {True: "violated", False: None, None: "unknown"}[result.detected]


@task.group()
def images() -> None:
    """How would a picture have to look, to get the other decision?"""


@analysis_command(
    images,
    "train",
    commands.TrainImagesOptions,
    "images train net.py:network scans --trust --epochs 10",
    statuses={0: "done", 3: "the time ran out first"},
    about_arguments=_IMAGE_ARGUMENTS,
)
def _images_train(options: commands.TrainImagesOptions, progress: Progress) -> Answer:
    """Fit a pair of generators for each pair of classes. Run it again to resume."""
    require_torch("`verifair images`")
    from verifair.explain.images.train import train_images

    result = train_images(options, progress)
    return result, None if result.is_finished else "unknown"


@analysis_command(
    images,
    "show",
    commands.ShowImagesOptions,
    "images show net.py:network held_out --trust",
    statuses={0: "done"},
    about_arguments=_IMAGE_ARGUMENTS,
)
def _images_show(options: commands.ShowImagesOptions, progress: Progress) -> Answer:
    """Write a page of counterfactuals, each judged by the classifier."""
    require_torch("`verifair images`")
    from verifair.explain.images.show import show_images

    return show_images(options, progress), None


@task.group()
def poisoning() -> None:
    """Can a few training rows raise the cost of recourse?"""


@analysis_command(
    poisoning,
    "prove",
    commands.TheoremsOptions,
    "poisoning prove",
    statuses={0: "every claim is settled", 3: "some claims are not"},
)
def _poisoning_prove(options: commands.TheoremsOptions, progress: Progress) -> Answer:
    """Prove or refute the published theorems."""
    from verifair.poisoning.proofs.theorems import prove_all

    progress("proving")
    result = prove_all(options.timeout)
    return result, "proved" if result.is_settled else "unknown"


@analysis_command(
    poisoning,
    "check",
    commands.PoisoningOptions,
    "poisoning check instance.json --plot instance.png",
    "poisoning check rows.csv --label approved --model svm --rows 0,3",
    "poisoning check diabetes --model 1nn",
    statuses={0: "each rejected query's cost is proved to rise", 1: "some cost does not rise", 3: "unknown"},
)
def _poisoning_check(options: commands.PoisoningOptions, progress: Progress) -> Answer:
    """Check one instance exactly, with a certificate.

    SOURCE is an instance in JSON, a data file, `diabetes`, or a fitted KNeighborsClassifier(1) or linear SVC.
    If it gives no poisoned rows, those of the theorem are added.
    """
    from verifair.poisoning.run import run_poisoning_check

    progress("solving")
    result = run_poisoning_check(options)
    return result, result.verdict


@analysis_command(
    poisoning,
    "simulate",
    commands.SimulationOptions,
    "poisoning simulate --data diabetes --share 0.05 --share 0.1 --share 0.2 --plot sweep.png",
    "poisoning simulate --data rows.csv --label repaid --model model.skops --level group --secret sex",
    statuses={0: "done", 3: "the time ran out first"},
)
def _poisoning_simulate(options: commands.SimulationOptions, progress: Progress) -> Answer:
    """Poison your own data, and measure the cost of recourse.

    The model is retrained with the poisoned rows. The results are measurements, not proofs.
    """
    from verifair.poisoning.run import run_simulation

    result = run_simulation(options, progress)
    return result, "unknown" if result.reason else None
