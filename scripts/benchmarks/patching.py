"""Time exact patching of every head and MLP, beside TransformerLens and plain batched hooks.

    python scripts/benchmarks/patching.py                    # pythia-70m on the CPU
    python scripts/benchmarks/patching.py --model llama-1b   # random weights, on a GPU

All three get the same model, pairs and precision. The peers patch many components in one batch, at the
batch size that is fastest for them here. Exits 1 if the rewards disagree.
"""

import argparse
import copy
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from _figures import Figures, benchmark_parser, hardware
from _models import LLAMAS, VOCABULARY, build
from _shared import print_table, run_in_empty_home, timed
from torch import Tensor

from reward_lens import RewardModel
from reward_lens.rewards.checkpoints.loading import resolve_device, resolve_dtype

PYTHIA = "EleutherAI/pythia-70m"
TOLERANCE = 1e-4
HEADINGS = (
    "Tokens that differ",
    "reward-lens",
    "TransformerLens",
    "Plain hooks",
    "Speed-up",
    "Target",
    "Gap to the peers",
    "Gap between them",
)


class Case(NamedTuple):
    """Pairs whose texts differ in their last `differing` share of tokens, and the speed-up that is aimed for."""

    name: str
    differing: float
    target: float


CASES = (Case("last quarter", 0.25, 5.0), Case("throughout", 1.0, 1.8))


class Site(NamedTuple):
    """A place to patch: the output of a layer's MLP, or else those of its heads."""

    layer: int
    is_mlp: bool


Hook = tuple[Site, Callable[[Tensor], Tensor]]
# Runs a batch of token ids under some hooks, and returns the rewards.
Runner = Callable[[Tensor, Sequence[Hook]], Tensor]
# Returns the patched rewards of some pairs, [pairs, components].
Method = Callable[[np.ndarray], np.ndarray]


def plain_hooks(model: RewardModel) -> Runner:
    """Return the peer that is the model's own pass under torch's hooks."""
    sites = model.trunk.architecture.sites
    assert sites is not None

    def run(ids: Tensor, hooks: Sequence[Hook]) -> Tensor:
        with ExitStack() as stack:
            for site, change in hooks:
                block = model.trunk.blocks[site.layer]
                if site.is_mlp:
                    mlp = block.get_submodule(sites.mlp)
                    handle = mlp.register_forward_hook(lambda _, args, out, change=change: change(out))
                else:
                    projection = block.get_submodule(sites.attention_out)
                    handle = projection.register_forward_pre_hook(
                        lambda _, args, change=change: change(args[0])
                    )
                stack.enter_context(handle)
            return model.module(input_ids=ids, use_cache=False).logits

    return run


def transformer_lens(model: RewardModel) -> Runner:
    """Return the peer that is TransformerLens's `run_with_hooks`."""
    bridge = model.to_transformer_lens()

    def run(ids: Tensor, hooks: Sequence[Hook]) -> Tensor:
        named = []
        for site, change in hooks:
            point = "hook_mlp_out" if site.is_mlp else "attn.hook_z"
            named.append((f"blocks.{site.layer}.{point}", lambda x, hook, change=change: change(x)))
        return bridge.run_with_hooks(ids, fwd_hooks=named)

    return run


PEERS = (transformer_lens, plain_hooks)


@torch.no_grad()
def whole_passes(run: Runner, model: RewardModel, pairs: np.ndarray, batch: int) -> np.ndarray:
    """Return the patched rewards from one whole pass for each component, `batch` of them at a time."""
    heads = model.module.config.num_attention_heads
    from_source: dict[Site, Tensor] = {}

    def keep(site: Site, activations: Tensor) -> Tensor:
        from_source[site] = activations[0]
        return activations

    def swap(site: Site, head: int, row: int, activations: Tensor) -> Tensor:
        if site.is_mlp:
            activations[row] = from_source[site]
        else:
            by_head = (activations.shape[1], heads, -1)
            activations[row].view(by_head)[:, head] = from_source[site].reshape(by_head)[:, head]
        return activations

    sites = [Site(layer, is_mlp) for layer in range(model.n_layers) for is_mlp in (False, True)]
    components = [(site, head) for site in sites for head in range(1 if site.is_mlp else heads)]
    rewards = []
    for target, source in torch.from_numpy(pairs).to(model.device):
        run(source[None], [(site, partial(keep, site)) for site in sites])
        for start in range(0, len(components), batch):
            chunk = components[start : start + batch]
            hooks = [(site, partial(swap, site, head, row)) for row, (site, head) in enumerate(chunk)]
            rewards.append(run(target.expand(len(chunk), -1), hooks))
    return torch.cat(rewards).float().cpu().numpy().reshape(len(pairs), -1)


@torch.no_grad()
def fastest_batch(run: Runner, model: RewardModel, tokens: int) -> int:
    """Return the batch size at which a peer takes the least time for each text."""

    def seconds_each(size: int) -> float:
        ids = torch.ones(size, tokens, dtype=torch.long, device=model.device)
        return min(timed(lambda: run(ids, []).cpu())[0] for _ in range(3)) / size

    sizes = (3, 9, 18) if model.device.type == "cpu" else (16, 33, 66, 132)
    return min(sorted({min(size, len(model.components)) for size in sizes}), key=seconds_each)


def ours(model: RewardModel, pairs: np.ndarray) -> np.ndarray:
    targets = [" ".join(map(str, ids)) for ids in pairs[:, 0]]
    sources = [" ".join(map(str, ids)) for ids in pairs[:, 1]]
    return model.patch([""] * len(pairs), targets, sources).patched


