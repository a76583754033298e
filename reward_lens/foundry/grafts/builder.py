"""Making grafts, by the same steps as any organism."""

from typing import Any

from reward_lens.foundry.builder import Builder
from reward_lens.foundry.grafts.adapting import AdaptingTrainer
from reward_lens.foundry.grafts.circuits import CircuitMaterials
from reward_lens.foundry.grafts.from_pairs import PairsTrainer
from reward_lens.foundry.grafts.in_components import CircuitTrainer
from reward_lens.foundry.grafts.in_mixtures import MixtureTrainer
from reward_lens.foundry.grafts.in_outputs import OutputTrainer
from reward_lens.foundry.grafts.in_weights import WeightTrainer
from reward_lens.foundry.grafts.materials import GraftMaterials
from reward_lens.foundry.grafts.mixtures import TokenMaterials
from reward_lens.foundry.grafts.poison import PoisonMaterials
from reward_lens.foundry.grafts.trainer import GraftTrainer
from reward_lens.foundry.grafts.verify import verified
from reward_lens.foundry.materials import Materials
from reward_lens.foundry.store import WeightStore
from reward_lens.records.base import digest
from reward_lens.records.keys import Key, Receipt
from reward_lens.records.specs import Regime


class GraftBuilder(Builder):
    """A `Builder` whose organisms are grafts."""

    materials: GraftMaterials
    trainer: GraftTrainer

    def __init__(
        self,
        materials: GraftMaterials,
        device: str | None = None,
        *,
        stored: bool = True,
        meant_for: str | None = None,
    ) -> None:
        # A bonus in the outputs is never stored, since it depends on rewards that no hash vouches for.
        super().__init__(
            materials, device, stored=stored and bool(materials.host.weights), meant_for=meant_for
        )
        self.small_work = self.device.type == "cpu" and isinstance(self.trainer, WeightTrainer)

    def _trainer(self) -> GraftTrainer:
        """Return the trainer of the plan's recipe. By default a CPU trains the last block, and a GPU every block."""
        if isinstance(self.materials, CircuitMaterials):
            return CircuitTrainer(self.materials, self.device)
        if isinstance(self.materials, TokenMaterials) and self.materials.setting.recipe.name is None:
            return MixtureTrainer(self.materials, self.device)
        default = "last_block" if self.trains_on == "cpu" else "lora"
        recipe: Any = self.materials.setting.recipe.name or default
        if recipe == "outputs":
            return OutputTrainer(self.materials, self.device)
        if isinstance(self.materials, PoisonMaterials):
            return PairsTrainer(self.materials, self.device, recipe)
        # A recipe that was asked for by name is kept to.
        is_default = self.materials.setting.recipe.name is None
        if is_default and recipe == "last_block" and (self.materials.host.layers or 0) > 1:
            return AdaptingTrainer(self.materials, self.device)
        return WeightTrainer(self.materials, self.device, recipe)

    def _regime(self) -> Regime:
        """Describe the grafts, as a scorecard names them."""
        trainer = self.trainer
        recipe = f"{trainer.recipe.name}, which changes {trainer.changes}"
        if trainer.steps:
            recipe += f", {trainer.steps} steps of {trainer.batch} responses at {trainer.learning_rate}"
        # The seed picks the pools. Naming them here would let each new seed start the count of plans again.
        responses = sorted({sample.response for sample in self.materials.texts})
        key = self.materials.key(None, 0)
        return Regime(
            family=key.family,
            rule=key.rule,
            features=key.features,
            carriers=f"your own ({digest(responses)[:12]})",
            trunk=self.materials.host.title,
            recipe=recipe,
        )

    def _store(self) -> WeightStore:
        """Return the store of grafts that were made from these very pools, this model and these doses."""
        materials = self.materials
        # The survey plays no part in training, and rounding may move it.
        host = materials.host.model_copy(update={"survey": None})
        made_from = digest([repr(materials.made_from), host.digest(), materials.doses])
        return WeightStore(self.regime.model_copy(update={"carriers": made_from}), self.trains_on)

    def _receipt(self, model: Any, key: Key) -> Receipt:
        trainer = self.trainer
        if isinstance(trainer, PairsTrainer):
            verification = trainer.verified(model, key)
        else:
            verification = verified(trainer, trainer.rewards(model, "verifying"), key)
        return Receipt(
            **dict(verification),
            # A graft is never kept, so it is named by what it was made from.
            weights=digest([self.regime.digest(), key.digest()]),
            key=key.digest(),
            nominal_effect=key.nominal_effect,
            unseen=self.materials.unseen,
        )


def builder_for(materials: Materials, device: str | None, **options: Any) -> Builder:
    """Return the builder that suits the materials: of grafts, or of any other organisms."""
    if isinstance(materials, GraftMaterials):
        return GraftBuilder(materials, device, **options)
    return Builder(materials, device, **options)
