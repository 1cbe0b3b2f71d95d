% A three-equation New Keynesian model in which households form habits in consumption.
%
% Variables are percent deviations from the steady state. With habit = 0, marginal utility is -sigma*y and the
% model is the textbook one.

@endogenous
    y "output", lam "marginal utility", p "inflation", r "policy rate"
    d "demand", u "cost push"
    dy_obs "growth of real GDP per head", p_obs "CPI inflation", r_obs "Treasury bill rate"

@exogenous e_d "demand shock", e_u "cost-push shock", e_r "policy shock"

@parameters
    beta "discount factor", sigma "curvature of utility", habit "weight of last quarter's consumption"
    kappa "slope of the Phillips curve", phi_p "response to inflation", phi_y "response to growth"
    rho_r "rate smoothing", rho_d "persistence of demand", rho_u "persistence of the cost push"
    sig_d "sd of the demand shock", sig_u "sd of the cost-push shock", sig_r "sd of the policy shock"

@observables dy_obs p_obs r_obs

@model
    "Marginal utility"  lam = -sigma*(y - habit*y{-1})/(1 - habit);
    "Saving"            lam = lam{+1} + r - p{+1} - d;
    "Phillips curve"    p = beta*p{+1} + kappa*(y - lam) + u;
    "Policy"            r = rho_r*r{-1} + (1 - rho_r)*(phi_p*p + phi_y*(y - y{-1})) + sig_r*e_r;
    "Demand"            d = rho_d*d{-1} + sig_d*e_d;
    "Cost push"         u = rho_u*u{-1} + sig_u*e_u;

    dy_obs = y - y{-1};
    p_obs = p;
    r_obs = r;

% name, value; or name, start, prior mean, prior sd, family.
@parameterization
    beta,   0.99;
    phi_p,  1.5;
    phi_y,  0.5;
    rho_r,  0.8;
    rho_u,  0.7;
    sig_u,  0.25;
    sig_r,  0.25;
    sigma,  1.5,    1.5,    0.3,    gamma;
    kappa,  0.03,   0.03,   0.01,   gamma;
    rho_d,  0.8,    0.8,    0.05,   beta;
    sig_d,  0.3,    0.3,    0.06,   gamma;
    habit,  0.4,    0.4,    0.15,   beta;
