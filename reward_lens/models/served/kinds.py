"""The kinds of server."""

from reward_lens.models.served import judge, openrlhf, rerank, sglang, tei, vllm
from reward_lens.models.served.routes import Kind

KINDS: dict[str, Kind] = {
    "vllm": vllm.KIND,
    "sglang": sglang.KIND,
    "tei": tei.KIND,
    "openrlhf": openrlhf.KIND,
    "rerank": rerank.KIND,
    "judge": judge.KIND,
}
