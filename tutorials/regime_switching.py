"""When was US monetary policy turbulent? Estimate a switching model, and read its regimes."""

from rise_py import example

m = example("switching").estimate(estim_parallel=1)
print(m.estimation)
print(m.get("transition_matrix"))

m.filter().plot("policy_2").savefig("regime_probabilities.png")
m.irf(irf_shock_list="e_r", irf_periods=16).plot("y", "p", "r").savefig("responses_by_regime.png")
m.historical_decomposition().plot("r_obs").savefig("interest_rate_history.png")

# RISE's filter, for numbers that were published with it.
for algorithm in ("kim", "imm", "rise"):
    print(f"log likelihood by {algorithm}: {m.set(filter_algorithm=algorithm).log_likelihood():.3f}")
