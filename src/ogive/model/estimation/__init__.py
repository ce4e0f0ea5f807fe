"""From rows to coefficients: `recipe.Recipe` builds the design, chooses the method and fits."""
