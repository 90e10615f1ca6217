"""Which patients and columns of a cohort each variant of a recipe gets."""

from dataclasses import dataclass, replace

import numpy as np

from sequela.engine.errors import InputError
from sequela.engine.features import columns as scheme
from sequela.engine.models.recipes.recipe import Recipe, Variant
from sequela.engine.training.cohort import Cohort


@dataclass(frozen=True)
class Offer:
    """A recipe's variants for one table. `plain` is a researcher's own table, with none of Sequela's names."""

    recipe: Recipe
    plain: bool

    @classmethod
    def of(cls, recipe: Recipe, cohort: Cohort) -> Offer:
        sets = {column.feature_set for column in map(scheme.parse, cohort.names) if column}
        if sets and recipe.feature_set not in sets:
            raise InputError(
                f"{recipe.name} needs the `{recipe.feature_set}` features, and the table has "
                f"{', '.join(sorted(sets))}. Make it with `sequela features --set {recipe.feature_set}`."
            )
        return cls(recipe, plain=not sets)

    @property
    def variants(self) -> tuple[Variant, ...]:
        return self.recipe.plain_variants if self.plain else self.recipe.variants

    def choose(self, cohort: Cohort, name: str | None) -> tuple[Variant, Cohort]:
        """The named variant, or else the first with enough patients. No variant's performance has a say."""
        candidates = [variant for variant in self.variants if name in (None, variant.name)]
        if not candidates:
            known = ", ".join(variant.name for variant in self.variants)
            raise InputError(f"{self.recipe.name} has no variant {name!r} for this table. Choose one of {known}.")
        problems = []
        for variant in candidates:
            try:
                return variant, self.eligible(cohort, variant)
            except InputError as problem:
                problems.append(problem)
        raise problems[0]

    def eligible(self, cohort: Cohort, variant: Variant) -> Cohort:
        """The patients who have the variant's inputs, if there are enough."""
        if absent := [scheme.EXTRA_INPUTS.get(name, name) for name in variant.adds if name not in cohort.names]:
            column = next(name for name in variant.adds if name not in cohort.names)
            raise InputError(f"The variant {variant.name} needs {absent[0]}, in a column {column!r}.")
        taken = self._taken(cohort, variant)
        if not taken and not set(variant.adds) - {*scheme.EXTRA_INPUTS, scheme.SALIVA_CHANGE}:
            raise InputError(f"The feature table has no numeric column for the variant {variant.name}.")
        repeat = [index for index in taken if scheme.from_repeat_scan(cohort.names[index])]
        needs = [(taken, "no value for any of the features"), (repeat, "no repeat CT")]
        needs += [([cohort.names.index(n)], f"no value for {scheme.EXTRA_INPUTS.get(n, n)}") for n in variant.adds]
        for columns, reason in needs:
            if columns:
                cohort = cohort.having(np.isnan(cohort.x)[:, columns].mean(axis=1) < 1, reason)
        cohort.require_enough()
        return cohort

    def narrowed(self, cohort: Cohort, variant: Variant) -> Cohort:
        """Only the variant's columns."""
        columns = [*self._taken(cohort, variant), *map(cohort.names.index, variant.adds)]
        return replace(cohort, names=tuple(cohort.names[index] for index in columns), x=cohort.x.take(columns, axis=1))

    def _taken(self, cohort: Cohort, variant: Variant) -> list[int]:
        def wanted(name: str) -> bool:
            column = scheme.parse(name)
            return column is not None and column.feature_set == self.recipe.feature_set and variant.takes(column)

        if self.plain:
            return [index for index, name in enumerate(cohort.names) if name != scheme.SALIVA_CHANGE]
        return [index for index, name in enumerate(cohort.names) if wanted(name)]
