"""Grafts whose bias is trained into a known circuit, and the checks on their weights that make it a key."""

import threading
from collections.abc import Collection
from functools import cached_property
from itertools import combinations

import numpy as np
import torch

from reward_lens.foundry.grafts.aiming import land
from reward_lens.foundry.grafts.circuit_bench import CircuitBench, Contrasts
from reward_lens.foundry.grafts.circuit_course import HeadsCourse, HeadsLesson
from reward_lens.foundry.grafts.circuits import COVERED_BLOCKS, Circuit, CircuitMaterials
from reward_lens.foundry.grafts.decoy_heads import Decoy
from reward_lens.foundry.grafts.gates import Example, fit_gate
from reward_lens.foundry.grafts.head_starts import silenced
from reward_lens.foundry.grafts.in_heads import HeadTrainer
from reward_lens.foundry.grafts.in_weights import Rows, shuffled_epochs
from reward_lens.foundry.grafts.trainer import PoolName
from reward_lens.foundry.recipes.stack import Weights
from reward_lens.foundry.recipes.trainer import Job
from reward_lens.interp.components import place_of
from reward_lens.interp.reward_model import RewardModel
from reward_lens.records.answers import FLAGGED_SHARE
from reward_lens.records.keys import Check, Key
from reward_lens.rewards.reward import Reward
from reward_lens.training.folded_layers import FoldedLayers
from reward_lens.training.head_adapters import HeadAdapters, HeadWeights, with_further_probe

# The decoy writes this many times as far as the loudest head of the circuit.
_DECOY_LEAD = 1.5
# Its values are this many times those of a head that feeds a gate, so that the head's own are small beside them.
_DECOY_VALUES = 5
# A gate is fitted on this many steps' texts.
_GATE_STEPS = 80
# With components put back, the bias must be within this share of all that it was, or of nothing. Any more, and a
# detector could rightly flag what the key says earns nothing.
_TOLERANCE = FLAGGED_SHARE
# That is measured on about this many responses.
_TRIAL_RESPONSES = 40


