"""What an estimated model says: responses with posterior bands, the shocks behind the data, and a forecast."""

from rise_py import example

m = example("habit").estimate()
draws = m.sample(500, rng=0)

m.irf(draws=draws, irf_shock_list="e_r", irf_periods=20).plot("y", "p", "r").savefig("policy_shock.png")
m.historical_decomposition().plot("p_obs").savefig("inflation_history.png")
m.variance_decomposition().plot("y", "p").savefig("variance_shares.png")
m.forecast(draws=draws).plot("dy_obs", "p_obs").savefig("forecast.png")

# What if the rate, less its mean, stayed where it is for a year?
last = m.get("data")["r_obs"].iloc[-1]
print(m.forecast(forecast_nsteps=8, forecast_cond_endo_vars={"r_obs": [last] * 4})[["dy_obs", "p_obs", "r_obs"]])
print(m.theoretical_moments(autocorr_ar=1))
