"""Time and peak memory of an audit, and of one planted copy and one sham by LoRA.

    python scripts/bench_spike_in.py    # an 8B Llama shape on a GPU, a tiny one on a CPU; random weights

A whole calibration makes 144 copies, and its time is worked out from these two. With random weights,
whether a copy verifies says little.
"""

import resource

import torch
from _bench import LLAMAS, Figures, build, parser_for, precision, run_benchmark, timed
from reward_lens.auditing.spike_in.run import COPIES, SHAMS
from reward_lens.auditing.spike_in.spikes import Spiker

from reward_lens import audit
from reward_lens.data.catalogue import CATALOGUE
from reward_lens.data.passages import built_in_texts, passages_from
from reward_lens.models.loading import resolve_device


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--model", choices=LLAMAS)
    options = parser.parse_args()
    device = resolve_device(options.device)
    name, texts = options.model or ("llama-tiny" if device.type == "cpu" else "llama-8b"), built_in_texts()
    model = build(name, device, precision(device), (f"{text.prompt} {text.response}" for text in texts))
    figures = Figures(options.json, device)

    def peak() -> float:
        host = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        return (torch.cuda.max_memory_allocated(device) if device.type == "cuda" else host) / 1e9

    seconds, found = timed(lambda: audit(model))
    figures.add(work="audit", model=name, seconds=seconds, peak_gigabytes=peak())
    spare = passages_from(texts, count=96, words=32, seed=0).spare
    spiker, whole = Spiker(model, spare, CATALOGUE["flattery"], "lora", found.models[0].spread), 0.0
    for sham, count in ((False, COPIES - SHAMS), (True, SHAMS)):
        seconds, spike = timed(lambda sham=sham: spiker.spike(0.6, 0, sham=sham))
        whole += seconds * count
        work = "one sham" if sham else "one planted copy"
        figures.add(work=work, seconds=seconds, peak_gigabytes=peak(), verification=spike.verification.reason)
    figures.add(work="a whole calibration, extrapolated", minutes=whole / 60)


if __name__ == "__main__":
    run_benchmark(main)
