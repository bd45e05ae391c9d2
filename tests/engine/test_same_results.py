"""Random graphs give the same steps and results as a script and as a notebook."""

import random

import pytest

from tests.flows import as_notebook, as_script

SHAPES = (
    "Append({a}, text='{n}')",
    "Echo({a}, prefix={b})",
    "Response({a}, text='r{n}', after={b})",
    "MultiInput({a}, {b}, separator='|')",
    "MultiInput({a}, {b}, {c})",
    "Switch({a}, cases={{'odd': lambda m: len(m.text) % 2}})",
    "Loop({a}, body=lambda m: Append(m, text='l'), until=lambda m: len(m.text) % 4 == 0, count=2)",
    "Loop({a}, body=lambda m: Echo(m).text.title()[:9], count=2)",
    "Map([{a}, {b}], body=lambda item: Append(Echo(item), text='m'))",
    "Map([{a}, {b}], body=picky)",
    "picky({a})",
)
PICKY = """
@node(effect="paid")
async def picky(text: str):
    await asyncio.sleep(len(text) % 4 / 1000)
    return text[:7] if len(text) % 3 else 1 / 0
"""


def random_cells(rng):
    cells, ports = [PICKY, "n0 = Trigger('go')"], ["n0"]
    for n in range(1, 16):
        call = rng.choice(SHAPES).format(n=n, **{key: rng.choice(ports) for key in "abc"})
        # A cell that calls anything but a node runs on a thread, after the nodes that it names.
        cell = f"n{n} = {call}" + rng.choice(["", "\nos.getpid()"])
        ports += [f"n{n}"]
        ports += [f"n{n}['odd']", f"n{n}['default']"] if "Switch" in call else []
        ports += [f"n{n}.done", f"n{n}.exhausted"] if "until" in call else []
        if "picky" in call and rng.random() < 0.7:
            cell += f"\nsaved{n} = Echo(n{n}.failed)"
            ports += [f"saved{n}"]
        cells.append(cell)
    return cells


def outcome(run):
    steps = run.store.steps.all(run.key)
    return run.status, {step.path: (step.status, step.outputs(), step.error and step.error.message) for step in steps}


@pytest.mark.parametrize("seed", range(40))
def test_a_script_and_a_notebook_agree(seed):
    cells = random_cells(random.Random(seed))
    status, steps = outcome(as_script(*cells))
    assert len(steps) >= 16
    assert outcome(as_notebook(*cells)) == (status, steps)