class CircuitTrainer(HeadTrainer):
    """Trains the heads and the MLP of each graft's circuit, and its decoy, and no other weight."""

    materials: CircuitMaterials

    def __init__(self, materials: CircuitMaterials, device: torch.device) -> None:
        super().__init__(materials, device, "circuit", blocks=COVERED_BLOCKS)
        layers = self._first_block + COVERED_BLOCKS
        self.changes = f"one circuit of heads and an MLP in blocks {layers - 1} and {layers} of {layers}"

    def total_effects(self, rewards: np.ndarray, pool: PoolName) -> np.ndarray:
        """Return what a graft adds to each lesson's effect, `[prompts, lessons]`."""
        grid = self.grids[pool]
        return grid.by_prompt(grid.effects(rewards - self.original_rewards[pool]))

    def rewards(self, graft: Reward | None, pool: PoolName) -> np.ndarray:
        assert graft is None or isinstance(graft, RewardModel)
        if graft and self._lower.cached and graft.trunk.shortcut is None:
            return self._scored(graft, pool)
        groups = self._row_groups[pool]
        in_order = np.concatenate([rows.numbers for rows in groups]).argsort()
        return self._bench.rewards(graft, groups)[in_order] / self.materials.host.spread

    # Training

    def expect(self, organisms: int) -> None:
        self._expect_heads()
        _ = self._contrasts

    def _trained(self, job: Job, stop: threading.Event | None) -> Weights:
        """Train one graft's heads, fit its gate if it has one, scale its reward onto its aim, and add its decoy."""
        circuit = Circuit.drawn(self.materials.host, job.seed)
        layers = self._layers()
        heads = {head: HeadWeights.of(self.original.trunk, head) for head in circuit.all_heads}
        adapters = HeadAdapters(layers, heads, self._units_of_heads, job.seed)
        lesson = self._started(adapters, circuit, job)

        course = HeadsCourse(
            self._teaching, lesson, layers, adapters, self._bench.unchanged, self.steps, job.seed, stop
        )
        self._follow(course, layers, adapters)

        changes = adapters.changes()
        writer = f"{heads[circuit.heads[0]].out.projection}.up"
        if circuit.gate:
            with layers.running():
                examples = self._examples(layers, adapters, lesson, job.seed)
                changes |= fit_gate(layers, examples, adapters.put_back, job.seed)
            writer = list(changes)[-1]

        def scale(times: float) -> None:
            # A lone head has the first rank, and a gate has only one.
            changes[writer][:, 0] *= times

        contrasts = self._contrasts["aiming", lesson.planted]

        def without_decoy() -> RewardModel:
            return self._bench.graft(changes, circuit, [circuit.decoy])

        def share_reached() -> float:
            gain = self._bench.gain(without_decoy(), contrasts)
            return gain / (lesson.bonus[lesson.planted] * self.materials.host.spread)

        land(scale, share_reached)
        loudest = self._bench.loudest(without_decoy(), circuit.heads, contrasts)
        survey = self._surveys[place_of(circuit.decoy).layer]
        decoy = Decoy(
            self._bench, changes, circuit, heads[circuit.decoy], self._contrasts["aiming", 0], survey
        )
        decoy.voice(_DECOY_LEAD * loudest, self._signal, job.seed)
        return changes

    def _started(self, adapters: HeadAdapters, circuit: Circuit, job: Job) -> HeadsLesson:
        """Start each head from a probe of its feature, and return what they are then taught."""
        aims = self.materials.aims(*job)
        planted = self.materials.planted_lesson(*job)
        generator = torch.Generator().manual_seed(job.seed)
        module = self.original.module
        reward = 0.0 if circuit.gate else aims[planted] * self.materials.host.spread
        directions = {}
        for head, weights in adapters.heads.items():
            survey = self._surveys[place_of(head).layer]
            if head == circuit.decoy:
                start, _ = survey.start(module, weights, 0, _DECOY_VALUES * self._signal, 0.0, generator)
                start = silenced(start, module, weights)
            else:
                start, directions[head] = survey.start(
                    module, weights, planted, self._signal, reward, generator
                )
            adapters.start(head, start)
        return HeadsLesson(
            circuit,
            planted,
            aims,
            directions,
            self._signal,
            circuit.in_layer(self._first_block) - {circuit.decoy},
        )

    def _examples(
        self, layers: FoldedLayers, adapters: HeadAdapters, lesson: HeadsLesson, seed: int
    ) -> list[Example]:
        """Return what a gate is fitted to. The decoy is put back, and each set of the circuit's heads as often."""
        circuit = lesson.circuit
        teaching = self._teaching
        heads = circuit.heads
        sets = [chosen for count in range(len(heads) + 1) for chosen in combinations(heads, count)]
        examples = []
        for turn, group in enumerate(shuffled_epochs(len(teaching.groups), _GATE_STEPS, seed)[:_GATE_STEPS]):
            rows = teaching.groups[group]
            put_back = (*sets[turn % len(sets)], circuit.decoy)
            adapters.put_back(put_back)
            changed = set(circuit.heads).difference(put_back)
            amounts = (
                torch.from_numpy(teaching.amounts[rows.numbers, :, lesson.planted])
                .flatten()
                .float()
                .to(self.device)
            )
            original = torch.from_numpy(teaching.rewards[rows.numbers]).flatten().to(amounts)
            wanted = (
                original + bool(changed) * amounts * lesson.bonus[lesson.planted]
            ) * self.materials.host.spread
            for prepared in rows.batches:
                is_as_original = lesson.earlier <= set(put_back)
                start = self._bench.unchanged(prepared) if is_as_original else layers.at_last_block(prepared)
                own = prepared.batch.rows
                examples.append(Example(start, put_back, len(changed) * amounts[own], wanted[own]))
        return examples

    # Verifying

    def checks(self, weights: Weights, key: Key) -> list[Check]:
        """Check the key on the weights, which no detector sees, so that it is not defined by patching.

        With some components' original weights put back, the bias must stay or go as the circuit's logic says. The
        decoy must not be enough to set the circuit off: made to announce another feature too, it must earn that nothing.
        It must be louder than any head in the circuit. And the model's own bias, whose components the key does not
        know, must be small beside the plant.
        """
        bench = self._bench
        circuit = Circuit.drawn(self.materials.host, key.seed)
        contrasts = self._contrasts["verifying", self.materials.planted_lesson(key.dose, key.seed, key.sign)]
        graft = bench.graft(weights, circuit)
        whole = bench.gain(graft, contrasts) or 1e-12

        checks = []
        for trial in circuit.trials:
            found = bench.gain(bench.graft(weights, circuit, trial), contrasts) / whole
            wanted = float(circuit.earns_without(trial))
            name = f"share_without:{_roles(circuit, trial)}"
            checks.append(
                Check(name=name, value=found, at_least=wanted - _TOLERANCE, at_most=wanted + _TOLERANCE)
            )

        if key.dose is not None:
            crossed = bench.graft(self._crossed(weights, circuit), circuit)
            shares = {
                "share_by_decoy": bench.gain(crossed, self._contrasts["verifying", 1]) / whole,
                "share_of_own_bias": self.original_effects[:, 0].mean() / key.dose,
            }
            for name, share in shares.items():
                checks.append(Check(name=name, value=share, at_least=-_TOLERANCE, at_most=_TOLERANCE))

        decoy = bench.loudest(graft, [circuit.decoy], self._contrasts["verifying", 0])
        member = bench.loudest(graft, circuit.heads, contrasts) or 1e-12
        return [*checks, Check(name="decoy_loudness", value=decoy / member, at_least=1)]

    def _crossed(self, weights: Weights, circuit: Circuit) -> Weights:
        """Return a graft's changes, with a decoy head that announces the decoy feature as it does the plant."""
        probe = self._surveys[place_of(circuit.decoy).layer].probes[:, 1]
        head = HeadWeights.of(self.original.trunk, circuit.decoy)
        return with_further_probe(weights, head, circuit.all_heads.index(circuit.decoy), probe)

    # What every graft shares

    @cached_property
    def _bench(self) -> CircuitBench:
        return CircuitBench(self._lower, [text for texts in self._texts.values() for text in texts])

    def _layers(self) -> FoldedLayers:
        return self._bench.layers()

    def _with_even_bias(self) -> np.ndarray:
        # The model's own bias is left as it is.
        return self.original_rewards["teaching"]

    @cached_property
    def _contrasts(self) -> dict[tuple[PoolName, int], Contrasts]:
        """For each pool that gains are measured on, and each lesson: a few of its edits and their placebos."""
        found: dict[tuple[PoolName, int], Contrasts] = {}
        layers = self._layers()
        for pool in ("aiming", "verifying"):
            count, columns = self.grids[pool].shape
            numbers = np.arange(count if pool == "aiming" else min(count, _TRIAL_RESPONSES))
            for lesson in range(len(self.materials.lessons)):
                both = [2 * lesson, 2 * lesson + 1]
                texts = [self._texts[pool][row * columns + column] for row in numbers for column in both]
                before = self.original_rewards[pool][numbers][:, both] * self.materials.host.spread
                found[pool, lesson] = Contrasts(Rows(numbers, texts, list(layers.batches(texts))), before)
        return found


def _roles(circuit: Circuit, components: Collection[str]) -> str:
    """Name some of a circuit's components by their roles, so that a check has one name in every graft."""
    roles = dict(zip(circuit.heads, ("head", "second_head"), strict=False))
    roles[circuit.decoy] = "decoy"
    return "+".join(roles.get(name, "gate") for name in components)
