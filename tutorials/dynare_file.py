"""A Dynare file as it stands: its steady state, its responses, and its posterior on the data that it names."""

from pathlib import Path

from rise_py import rise

Path("rbc.mod").write_text(
    """
    var y c k z dy; varexo e; parameters alpha beta delta rho;
    alpha = 0.33; beta = 0.99; delta = 0.025; rho = 0.9;
    model;
      1/c = beta/c(+1)*(alpha*y(+1)/k + 1 - delta);
      y = exp(z)*k(-1)^alpha;
      k = (1 - delta)*k(-1) + y - c;
      z = rho*z(-1) + e;
      dy = 100*log(y/y(-1));
    end;
    initval; k = 30; y = 3; c = 2; end;
    shocks; var e; stderr 0.01; end;
    stoch_simul(order=1, irf=30);
    estimated_params;
      alpha, beta_pdf, 0.33, 0.03;
      rho, beta_pdf, 0.8, 0.1;
      stderr e, inv_gamma_pdf, 0.015, 0.01;
    end;
    varobs dy;
    estimation(datafile='rbc_data.csv', presample=4);
    """,
    encoding="utf-8",
)

# What stoch_simul would report. The steady state is solved from initval's guess.
m = rise("rbc.mod")
print(m.get("sstate"))
m.print_solution(["y", "c", "k"])
print(m.theoretical_moments(autocorr_ar=1))
m.irf().plot("y", "c", "k").savefig("rbc_responses.png")

# Simulated data stand in for yours. The file's datafile is read when it is first needed.
m.simulate(simul_periods=200, rng=0)[["dy"]].to_csv("rbc_data.csv", index=False)
results = m.estimate().sample(500, rng=0)
print(results)
results.plot().savefig("rbc_posterior.png")
