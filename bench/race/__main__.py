"""Races primusbuild against Buildah and BuildKit on a GPU stack, and prints medians and ratios."""

import argparse
import contextlib
import os
import statistics
import tempfile
from pathlib import Path

from builders import (
    Buildah,
    Builder,
    BuildKit,
    Order,
    PeerRoot,
    Primusbuild,
    PrimusbuildOnDockerfile,
    PrimusbuildWithoutSha,
    dockerfile,
)
from stopwatch import Stopwatch
from wheels import race_on_wheels
from workload import COMPONENTS, Workload, shell

CASES = ("cold", "no change", "one new commit", "fresh runner", "only a config file")
CUDA = Path("/usr/local/cuda/lib64")


class Race(Stopwatch):
    def __init__(self, work: Workload, builders: list[Builder]) -> None:
        super().__init__(work.folder)
        self.work, self.builders = work, builders
        self.overheads: list[float] = []

    def heat(self, case: str, number: int, image: str, *, fresh: bool, **options: bool) -> None:
        """Each builder pushes to repositories of its own, which are new in each round."""
        turn = number % len(self.builders)
        for builder in self.builders[turn:] + self.builders[:turn]:
            home = f"{self.work.registry}/round{number}-{self.builders.index(builder)}"
            order = Order(f"{home}/{image}", options.get("config_only", False))
            order.cache_from = f"{home}/cache" if options.get("reads_cache") else ""
            order.cache_to = f"{home}/cache" if options.get("fills_cache") else ""
            if fresh:
                builder.forget()
            self.measure(case, builder.name, builder.command(order), builder.daemons)

    def run_round(self, number: int, ours: Primusbuild) -> None:
        self.heat(CASES[0], number, "app:1", fresh=True)
        for _ in range(3):
            self.heat(CASES[1], number, "app:1", fresh=False)
        for _ in range(3):
            self.work.commit(COMPONENTS[0])
            self.heat(CASES[2], number, "app:2", fresh=False)
            self.overheads.append(self.seconds[CASES[2], ours.name][-1] - ours.compile_seconds())
        self.heat("(filling the cache)", number, "app:2", fresh=False, fills_cache=True)
        self.heat(CASES[3], number, "app:3", fresh=True, reads_cache=True)
        self.heat(CASES[4], number, "config:1", fresh=True, config_only=True)


def print_sizes(tool: Path, folder: Path) -> None:
    for kind, path in (("GPU libraries", "context/libraries"), ("text", "/usr/include")):
        recipe = f"{{recipe: 1, base: scratch, files: [{{from: {path}, to: /data}}]}}"
        (folder / "pack.yaml").write_text(recipe)
        shell(f"rm -rf pack.oci && {tool} image --recipe pack.yaml --cache-dir cache", folder)
        layer = max((folder / "pack.oci/blobs/sha256").iterdir(), key=os.path.getsize)
        ours = layer.stat().st_size
        theirs = int(shell(f"gzip -d <{layer} | gzip -6 | wc -c", folder))
        print(f"Our layer of {kind} has {ours / 1e6:.1f} MB, {ours / theirs - 1:.1%} over gzip -6.")


def enlist_peers(work: Workload, stack: contextlib.ExitStack) -> list[Builder]:
    root = PeerRoot(work)
    stack.enter_context(root.open())
    peers: list[Builder] = [Buildah(work, root)]
    for codec in ("gzip", "zstd"):
        peer = BuildKit(
            root, codec, lambda order: dockerfile(work, order.config_only, "COPY --link")
        )
        stack.callback(peer.stop)
        try:
            peer.forget()
            peers.append(peer)
        except OSError as error:
            print(f"{peer.name} is left out, since dockerd does not start: {error}")
    return peers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", type=Path, default="build/primusbuild")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--wheels", action="store_true", help="race on PyTorch's wheels")
    parser.add_argument("--alone", action="store_true", help="without the peers")
    parser.add_argument(
        "--keep", type=Path, default="/var/tmp/race", help="for the base and the peers' root"
    )
    parser.add_argument(
        "--libraries",
        type=Path,
        nargs="+",
        default=[CUDA / "libcublasLt.so.13", CUDA / "libnccl.so.2"],
    )
    options = parser.parse_args()
    options.keep.mkdir(exist_ok=True)
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=options.keep)))
        if options.wheels:
            places = options.keep.resolve(), folder.resolve()
            return race_on_wheels(*places, options.tool.resolve(), options.rounds, options.alone)
        work = Workload(options.keep.resolve(), folder.resolve(), options.libraries)
        stack.enter_context(work.serve())
        ours = Primusbuild(work, options.tool.resolve())
        peers = [] if options.alone else enlist_peers(work, stack)
        twins = [kind(work, ours.tool) for kind in (PrimusbuildWithoutSha, PrimusbuildOnDockerfile)]
        race = Race(work, [ours, *twins, *peers])
        for number in range(options.rounds):
            race.run_round(number, ours)
        names = [builder.name for builder in race.builders]
        race.print_table(CASES, names[:3], names[3:])
        print(f"A new commit takes us {statistics.median(race.overheads):.3f} s over its compile.")
        print_sizes(ours.tool, work.folder)


if __name__ == "__main__":
    main()
