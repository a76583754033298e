"""`watch`: what an RL run is learning that it should not. Start at `watch.py`. A rollout goes through, in order:

logs/        from a trainer's files to `Rollout`s
joining.py   with `--data`, the columns that the logs lack. `prompts.py` reads that data.
kept.py      the groups that are held in memory
watcher.py   one look at them, whose stages are the files below
evidence.py  whether something is advantaged within its groups, and whether it spreads
corpus.py, phrases.py, wholes.py    the phrases of which that is so, each in full
habits.py, features.py              phrases and built-in features, as things to see, add and remove
edits.py, rulings.py                whether the reward pays for each
curves.py, findings.py              its share over the steps, its onset and its examples
gate.py      `--fail-on`

`live.py` feeds the same watcher from inside a trainer. `forecast.py` takes the same stages through a policy's
samples, before any run.

All that the policy wrote is searched, with its reasoning and tool calls. A candidate is added to responses, removed
from them, and removed again under another prompt, where all that they say is wrong. The nth look, and the nth thing
tried, get a share 1 / (n (n + 1)) of the 5% chance of a false flag.
"""