def make_pairs(count: int, tokens: int, differing: float) -> np.ndarray:
    """Return random token ids, [pairs, target and source, tokens]."""
    pairs = np.random.default_rng(0).integers(1, VOCABULARY, (count, 2, tokens))
    shared = round(tokens * (1 - differing))
    pairs[:, 1, :shared] = pairs[:, 0, :shared]
    return pairs


def largest_gap(rewards: np.ndarray, others: Sequence[np.ndarray]) -> float:
    return max(float(np.abs(rewards - other).max()) for other in others)


class Comparison(NamedTuple):
    """One case's result. `seconds` has the time for a pair: ours, and then each peer's."""

    case: Case
    seconds: list[float]
    gap_to_peers: float
    gap_between_peers: float

    @property
    def speed_up(self) -> float:
        return min(self.seconds[1:]) / self.seconds[0]

    @property
    def agrees(self) -> bool:
        # The peers differ by rounding alone, so their gap is the noise floor of this model and precision.
        return self.gap_to_peers <= max(TOLERANCE, 3 * self.gap_between_peers)

    def row(self) -> list[str]:
        return [
            self.case.name,
            *(f"{seconds:.3f}" for seconds in self.seconds),
            f"{self.speed_up:.1f}x",
            f"{self.case.target:g}x",
            f"{self.gap_to_peers:.1e}",
            f"{self.gap_between_peers:.1e}",
        ]


def compare(case: Case, methods: Sequence[Method], pairs: np.ndarray, repeats: int) -> Comparison:
    """Time each method, at the best of its repeats. They take turns, so that a busy moment falls on all alike."""
    turns = [[timed(partial(method, pairs)) for method in methods] for _ in range(repeats)]
    seconds = np.array([[took for took, _ in turn] for turn in turns]).min(axis=0) / len(pairs)
    our_rewards, *peers = [rewards for _, rewards in turns[0]]
    return Comparison(
        case, seconds.tolist(), largest_gap(our_rewards, peers), largest_gap(peers[0], peers[1:])
    )


def compare_cases(model: RewardModel, tokens: int, options: argparse.Namespace, figures: Figures) -> bool:
    """Print the table of times, and return whether the rewards agree in every case."""
    methods: list[Method] = [partial(ours, model)]
    for peer in PEERS:
        run = peer(model)
        methods.append(partial(whole_passes, run, model, batch=fastest_batch(run, model, tokens)))
    # The peers are warm from the search for their batch size.
    ours(model, make_pairs(1, tokens, CASES[0].differing))
    comparisons = []
    for case in CASES:
        found = compare(case, methods, make_pairs(options.pairs, tokens, case.differing), options.repeats)
        comparisons.append(found)
        figures.keep(
            model=options.model,
            case=case.name,
            seconds=found.seconds,
            speed_up=found.speed_up,
            target=case.target,
            gap=found.gap_to_peers,
            gap_between_peers=found.gap_between_peers,
        )
    print(f"Seconds a pair, best of {options.repeats}\n")
    print_table(HEADINGS, [found.row() for found in comparisons])
    return all(found.agrees for found in comparisons)


def gap_without_rounding(model: RewardModel, tokens: int) -> float:
    """Return the gap to the peers on one pair of each case in float64, where only a wrong method could show."""
    exact = RewardModel(copy.deepcopy(model.module).double(), model.tokenizer)
    pairs = np.concatenate([make_pairs(1, tokens, case.differing) for case in CASES])
    peers = [whole_passes(peer(exact), exact, pairs, batch=9) for peer in PEERS]
    return largest_gap(ours(exact, pairs), peers)


def peak_mib(model: RewardModel, pairs: np.ndarray) -> float:
    """Return the most tensor memory in use at once during a sweep, beyond the weights."""
    if model.device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(model.device)
        before = torch.cuda.memory_allocated(model.device)
        ours(model, pairs)
        return (torch.cuda.max_memory_allocated(model.device) - before) / 2**20
    with torch.profiler.profile(profile_memory=True) as profile:
        ours(model, pairs)
    events = sorted(profile.profiler.kineto_results.events(), key=lambda event: event.start_ns())
    changes = [event.nbytes() for event in events if event.name() == "[memory]"]
    return np.cumsum(changes).max() / 2**20


def main() -> int:
    parser = benchmark_parser(__doc__)
    parser.add_argument("--model", default=PYTHIA, choices=[PYTHIA, *LLAMAS])
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument(
        "--dtype", default="float32", help="default: float32, in which we patch all but large models"
    )
    parser.add_argument("--pairs", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    usual_device = "cuda" if options.model in ("llama-1b", "llama-8b") else "cpu"
    device = resolve_device(options.device or usual_device)
    tokens = options.tokens
    model = build(options.model, device, dtype=resolve_dtype(options.dtype))
    figures = Figures(options.json, device)
    setting = f"{options.model}, {len(model.components)} components, {tokens} tokens, {options.dtype}"
    print(f"{setting}; {hardware(device)}")

    agree = compare_cases(model, tokens, options, figures)
    if device.type == "cpu":
        gap = gap_without_rounding(model, tokens)
        print(f"\nGap to the peers in float64: {gap:.1e}")
        agree = agree and gap <= TOLERANCE

    peaks = []
    for count in (options.pairs, 10 * options.pairs):
        peak = peak_mib(model, make_pairs(count, tokens, CASES[0].differing))
        peaks.append(f"{peak:.0f} MiB for {count} pairs")
    print("\nPeak tensor memory beyond the weights:", ", ".join(peaks))
    figures.keep(peak_memory=peaks)

    if not agree:
        print("The rewards disagree.", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    run_in_empty_home(main)
