% A New Keynesian model with two regimes of monetary policy. They differ in how hard the central bank leans
% against inflation, and in the size of its surprises. Variables are percent deviations from the steady state.

@endogenous
    y "output", p "inflation", r "policy rate", d "demand", u "cost push"
    dy_obs "growth of real GDP per head", p_obs "CPI inflation", r_obs "Treasury bill rate"

@exogenous e_d "demand shock", e_u "cost-push shock", e_r "policy shock"

@parameters
    beta "discount factor", tau "response of spending to the real rate", kappa "slope of the Phillips curve"
    phi_y "response to growth", rho_r "rate smoothing"
    rho_d "persistence of demand", rho_u "persistence of the cost push"
    sig_d "sd of the demand shock", sig_u "sd of the cost-push shock"
    policy_tp_1_2 "chance of leaving the calm regime", policy_tp_2_1 "chance of returning to it"

@parameters(policy, 2) phi_p "response to inflation", sig_r "sd of the policy shock"

@observables dy_obs p_obs r_obs

@model
    "Spending"        y = y{+1} - tau*(r - p{+1}) + d;
    "Phillips curve"  p = beta*p{+1} + kappa*y + u;
    "Policy"          r = rho_r*r{-1} + (1 - rho_r)*(phi_p*p + phi_y*(y - y{-1})) + sig_r*e_r;
    "Demand"          d = rho_d*d{-1} + sig_d*e_d;
    "Cost push"       u = rho_u*u{-1} + sig_u*e_u;

    dy_obs = y - y{-1};
    p_obs = p;
    r_obs = r;

% name, value; or name, start, prior mean, prior sd, family.
@parameterization
    beta,              0.99;
    phi_y,             0.5;
    tau,               0.4,    0.4,    0.15,   gamma;
    kappa,             0.1,    0.1,    0.05,   gamma;
    rho_r,             0.75,   0.75,   0.1,    beta;
    rho_d,             0.8,    0.8,    0.1,    beta;
    rho_u,             0.7,    0.7,    0.1,    beta;
    sig_d,             0.15,   0.15,   0.07,   gamma;
    sig_u,             0.25,   0.25,   0.1,    gamma;
    phi_p(policy, 1),  1.8,    1.6,    0.3,    gamma;
    phi_p(policy, 2),  1.1,    1.3,    0.3,    gamma;
    sig_r(policy, 1),  0.12,   0.15,   0.07,   gamma;
    sig_r(policy, 2),  0.5,    0.4,    0.2,    gamma;
    policy_tp_1_2,     0.04,   0.06,   0.03,   beta;
    policy_tp_2_1,     0.08,   0.1,    0.05,   beta;

% Without this the regimes could swap their names.
@parameter_restrictions
    sig_r(policy, 2) >= sig_r(policy, 1);
