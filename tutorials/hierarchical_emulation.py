"""Where in the parameter space does habit in consumption change the likelihood of a small DSGE model?"""

import numpy as np

from rise_py import emulate, example, sobol
from rise_py.engine.surrogates import doe, validate

m = example("habit")
# The prior keeps habit away from 0, so a few runs are added close to it.
h = emulate(m, method="hierarchical", switches={"habit": 0.0}, base=120, extended=80, near=6, rng=0)
change = h.only("difference")  # the log likelihood with habit, less that without
print(change)

# Habit helps where it is moderate, and hurts where it is strong and consumption is already smooth.
x = m.priors.start
h.plot_difference("habit", "sigma").savefig("habit_map.png")
h.near_off(x).plot().savefig("habit_near_off.png")
median, low, high = h.ratio(x)
print(f"At the start, habit multiplies the likelihood by {median:.2g}, within [{low:.2g}, {high:.2g}]")

low, high = h.interval(m.priors.sample(2000, rng=1), of="difference")
print(f"It surely helps on {np.mean(low > 0):.0%} of the prior, and surely hurts on {np.mean(high < 0):.0%}")
print(sobol(change))

# Fresh runs show whether to trust all this, and whether a standard emulator would have done better.
new = doe(n=30, priors=m.priors, rng=2)
without = new * (np.array(m.names) != "habit")
checked = validate(change, new, [m.log_likelihood(on) - m.log_likelihood(off) for on, off in zip(new, without)])
print(checked)
checked.plot().savefig("habit_validation.png")

contest = h.compare(m.log_likelihood)
print(contest)
contest.plot().savefig("habit_contest.png")
