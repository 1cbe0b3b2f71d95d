"""Tools for any expensive function of parameters with a prior. Nothing here knows about DSGE models."""
