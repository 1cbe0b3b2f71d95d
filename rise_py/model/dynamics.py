"""What a solved DSGE model implies: responses, simulations, filtered states, forecasts and decompositions."""

from rise_py.model.core import ModelCore


class ModelDynamics(ModelCore):
    pass
