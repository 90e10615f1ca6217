"""Every recipe, by name."""

from sequela.engine.errors import InputError
from sequela.engine.models.recipes import betti_svm, radiomics_lasso, saliva_delta, subregion_ridge, ventilation_fcnn
from sequela.engine.models.recipes.recipe import Recipe

RECIPES: dict[str, Recipe] = {
    module.RECIPE.name: module.RECIPE
    for module in (ventilation_fcnn, radiomics_lasso, saliva_delta, betti_svm, subregion_ridge)
}


def find_recipe(name: str) -> Recipe:
    if name not in RECIPES:
        raise InputError(f"There is no recipe {name!r}. Choose one of {', '.join(RECIPES)}.")
    return RECIPES[name]
