"""From a model file to its likelihood: equations, steady state, first-order solution, Kalman filter."""
