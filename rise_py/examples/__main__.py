"""`python -m rise_py.examples`: which parameters of fs2000 do US data speak about?"""

from pathlib import Path

from rise_py.examples import example

s = example("fs2000").emulate(rng=0)
indices = s.sobol()
print(s, indices, sep="\n\n")

figure = Path("fs2000_sobol.png").resolve()
indices.plot().savefig(figure)
print(f"\nSaved {figure}")
