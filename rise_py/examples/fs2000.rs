% The cash-in-advance model M1 of Schorfheide (2000), "Loss function-based evaluation of DSGE models",
% Journal of Applied Econometrics 15(6), 645-670.
%
% Households split their money between deposits and cash for shopping. Banks lend the deposits, and any new
% money, to firms, which pay wages in advance. Technology and the money stock both have unit roots, so real
% variables are divided by technology, nominal ones by the money stock, and prices by the ratio of the two.

@endogenous
    y "output", c "consumption", k "capital", n "hours"
    P "price level", W "nominal wage", R "gross rate on loans", l "loans", d "deposits"
    m "gross growth of money", dA "gross growth of technology"
    gy_obs "gross growth of real GDP per head", gp_obs "gross inflation"

@exogenous e_a "technology shock", e_m "money growth shock"

@parameters
    alp "capital share", bet "discount factor", gam "mean growth of technology"
    mst "mean gross growth of money", rho "persistence of money growth"
    psi "weight of leisure", del "depreciation rate"
    sig_a "sd of the technology shock", sig_m "sd of the money growth shock"

@log_variables gy_obs gp_obs

@observables gy_obs gp_obs

@model
    # leisure = psi/(1 - psi);

    "Technology"            log(dA) = gam + sig_a*e_a;
    "Money growth"          log(m/mst) = rho*log(m{-1}/mst) + sig_m*e_m;
    "Production"            y = (k{-1}/dA)^alp * n^(1 - alp);
    "Goods market"          c + k = y + (1 - del)*k{-1}/dA;
    "Cash in advance"       P*c = m;
    "Credit market"         l = d + m - 1;
    "Wage bill"             W*n = l;
    "Labour supply"         W*(1 - n) = leisure*P*c;
    "Labour demand"         R*W = (1 - alp)*P*y/n;
    "Deposits"              1/(P*c) = bet*R/(m*P{+1}*c{+1});

    % A firm's earnings reach its owners as cash that they can spend one period later.
    "Investment"            P/(m*P{+1}*c{+1})
                              = bet*P{+1}*(alp*y{+1}/k + (1 - del)/dA{+1})/(m{+1}*P{+2}*c{+2});

    "Output growth"         gy_obs = dA*y/y{-1};
    "Inflation"             gp_obs = m{-1}*P/(P{-1}*dA);

@steady_state_model
    dA = exp(gam);
    m = mst;
    R = mst/bet;

    capital_to_output = alp/(1/bet - (1 - del)/dA);
    consumption_share = 1 - (1 - (1 - del)/dA)*capital_to_output;
    n = 1/(1 + leisure*R*consumption_share/(1 - alp));
    y = n*(capital_to_output/dA)^(alp/(1 - alp));
    k = capital_to_output*y;
    c = consumption_share*y;

    P = m/c;
    W = leisure*m/(1 - n);
    l = W*n;
    d = l + 1 - m;
    gy_obs = dA;
    gp_obs = m/dA;

% name, start, prior mean, prior sd, family. These are Schorfheide's priors, except that rho has sd 0.1
% where his has 0.223, which would put a pole at 0.
@parameterization
    alp,    0.356,      0.356,      0.02,   beta;
    bet,    0.993,      0.993,      0.002,  beta;
    gam,    0.0085,     0.0085,     0.003,  normal;
    mst,    1.0002,     1.0002,     0.007,  normal;
    rho,    0.129,      0.129,      0.1,    beta;
    psi,    0.65,       0.65,       0.05,   beta;
    del,    0.01,       0.01,       0.005,  beta;
    sig_a,  0.035449,   0.035449,   inf,    igamma1;
    sig_m,  0.008862,   0.008862,   inf,    igamma1;
