"""From a feature table and outcomes to a validated model. `train.train` is the way in."""
