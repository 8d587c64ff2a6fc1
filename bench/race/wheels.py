"""The race on what a training image mostly is: PyTorch's wheels, on a base with Python."""

import contextlib
import json
import shutil
import statistics
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from builders import Builder, BuildKit, Order, PeerRoot
from stopwatch import Stopwatch
from workload import Site, free_port, server, shell

PACKAGES = ["torch==2.11.0", "numpy"]
SMALL = "tqdm"
CASES = ("cold", "a package added")
TRAIN = """
import torch
torch.manual_seed(0)
model, inputs = torch.nn.Linear(8, 1), torch.randn(64, 8)
optimizer, losses = torch.optim.SGD(model.parameters(), 0.1), []
for _ in range(50):
    optimizer.zero_grad()
    loss = (model(inputs)[:, 0] - inputs.sum(1)).square().mean()
    loss.backward()
    optimizer.step()
    losses.append(loss.item())
assert losses[-1] < losses[0] / 100, losses
print(f"the loss falls from {losses[0]:.3f} to {losses[-1]:.6f}")
"""


class Wheels(Site):
    def __init__(self, kept: Path, folder: Path) -> None:
        super().__init__(kept, folder, "bookworm", "python3,python3-pip")
        self.port = free_port()
        self.index = f"http://127.0.0.1:{self.port}/simple"
        self.wanted = PACKAGES

    @contextlib.contextmanager
    def serve(self) -> Iterator[None]:
        if not (self.kept / "wheels").exists():
            download = "pip download --only-binary :all: --python-version 3.11 --dest downloads"
            shell(f"{download} {' '.join(PACKAGES)} {SMALL} && mv downloads wheels", self.kept)
        self.context.mkdir()
        shutil.copy(shutil.which("uv") or "uv", self.context)
        index = f"python3 {Path(__file__).resolve().parent}/index.py {self.port} {self.kept}/wheels"
        with self.serve_registry(), server(index, self.port, self.folder):
            yield

    def dockerfile(self, order: Order) -> str:
        return (
            f"FROM {self.base}\n"
            "RUN --mount=type=cache,target=/root/.cache/uv --mount=source=uv,target=/uv"
            " /uv pip install --system --break-system-packages --compile-bytecode --link-mode copy"
            f" --index-url {self.index} {' '.join(self.wanted)}\n"
        )

    def layers(self, image: str) -> dict[str, int]:
        manifest = shell(f"skopeo inspect --raw --tls-verify=false docker://{image}", self.folder)
        return {layer["digest"]: layer["size"] for layer in json.loads(manifest)["layers"]}


class Ours(Builder):
    name = "primusbuild"

    def __init__(self, work: Wheels, tool: Path) -> None:
        self.work, self.tool = work, tool
        self.settings: dict[str, object] = {}

    def command(self, order: Order) -> list[str]:
        packages = {"pip": self.work.wanted, "pip_index": self.work.index}
        recipe = {"recipe": 1, "base": self.work.base, "packages": packages, **self.settings}
        (self.work.folder / "torch.yaml").write_text(json.dumps(recipe))
        words = f"image --recipe torch.yaml --cache-dir cache --output docker://{order.destination}"
        return [str(self.tool), *words.split()]

    def forget(self) -> None:
        shell("rm -rf cache torch*.lock*", self.work.folder)

    def train(self) -> str:
        (self.work.folder / "train.py").write_text(TRAIN)
        run = f"{self.tool} run --recipe torch.yaml --cache-dir cache -- python3 - <train.py"
        return shell(run, self.work.folder).strip()


def run_turn(work: Wheels, builder: Builder, watch: Stopwatch, name: str) -> list[int]:
    """Gives the bytes of the layers that each case has added to the repository."""
    builder.forget()
    there, pushed = work.layers(work.base), []
    for case, work.wanted in zip(CASES, (PACKAGES, [*PACKAGES, SMALL]), strict=True):
        image = f"{work.registry}/{name}:{CASES.index(case)}"
        watch.measure(case, builder.name, builder.command(Order(image)), builder.daemons)
        layers = work.layers(image)
        pushed.append(sum(layers[digest] for digest in layers if digest not in there))
        there |= layers
    return pushed


def empty_registry(work: Wheels) -> None:
    """A blob that it has would be stored faster."""
    shell("rm -rf registry/*", work.folder)
    work.push_base()


def compare_pruned(work: Wheels, ours: Ours, watch: Stopwatch) -> None:
    sizes = []
    for prunes in (False, True):
        ours.settings = {"gpu": {"arch": ["sm_90"], "prune": prunes}}
        image, case = f"{work.registry}/pruned:{prunes}", "pruned" if prunes else "not pruned"
        watch.measure(case, ours.name, ours.command(Order(image)), ())
        sizes.append(sum(work.layers(image).values()))
        print(f"  {case} for sm_90: {sizes[-1] / 1e9:.3f} GB; {ours.train()}")
    print(f"  pruning leaves {sizes[1] / sizes[0]:.1%}")


def race_on_wheels(kept: Path, folder: Path, tool: Path, rounds: int, alone: bool) -> None:
    work, watch = Wheels(kept, folder), Stopwatch(folder)
    ours = Ours(work, tool)
    builders: list[Builder] = [ours]
    pushed: dict[str, list[list[int]]] = defaultdict(list)
    with contextlib.ExitStack() as stack:
        stack.enter_context(work.serve())
        if not alone:
            root = PeerRoot(work)
            stack.enter_context(root.open())
            builders.append(BuildKit(root, "zstd", work.dockerfile))
            stack.callback(builders[-1].stop)
        for number in range(rounds):
            for builder in builders[:: -1 if number % 2 else 1]:
                empty_registry(work)
                name = f"round{number}-{builders.index(builder)}"
                pushed[builder.name].append(run_turn(work, builder, watch, name))
        compare_pruned(work, ours, watch)
    watch.print_table(CASES, [ours.name], [builder.name for builder in builders[1:]])
    for number, case in enumerate(CASES):
        medians = (statistics.median(one[number] for one in pushed[name]) for name in pushed)
        print(f"{case + ', MB':<20}", *(f"{size / 1e6:16.1f}" for size in medians))
