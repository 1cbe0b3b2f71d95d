"""Damaged files end in a model or in our own located error. `FUZZ_ROUNDS=20000 pytest ...` searches for longer."""

import os
import random
import re

import pytest
from model_texts import DYNARE, GROWTH, RISE, STEADY_STATE_FILE, SWITCHING

from rise_py import Cause, ModelFileError, rise
from rise_py.dsge.language import read_model

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 300))

RISE_MACROS = """@endogenous
@for c in {'a', 'b'}
  @for k = 1:n
    y@{c}@{k} "output @{@{k} + 1}"
  @end
@end
@exogenous e
@model
@#for c = [a b]
  @switch '@{c}'
  @case {'a', 'z'}
    y@{c}1 = movavg(y@{c}2, -2) + e; y@{c}2 = 0.5*diff(e);
  @otherwise
    @if strcmp(names{1}, 'us') && ~isempty(names) | mod(n, 2) ~= [0 1]
      y@{c}1 = e; y@{c}2 = @{numel(names)/4}*y@{c}2{-1} + e;
    @elseif n(1) > 2^-1
      @include "m.rs"
    @end
  @end
@#end
"""
DYNARE_MACROS = """// --+ options: -Dz=1 +--
@#define S = ["a", "b"] | names
@#define f(x, y) = x*y + length(S[1:2]) - (real) defined(n)
@#ifndef P
  @#define P = [(s, i^2) for (s, i) in S * (1:n) when s != "us" && !(i in [2])]
@#endif
varexo e;
@#for (s, i) in P
  var y@{s + (string) i};
@#endfor
model;
@#for p in P when sum([j in 1:3 when j > 1] - [2]) >= 1
  @#if p[1] == "a" || isempty([1, 2]^2 & [])
    y@{p[1]}@{p[2]} = @{f(1, 2)/10}*e;
  @#else
    @#include "m.mod"
  @#endif
@#endfor
end;
"""
DYNARE_MATLAB = """var g k; trend_var(growth_factor=g) A; var(deflator=A) y; varexo e u; varexo_det d;
parameters a b c; predetermined_variables k;
v = [0.1 0.2]; name = 'it''s'; w = v';
for i = 1:2
  if v(i) > 0.15 && ~strcmp(name, 'x')
    a = v(i);
  else, set_param_value('b', floor(1.5)/2);
  end
  switch i, case {1, 2}, disp(i), otherwise, break, end
end
while rand > 2, x(1).y = 3; end
verbatim; try, z = 1; catch, end
end;
options_.qz_criterium = 1 + 1e-6; c = a*b;
model(linear);
g = 1 + e; y = a*y(-1) + A*d + EXPECTATION(-1)(u)*A;
[static] k = 0; [dynamic] k(+1) = c*k + diff(u);
end;
initval; g = 1; d = 2; end; histval; k(0) = 1; end;
homotopy_setup; a, 0.1, 0.3; end; steady(homotopy_mode=1);
shocks; var e = 1; var u; stderr 2; corr e, u = 0.1; var d; periods 1; values 2; end;
stoch_simul(order=2, irf=5, qz_criterium=1.01) y;
shocks(overwrite); var e, u = 0.1; end;
observation_trends; y (a); end; varobs y;
estimated_params; a, 0.2, 0, 1; corr e, u, 0; b; end; estimated_params_remove; b; end;
estimated_params_bounds; a, 0, 0.9; end; estimated_params_init(use_calibration); a, 0.3; end;
estimation(datafile=x, lik_init=3, nobs=10);
"""
OLD_STEADY_STATE_FILE = """function [ys, check] = m_steadystate(ys, exo)
global M_
alpha = M_.params(1); beta = get_param_by_name('beta'); check = 0;
if alpha > 1 || ~(beta < 1), check = 1; return
elseif alpha == 0.3, delta = 0.1;
else error('no'); end
switch alpha, case 1, x = 2; otherwise x = 3; end
try, [k, misfit] = fsolve(@(k) k - 1, x, options); catch, check = 1; end
i = strmatch('delta', M_.param_names, 'exact'); M_.params(i) = delta; set_param_value('beta', 0.9);
ys = zeros(M_.endo_nbr, 1); ys(1) = k;
for (j = 1:length(ys)), eval(['ys(' num2str(j) ') = ' M_.endo_names{j} '_ss;']); end
ys = [k  k^alpha - delta*k]';
end
"""
FILES = {
    "rise": ("m.rs", RISE),
    "switching": ("m.rs", SWITCHING),
    "rise macros": ("m.rs", RISE_MACROS),
    "dynare": ("m.mod", DYNARE),
    "dynare macros": ("m.mod", DYNARE_MACROS),
    "matlab": ("m.mod", DYNARE_MATLAB),
    "steady-state file": ("m_steadystate.m", STEADY_STATE_FILE),
    "old steady-state file": ("m_steadystate.m", OLD_STEADY_STATE_FILE),
}
FLAGS = {"n": 2, "names": ["us"]}
ODDITIES = ["0", "1e999", "-1", "^", "nan", "\n", "'", '"', "@", "é", "²", "[]", "()", "9" * 30, "end", "="]


def damaged(text, generator):
    tokens = re.findall(r"\w+|\s+|.", text)
    for _ in range(generator.randint(1, 3)):
        i = generator.randrange(len(tokens))
        supply = generator.choice([tokens, tokens, ODDITIES])
        tokens[i : i + generator.randint(0, 2)] = generator.choices(supply, k=generator.randint(0, 2))
    return "".join(tokens)


@pytest.mark.filterwarnings("ignore::rise_py.RiseWarning")
@pytest.mark.parametrize("case", FILES)
def test_damaged_files(write, case):
    name, text = FILES[case]
    model = write("m.rs" if name == "m.rs" else "m.mod", GROWTH)
    write(name, text)
    read_model(model, FLAGS)
    generator, read = random.Random(case), 0
    for _ in range(ROUNDS):
        write(name, damaged(text, generator))
        try:
            read_model(model, FLAGS)
        except ModelFileError as error:
            assert re.match(r".*m(_steadystate)?\.(rs|mod|m)(, line \d+)?: ", str(error))
            continue
        read += 1
        if case in ("rise", "dynare"):
            try:
                assert isinstance(rise(model).solve(nargout=2)[1], Cause)
            except ValueError as error:
                assert model.name in str(error) or "no value for" in str(error)
    assert read > ROUNDS / 50
