"""A probabilistic automaton: modes are its states, and the x-message is the word that it reads.

Each letter has a stochastic matrix. With these two, the chance to accept a word is the binary
fraction that its letters spell from the last to the first. Many copies read one word, and the
share that accepts estimates that chance.
"""

import matplotlib.pyplot as plt
import numpy as np
import sympy

import hybridagg as ha

STATES = ["reject", "accept"]
MATRICES = {0: [[1, 0], [0.5, 0.5]], 1: [[0.5, 0.5], [0, 1]]}
WORD, COPIES = [1, 1, 0, 1, 0, 0, 1, 1, 1, 0], 2000

automaton = ha.Aggregate("automaton")
letter = automaton.input("letter")
automaton.modes(*STATES)
for value, matrix in MATRICES.items():
    for state, row in zip(STATES, matrix, strict=True):
        move = ha.choice(STATES, p=row)
        name = f"{value} in {state}"
        automaton.on(letter, mode=state, only_if=sympy.Eq(letter, value), goto=move, name=name)

crowd = ha.Scheme("automata")
copies = crowd.add_many(automaton, COPIES, "copy")
crowd.connect_many(crowd.input("letter"), copies["letter"])

times = np.arange(1, len(WORD) + 1)
message = {"letter": list(zip(times, WORD, strict=True))}
run = ha.simulate(crowd, until=len(WORD) + 1, inputs=message, seed=1)

shares = (run.at(times).filter(like=".mode") == "accept").mean(axis=1)
exact = [int("".join(map(str, reversed(WORD[:n]))), 2) / 2**n for n in times]
print(f"accepted by {shares.iloc[-1]:.3f} of the copies (exact {exact[-1]:.3f})")

figure, (top, bottom) = plt.subplots(2, sharex=True, figsize=(8, 5), layout="constrained")
run.plot("copy[0].mode", ax=top)
bottom.bar(times, shares, alpha=0.5, label="simulated")
bottom.plot(times, exact, "ko", label="exact")
bottom.set_xticks(times, WORD)
bottom.set(xlabel="letter read", ylabel="share that accepts")
bottom.legend(loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False)
figure.savefig("automaton.png")
print("wrote automaton.png")
