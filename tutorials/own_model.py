"""From your own model text and data to the parameters that the data speak about."""

from rise_py import emulate, rise, sobol

NEW_KEYNESIAN = """
@endogenous x "output gap", p "inflation", r "interest rate", g, u
@exogenous e_g e_u
@parameters beta kappa phi rho_g rho_u sig_g sig_u
@observables p r
@model
    x = x{+1} - (r - p{+1}) + g;
    p = beta*p{+1} + kappa*x + u;
    r = phi*p + 0.25*x;
    @for s = {g, u}
        @{s} = rho_@{s}*@{s}{-1} + sig_@{s}*e_@{s};
    @end
@parameterization
    beta, 0.99;
    kappa, 0.2, 0.2, 0.04, gamma;
    phi, 1.6, 1.3, 1.9, normal(0.9), 1, 3;
    rho_g, 0.7, 0.7, 0.05, beta;
    rho_u, 0.5, 0.5, 0.05, beta;
    sig_g, 0.5, 0.5, 0.1, inv_gamma;
    sig_u, 0.2, 0.2, 0.04, inv_gamma;
"""

m = rise(NEW_KEYNESIAN)  # or rise("nk.rs"), or rise("nk.mod")
print(m.solve().get("solution").round(3))

# Simulated data stand in for yours; set(data="us.csv") reads a file.
m = m.set(data=m.simulate(simul_periods=120, rng=0), kf_presample=4)
print(m)

# A parameter can move the posterior through its prior alone, so ask the likelihood.
s = emulate(m, target="log_likelihood", order=3, rng=0)
print(s, sobol(s), sep="\n")
sobol(s).plot().savefig("new_keynesian_indices.png")
