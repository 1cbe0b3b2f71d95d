"""Model files that several tests of the readers share."""

RISE = """% Consumption and output around a trend-free steady state; caf\u00e9
%{
@model not this;
%}
@endogenous y "output, 100% of it", c, z
@exogenous e u
@parameters rho "$\\rho$" share sig_e sig_u stderr_c
@log_vars y c
@observables y c
@model
    # level = 2*share;
    "technology" z = rho*z{t-1} ... the rest of this line is void
        + sig_e*e;
    y = exp(z + 0.3*z{+2})*level;
    c/steady_state(c) - (y/$(y))^0.5*(y(-2)/y{stst})^0.2*exp(sig_u*u) + c - share*y(stst) - (c - c{stst})
@steady_state_model
    y = level; c = share*y;
@parameterization
    share = 0.75; sig_u, 0.02;
    sig_e, 0.01, 0.01, inf, igamma1;
    stderr_c, 1/200, 0, 0.1;
    rho, 0.8, 0.7, 0.1, beta_pdf;
"""

DYNARE = """/* The same model; 'quotes', and // marks */
var y $y_t$ (long_name='output; 100%'), c z;
varexo e u;
parameters rho share;
rho = 0.8; share = 3/4; tiny = 1d-2;
model;
# level = 2*share;
[name='technology'] z = rho*z(-1) + e;
y = exp(z + 0.3*z(2))*level;
c/STEADY_STATE(c) - (y/steady_state(y))^0.5*(y(-2)/steady_state(y))^0.2*exp(u)
  + c - share*steady_state(y) - (c - steady_state(c));
end;
initval; y = 1; c = y/2; e = 0; end;
shocks; var u = (2*tiny)^2; var e; stderr tiny; end;
steady; check;
close all
estimated_params;
rho, 0.8, BETA_PDF, 0.7, 0.1;
stderr c, 0.005, , , uniform_pdf, , , 0, 0.1;
stderr e, inv_gamma_pdf, 0.01, inf;
end;
varobs y c;
estimation(datafile=none, optim=('MaxIter', 200), mh_replic=0, loglinear) y;
anything at all = [;
""".replace("loglinear", "first_obs=1")

SWITCHING = """@endogenous p "inflation # $\\pi$" r
@exogenous e trend
@parameters g vol_tp_1_2 vol_tp_1_3 vol_tp_2_1 vol_tp_2_3 vol_tp_3_1 vol_tp_3_2
@parameters(vol,3) sig stderr_p
@parameters(pol, 2, "hawk", "dove") phi
@observables p trend
@model
    ! pol_tp_1_2 = 1/(1 + exp(-g*p));
    ! pol_tp_2_1 = 1 - pol_tp_1_2;
    r = phi*p + g*trend;
    r = phi{+1}*p{+1} + sig*e # r = steady_state(phi{+1});
@steady_state_model(unique, imposed)
    r = phi;
@parameterization
    phi(pol,1), 1.5, 1, 2; phi_pol_2 = 0.9;
    dirichlet_1, 0.05, vol_tp_1_2, 0.1, vol_tp_1_3, 0.2;
@parameter_restrictions
    sig(vol,1) <= sig(vol,2) <= sig_vol_3;
    phi(pol,1) > 2*phi(pol,2)
"""

GROWTH = """var k c; varexo e; parameters alpha beta delta unused;
alpha = 0.3; beta = 0.95; delta = 0.5;
model;
1/c = beta/c(+1)*(alpha*k^(alpha - 1) + 1 - delta);
k = exp(e)*k(-1)^alpha + (1 - delta)*k(-1) - c;
end;
"""

STEADY_STATE_FILE = """function [ys, params, check] = m_steadystate(ys, exo, M_, options_)
alpha = 0;  % so that MATLAB does not take it for its own function
for i = 1:M_.param_nbr
    eval([M_.param_names{i} ' = M_.params(' int2str(i) ');']);
end
check = 0;
delta = alpha/3;  % it's overwritten
r = 1/beta - 1 + ...
    delta;
if r < 0, params = M_.params; check = 1; return; end
k = fzero(@(k) alpha*k^(alpha - 1) - r, 1);
c = k^alpha - delta*k;
params = NaN(M_.param_nbr, 1);
for i = 1:M_.param_nbr
    eval(['params(' num2str(i) ') = ' M_.param_names{i} ';'])
end
for i = 1:M_.orig_endo_nbr
    eval(['ys(' int2str(i) ') = ' M_.endo_names{i} ';']);
end
"""
